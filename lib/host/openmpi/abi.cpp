#include <dlfcn.h>

#include "host/api.h"
#include "host/recipe.h"

namespace fairlead::host {

// A program may hold its own copy of the object, which the host then uses too.
void* find_predefined(const char* name) {
  void* address = dlsym(RTLD_DEFAULT, name);
  return address != nullptr ? address : find_symbol(name);
}

int TypeEnvelope::read(MPI_Datatype type) {
  return api.Type_get_envelope(type, &integers, &addresses, &types, &combiner);
}

int TypeContents::read(MPI_Datatype type, const TypeEnvelope& envelope) {
  integers.resize(envelope.integers, boost::container::default_init);
  addresses.resize(envelope.addresses, boost::container::default_init);
  parts.resize(envelope.types, boost::container::default_init);
  return api.Type_get_contents(type, envelope.integers, envelope.addresses, envelope.types, integers.data(),
                               addresses.data(), parts.data());
}

}  // namespace fairlead::host
