#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "base/handle_map.h"
#include "collective/team.h"
#include "engine/config.h"
#include "host/api.h"
#include "host/current_call.h"
#include "host/failure.h"

namespace fairlead::host {

class Task;

/// Who takes part in the collective calls of a communicator, window or file. Both groups of an intercommunicator do.
struct Membership {
  collective::MembersRef members;
  int index = 0;
  bool owned = false;  ///< An intracommunicator, whose messages Fairlead carries.
};

/// What Fairlead knows of a communicator, window or file whose members are all in this MPI_COMM_WORLD.
struct Communicator : boost::intrusive_ref_counter<Communicator, boost::thread_unsafe_counter>, Membership {
  Communicator(const Membership& membership, std::uint64_t id)
      : Membership(membership),
        id(id),
        size(members->size()),
        team(members, index, id, Channel::kCollective),
        housekeeping(members, index, id, Channel::kHousekeeping) {}

  Envelope envelope(int source, int tag) const { return {context_of(id, Channel::kPointToPoint), source, tag}; }

  std::uint64_t id;
  int size;
  ErrorTarget errors;
  collective::Team team;
  collective::Team housekeeping;
  std::vector<Task*> duplications;  ///< Its calls of MPI_Comm_idup that have not ended, oldest first.
};

using CommunicatorRef = boost::intrusive_ptr<Communicator>;

/// The communicators, windows and files that Fairlead knows, by the host's handles.
class Communicators {
 public:
  static constexpr int kMaxRanks = 1 << 24;
  /// The ids below kFirstFreeId mean the same in every job.
  enum : std::uint64_t { kWorldId, kSelfId, kMeasuringId, kFirstFreeId };

  Communicators(int rank, int ranks);
  Communicators(const Communicators&) = delete;
  Communicators& operator=(const Communicators&) = delete;
  ~Communicators();

  Communicator* known(AnyHandle handle) const { return map_.find(key_of(handle)).get(); }
  Communicator* owned(MPI_Comm comm) const {
    Communicator* found = known(comm);
    if (found != nullptr && found->owned) return found;
    note_left_to_host(found != nullptr ? HostCause::kIntercommunicator : HostCause::kForeignCommunicator);
    return nullptr;
  }

  /// For diagnostics: it is slow.
  Correspondent identify(const Envelope& envelope) const;

  /// Never the same twice in a job, whichever rank asks.
  std::uint64_t fresh_id() { return next_id_++; }

  void add(AnyHandle handle, const Membership& membership, std::uint64_t id);
  /// For a communicator of the world model with members outside this MPI_COMM_WORLD, whose children may have none.
  void add_foreign(MPI_Comm comm);
  /// Not those that come from a session, which may outlive Fairlead, nor the host's own.
  bool may_adopt_children_of(MPI_Comm comm) const { return known(comm) != nullptr || foreign_.contains(comm); }

  void forget(AnyHandle handle) {
    map_.erase(key_of(handle));
    foreign_.erase(handle);
  }
  /// Another thread may have been given the freed handle already, so `freed` says which is meant.
  void forget(AnyHandle handle, const Communicator& freed) {
    if (known(handle) == &freed) forget(handle);
  }

  /// Call it before the host frees a communicator with operations under way, which may yet fail.
  MPI_Errhandler keep_error_handler(MPI_Comm comm);

  /// Nothing if a member is outside this MPI_COMM_WORLD. They ask only the host, and need no lock.
  std::optional<Membership> membership_of(MPI_Comm comm) const;
  std::optional<Membership> membership_in(MPI_Group group) const;

 private:
  std::vector<std::int32_t> world_ranks_of(MPI_Group group) const;
  std::optional<Membership> membership_among(std::vector<std::int32_t> world_ranks, bool owned) const;

  HandleMap<CommunicatorRef> map_;
  std::set<AnyHandle> foreign_;
  int rank_;
  std::uint64_t next_id_;
  MPI_Group world_group_{};
  std::set<MPI_Errhandler> kept_handlers_;
};

}  // namespace fairlead::host
