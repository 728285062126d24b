// The life of a datatype, as far as Fairlead's layouts and spare vectors depend on it.

#include <utility>

#include "interpose/own.h"

namespace fairlead::interpose {
namespace {

MPI_Datatype disowned(MPI_Datatype type) {
  const Guard guard;
  runtime->datatypes.spares.disown(type);
  return type;
}

}  // namespace

int own::Type_vector(int count, int length, int stride, MPI_Datatype element, MPI_Datatype* type) {
  const host::SpareVectors::Recipe recipe{count, length, stride, element};
  if (const Guard guard; type != nullptr) {
    if (MPI_Datatype spare = runtime->datatypes.spares.take(recipe); spare != MPI_Datatype{}) {
      *type = spare;
      return MPI_SUCCESS;
    }
  }
  const int result = api.Type_vector(count, length, stride, element, type);
  if (const Guard guard; result == MPI_SUCCESS && type != nullptr) runtime->datatypes.spares.note(recipe, *type);
  return result;
}

int own::Type_commit(MPI_Datatype* type) {
  const int result = api.Type_commit(type);
  if (const Guard guard; result == MPI_SUCCESS) runtime->datatypes.note_commit(*type);
  return result;
}

int own::Type_set_attr(MPI_Datatype type, int key, void* value) {
  return api.Type_set_attr(disowned(type), key, value);
}

int own::Type_set_name(MPI_Datatype type, const char* name) { return api.Type_set_name(disowned(type), name); }

int own::Type_free(MPI_Datatype* type) {
  if (type == nullptr) return api.Type_free(type);
  MPI_Datatype freed = *type;
  {
    const Guard guard;
    runtime->datatypes.forget(freed);  // Now, as another thread may be given the handle at once.
    // The host is to refuse a predefined one.
    if (runtime->held_datatypes.is_held(freed) && host::combiner_of(freed) != MPI_COMBINER_NAMED) {
      runtime->datatypes.spares.disown(freed);
      runtime->held_datatypes.free_later(std::exchange(*type, MPI_DATATYPE_NULL));
      return MPI_SUCCESS;
    }
    if (runtime->datatypes.keep_as_spare(freed)) {
      *type = MPI_DATATYPE_NULL;
      return MPI_SUCCESS;
    }
  }
  const int result = api.Type_free(type);
  const Guard guard;
  runtime->datatypes.forget(freed);  // Again, as an attribute's destructor may have used it.
  return result;
}

}  // namespace fairlead::interpose
