#include "host/recipe.h"

#include <vector>

namespace fairlead::host {
namespace {

/// A large-count constructor gives all its counts and displacements in one list. This sorts them as its int form would.
void merge(const std::vector<MPI_Count>& counts, int combiner, TypeContents& contents) {
  auto& integers = contents.integers;
  const auto split_after = [&](MPI_Count first) {
    integers.assign(counts.begin(), counts.begin() + first);
    contents.addresses.assign(counts.begin() + first, counts.end());
  };
  switch (combiner) {
    case MPI_COMBINER_HVECTOR:
    case MPI_COMBINER_HINDEXED_BLOCK:
      return split_after(2);
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_STRUCT:
      return split_after(1 + counts[0]);
    case MPI_COMBINER_RESIZED:
      return split_after(0);
    case MPI_COMBINER_SUBARRAY:
      integers.insert(integers.begin() + 1, counts.begin(), counts.end());
      return;
    case MPI_COMBINER_DARRAY:
      integers.insert(integers.begin() + 3, counts.begin(), counts.end());
      return;
    default:
      integers.assign(counts.begin(), counts.end());
  }
}

}  // namespace

// The int form refuses a datatype that a large-count constructor made, but only it is in every host of this ABI.
int TypeEnvelope::read(MPI_Datatype type) {
  if (api.Type_get_envelope_c != nullptr) {
    return api.Type_get_envelope_c(type, &integers, &addresses, &large_counts, &types, &combiner);
  }
  int lengths[3] = {};
  const int result = api.Type_get_envelope(type, &lengths[0], &lengths[1], &lengths[2], &combiner);
  *this = {lengths[0], lengths[1], 0, lengths[2], combiner};
  return result;
}

int TypeContents::read(MPI_Datatype type, const TypeEnvelope& envelope) {
  boost::container::small_vector<int, 160> narrow(envelope.integers, boost::container::default_init);
  std::vector<MPI_Count> counts(envelope.large_counts);
  addresses.resize(envelope.addresses, boost::container::default_init);
  parts.resize(envelope.types, boost::container::default_init);
  const int result =
      counts.empty()
          ? api.Type_get_contents(type, static_cast<int>(envelope.integers), static_cast<int>(envelope.addresses),
                                  static_cast<int>(envelope.types), narrow.data(), addresses.data(), parts.data())
          : api.Type_get_contents_c(type, envelope.integers, envelope.addresses, envelope.large_counts, envelope.types,
                                    narrow.data(), addresses.data(), counts.data(), parts.data());
  if (result != MPI_SUCCESS) return result;
  integers.assign(narrow.begin(), narrow.end());
  if (!counts.empty()) merge(counts, envelope.combiner, *this);
  return result;
}

}  // namespace fairlead::host
