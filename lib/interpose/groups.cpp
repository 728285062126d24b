#include "interpose/groups.h"

#include <memory>
#include <optional>
#include <vector>

namespace fairlead::interpose {
namespace {

using host::CommunicatorRef;
using host::Membership;

std::uint64_t fresh_id() {
  const Guard guard;
  return runtime->communicators.fresh_id();
}

/// In the id of an intercommunicator, if either group's parent is the host's alone.
constexpr std::uint64_t kRefusal = std::uint64_t{1} << 63;

std::uint64_t agree_on_id(MPI_Comm made, const Membership& membership, bool is_willing) {
  constexpr const char* kPurpose = "agree on a new communicator's id";
  std::uint64_t id = !is_willing ? kRefusal : membership.index == 0 ? fresh_id() : 0;
  const InHost waiting;  // Another member may still be in an attribute's copy callback, and need this rank's engine.
  if (membership.owned) {
    host::check(api.Bcast(&id, 1, MPI_UINT64_T, 0, made), kPurpose);
    return id;
  }
  for (int crossing = 0; crossing < 2; ++crossing) {  // To the other group, and back to the leader's own.
    std::uint64_t theirs = 0;
    host::check(api.Allreduce(&id, &theirs, 1, MPI_UINT64_T, MPI_BOR, made), kPurpose);
    id |= theirs;
  }
  return id;
}

/// Frees a handle in the host, where attribute destructors may still use it, and only then forgets it.
template <typename Handle>
int release(Handle* handle, int (*free_in_host)(Handle*)) {
  if (handle == nullptr) return free_in_host(handle);
  const Handle freed = *handle;
  std::unique_lock guard(runtime->lock);
  const CommunicatorRef known = runtime->communicators.known(freed);
  // Beyond the table's reference and this one, it is held by operations under way, which may yet fail.
  const bool in_use = known && known->owned && known->use_count() > 2;
  MPI_Errhandler handler = in_use ? runtime->communicators.keep_error_handler(known->errors.comm) : MPI_Errhandler{};
  if (!known) runtime->communicators.forget(freed);
  guard.unlock();
  const int result = free_in_host(handle);
  guard.lock();
  if (known && result == MPI_SUCCESS) {
    known->errors = {{}, handler};
    runtime->communicators.forget(freed, *known);
  }
  return result;
}

/// Returns whether the communicator is Fairlead's.
bool drop_buffer_if_owned(MPI_Comm comm) {
  const Guard guard;
  const CommunicatorRef on = runtime->communicators.known(comm);
  if (!on || !on->owned) return false;
  if (const auto own = runtime->communicators_buffered.find(on->id); own != runtime->communicators_buffered.end()) {
    runtime->wait_until([&] { return own->second.is_empty(); });
    runtime->communicators_buffered.erase(own);
  }
  return true;
}

/// MPI_Comm_idup: the host's call, beside a broadcast of the id.
class Duplication final : public host::Task {
 public:
  Duplication(Communicator& original, MPI_Comm made, MPI_Request in_host)
      : original_(original), made_(made), in_host_(in_host), id_(runtime->communicators.fresh_id()) {
    original.duplications.push_back(this);
    runtime->collectives.bcast(run_, original.housekeeping, Buffer::of(&id_, sizeof id_), 0);
  }

  bool test() override {
    if (host_done_ == 0) host::check(api.Test(&in_host_, &host_done_, MPI_STATUS_IGNORE), "duplicate a communicator");
    if (!adopted_ && host_done_ != 0 && run_.done) {
      runtime->communicators.add(made_, original_, id_);
      std::erase(original_.duplications, this);
      adopted_ = true;
    }
    return adopted_;
  }

 private:
  Communicator& original_;  ///< The request keeps it alive.
  MPI_Comm made_;
  MPI_Request in_host_;
  std::uint64_t id_;
  collective::Run run_;
  int host_done_ = 0;
  bool adopted_ = false;
};

// Open MPI's MPI_Comm_idup starts collectives on the original as it progresses. A fence leaves each member at another
// stage of that, where they would cross with those of the host's next call. Every member has started them by now.
void fence_for_host(Communicator& on) {
  runtime->fence(on.housekeeping);
  runtime->wait_until([&] {
    while (!on.duplications.empty() && on.duplications.front()->test()) {
    }
    return on.duplications.empty();
  });
}

int follow_duplication(int result, MPI_Comm comm, const MPI_Comm* made, MPI_Request* handle) {
  if (result != MPI_SUCCESS) return result;
  const Guard guard;
  runtime->communicators.forget(*made);
  if (Communicator* original = runtime->communicators.known(comm)) {
    *handle = runtime->requests.handle_for(std::make_unique<Duplication>(*original, *made, *handle), *original);
  } else if (runtime->communicators.may_adopt_children_of(comm)) {
    runtime->communicators.add_foreign(*made);
  }
  return MPI_SUCCESS;
}

}  // namespace

void fence(host::AnyHandle handle) {
  const Guard guard;
  if (Communicator* known = runtime->communicators.known(handle)) fence_for_host(*known);
}

void adopt(MPI_Comm made, MPI_Comm parent, Descent descent) {
  if (made == MPI_COMM_NULL) return;
  const bool is_duplicate = descent == Descent::kDuplicate;
  std::optional<Membership> membership;
  bool is_willing = false;
  {
    const Guard guard;
    runtime->communicators.forget(made);
    is_willing = runtime->communicators.may_adopt_children_of(parent);
    if (!is_willing && descent != Descent::kTwoParents) return;
    if (const Communicator* known = runtime->communicators.known(parent); known && is_duplicate) membership = *known;
  }
  if (!is_duplicate) membership = runtime->communicators.membership_of(made);
  if (!membership) {
    if (const Guard guard; is_willing) runtime->communicators.add_foreign(made);
    return;
  }
  const std::uint64_t id = agree_on_id(made, *membership, is_willing);
  if (const Guard guard; (id & kRefusal) == 0) runtime->communicators.add(made, *membership, id);
}

void disown(host::AnyHandle made) {
  const Guard guard;
  runtime->communicators.forget(made);
}

std::uint64_t fence_with_id(MPI_Comm parent) {
  const Guard guard;
  Communicator* known = runtime->communicators.known(parent);
  if (known == nullptr) return 0;
  std::uint64_t id = runtime->communicators.fresh_id();
  collective::Run run;
  runtime->collectives.bcast(run, known->housekeeping, Buffer::of(&id, sizeof id), 0);
  runtime->wait_until([&] { return run.done; });
  fence_for_host(*known);
  return id;
}

void adopt_object(host::AnyHandle made, MPI_Comm parent, std::uint64_t id) {
  const Guard guard;
  const Communicator* known = runtime->communicators.known(parent);
  if (known == nullptr) return runtime->communicators.forget(made);
  runtime->communicators.add(made, {known->members, known->index, false}, id);
}

int own::Comm_idup(MPI_Comm comm, MPI_Comm* made, MPI_Request* handle) {
  return follow_duplication(api.Comm_idup(comm, made, handle), comm, made, handle);
}

int own::Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm* made, MPI_Request* handle) {
  return follow_duplication(api.Comm_idup_with_info(comm, info, made, handle), comm, made, handle);
}

int own::Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* made) {
  const bool plausible = !host::is_null(group, MPI_GROUP_NULL) && tag >= 0;
  if (const auto membership = plausible ? runtime->communicators.membership_in(group) : std::nullopt) {
    if (const Guard guard; const Communicator* parent = runtime->communicators.owned(comm)) {
      collective::Team team(membership->members, membership->index, parent->id, Channel::kSubgroup);
      team.set_next_tag(tag);
      runtime->fence(team);
    }
  }
  const InHost waiting;
  const int result = api.Comm_create_group(comm, group, tag, made);
  if (result == MPI_SUCCESS) adopt(*made, comm);
  return result;
}

int own::Comm_join(int socket, MPI_Comm* made) {
  const InHost waiting;
  const int result = api.Comm_join(socket, made);
  if (const Guard guard; result == MPI_SUCCESS && *made != MPI_COMM_NULL) runtime->communicators.add_foreign(*made);
  return result;
}

int own::Comm_create_from_group(MPI_Group group, const char* tag, MPI_Info info, MPI_Errhandler handler,
                                MPI_Comm* made) {
  const InHost waiting;
  const int result = api.Comm_create_from_group(group, tag, info, handler, made);
  if (result == MPI_SUCCESS) disown(*made);
  return result;
}

int own::Intercomm_create_from_groups(MPI_Group local, int local_leader, MPI_Group remote, int remote_leader,
                                      const char* tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm* made) {
  const InHost waiting;
  const int result =
      api.Intercomm_create_from_groups(local, local_leader, remote, remote_leader, tag, info, handler, made);
  if (result == MPI_SUCCESS) disown(*made);
  return result;
}

// Freeing a communicator detaches its buffer, which waits for what was sent from that.
int own::Comm_free(MPI_Comm* comm) {
  if (comm == nullptr || drop_buffer_if_owned(*comm)) return release(comm, api.Comm_free);
  const InHost waiting;
  return release(comm, api.Comm_free);
}

int own::Comm_disconnect(MPI_Comm* comm) {
  if (comm != nullptr) fence(*comm);
  const InHost waiting;
  return release(comm, api.Comm_disconnect);
}

int own::Win_free(MPI_Win* window) {
  if (window != nullptr) fence(*window);
  const InHost waiting;
  return release(window, api.Win_free);
}

int own::File_close(MPI_File* file) {
  if (file != nullptr) fence(*file);
  const InHost waiting;
  return release(file, api.File_close);
}

}  // namespace fairlead::interpose
