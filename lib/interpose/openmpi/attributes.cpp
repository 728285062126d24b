// Fairlead shuts down in the last destructor of MPI_COMM_SELF's attributes, and the host stops at the first that fails.
// Other ranks would then wait for this one for ever, so in MPI_Finalize a failure becomes a warning.

#include <map>
#include <mutex>

#include "base/error.h"
#include "interpose/own.h"

namespace fairlead::interpose {
namespace {

using Destructor = MPI_Comm_delete_attr_function;

struct Destructors {
  std::mutex mutex;
  std::map<int, Destructor*> by_key;  ///< The host reuses keys, so this stays small.
  bool finalizing = false;
};

/// Never destroyed, as programs call MPI_Finalize from static destructors.
Destructors& destructors() {
  static auto* const all = new Destructors;
  return *all;
}

int destroy_attribute(MPI_Comm comm, int key, void* value, void* state) {
  Destructors& all = destructors();
  std::unique_lock guard(all.mutex);
  Destructor* const destructor = all.by_key[key];
  const bool ends_job = all.finalizing && comm == MPI_COMM_SELF;
  guard.unlock();
  const int result = destructor(comm, key, value, state);
  if (result == MPI_SUCCESS || !ends_job) return result;
  warn(concat("MPI_Finalize: the destructor of an attribute of MPI_COMM_SELF returned the error ", result));
  return MPI_SUCCESS;
}

}  // namespace

int own::Comm_create_keyval(MPI_Comm_copy_attr_function* copy, Destructor* destructor, int* key, void* state) {
  const int result = api.Comm_create_keyval(copy, destructor != nullptr ? destroy_attribute : nullptr, key, state);
  const std::lock_guard guard(destructors().mutex);
  if (result == MPI_SUCCESS) destructors().by_key[*key] = destructor;
  return result;
}

int own::Keyval_create(MPI_Comm_copy_attr_function* copy, Destructor* destructor, int* key, void* state) {
  return Comm_create_keyval(copy, destructor, key, state);
}

int own::Finalize() {
  {
    const std::lock_guard guard(destructors().mutex);
    destructors().finalizing = true;
  }
  return api.Finalize();
}

}  // namespace fairlead::interpose
