#include "host/communicators.h"

#include <algorithm>
#include <numeric>

namespace fairlead::host {
namespace {

constexpr int kCounterBits = 38;  // With the rank's 24, the 62 of an id. It takes years to count that far.

}  // namespace

Communicators::Communicators(int rank, int ranks)
    : rank_(rank), next_id_(static_cast<std::uint64_t>(rank) << kCounterBits | kFirstFreeId) {
  api.Comm_group(MPI_COMM_WORLD, &world_group_);
  add(MPI_COMM_WORLD, {collective::Members::world(ranks), rank, true}, kWorldId);
  add(MPI_COMM_SELF, {collective::Members::of({rank}), 0, true}, kSelfId);
  MPI_Comm parent{};
  api.Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) add_foreign(parent);
}

Communicators::~Communicators() {
  api.Group_free(&world_group_);
  for (MPI_Errhandler handler : kept_handlers_) api.Errhandler_free(&handler);
}

void Communicators::add(AnyHandle handle, const Membership& membership, std::uint64_t id) {
  const CommunicatorRef added = new Communicator(membership, id);
  if (membership.owned) added->errors.comm = handle_from<MPI_Comm>(handle.key());
  map_.set(key_of(handle), added);
}

void Communicators::add_foreign(MPI_Comm comm) {
  forget(comm);
  foreign_.insert(comm);
}

MPI_Errhandler Communicators::keep_error_handler(MPI_Comm comm) {
  MPI_Errhandler handler{};
  api.Comm_get_errhandler(comm, &handler);
  if (MPI_Errhandler spare = handler; !kept_handlers_.insert(handler).second) api.Errhandler_free(&spare);
  return handler;
}

Correspondent Communicators::identify(const Envelope& envelope) const {
  const std::uint64_t id = id_of(envelope.context);
  const CommunicatorRef found = map_.find_if([&](const Communicator& one) { return one.id == id; });
  if (!found) return {"an unknown communicator"};
  const bool is_member =
      envelope.source >= 0 && envelope.source < found->size && channel_of(envelope.context) != Channel::kSubgroup;
  const std::string name = id == kWorldId ? "MPI_COMM_WORLD"
                           : id == kSelfId
                               ? "MPI_COMM_SELF"
                               : concat("communicator ", id >> kCounterBits, ".",
                                        id & ((std::uint64_t{1} << kCounterBits) - 1), " of size ", found->size);
  return {name, is_member ? found->members->world_rank(envelope.source) : -1};
}

std::vector<std::int32_t> Communicators::world_ranks_of(MPI_Group group) const {
  int size = 0;
  api.Group_size(group, &size);
  std::vector<std::int32_t> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<std::int32_t> world_ranks(size);
  api.Group_translate_ranks(group, size, ranks.data(), world_group_, world_ranks.data());
  return world_ranks;
}

std::optional<Membership> Communicators::membership_among(std::vector<std::int32_t> world_ranks, bool owned) const {
  const auto own = std::ranges::find(world_ranks, rank_);
  if (own == world_ranks.end() || std::ranges::count(world_ranks, MPI_UNDEFINED) != 0) return std::nullopt;
  const int index = static_cast<int>(own - world_ranks.begin());
  return Membership{collective::Members::of(std::move(world_ranks)), index, owned};
}

std::optional<Membership> Communicators::membership_in(MPI_Group group) const {
  return membership_among(world_ranks_of(group), true);
}

std::optional<Membership> Communicators::membership_of(MPI_Comm comm) const {
  const auto ranks_from = [&](auto get_group) {
    MPI_Group group{};
    get_group(comm, &group);
    std::vector<std::int32_t> ranks = world_ranks_of(group);
    api.Group_free(&group);
    return ranks;
  };
  std::vector<std::int32_t> ranks = ranks_from(api.Comm_group);
  int is_inter = 0;
  api.Comm_test_inter(comm, &is_inter);
  if (is_inter != 0) {
    const std::vector<std::int32_t> remote = ranks_from(api.Comm_remote_group);
    ranks.insert(ranks.end(), remote.begin(), remote.end());
    std::ranges::sort(ranks);  // So that both groups agree on the order.
  }
  return membership_among(std::move(ranks), is_inter == 0);
}

}  // namespace fairlead::host
