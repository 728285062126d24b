#include "host/shadowed_calls.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <tuple>

#include "host/failure.h"

namespace fairlead::host {
namespace {

bool has_ended(MPI_Request request) {
  int ended = 0;
  api.Request_get_status(request, &ended, MPI_STATUS_IGNORE);
  return ended != 0;
}

/// The host gives one handle to all requests that end within their calls.
bool is_shared(MPI_Request request) {
#ifdef FAIRLEAD_HOST_MPICH
  // Asked for a status, it would raise the request's error on the wrong communicator.
  constexpr unsigned kBuiltIn = 1;
  return static_cast<unsigned>(request) >> 30 == kBuiltIn;
#else
  return has_ended(request);
#endif
}

void fill(const Shadows& shadows) {
  for (const auto& shadow : shadows) shadow->fill();
}

void write_back(const Shadows& shadows) {
  for (const auto& shadow : shadows) shadow->write_back();
}

}  // namespace

// The host may go on sending until its own MPI_Finalize ends, so that memory stays.
ShadowedCalls::~ShadowedCalls() {
  for (auto& [request, shadows] : orphans_) {
    for (auto& shadow : shadows) std::ignore = shadow.release();
  }
}

void ShadowedCalls::add(MPI_Request request, Shadows shadows, Kind kind) {
  release_ended_orphans();
  if (kind == Kind::kPlain && is_shared(request)) return write_back(shadows);
  const std::lock_guard guard(lock_);
  calls_[request] = {std::move(shadows), kind != Kind::kPersistent, kind};
}

void ShadowedCalls::add(MPI_File file, Shadows shadows) {
  const std::lock_guard guard(lock_);
  calls_[file] = {std::move(shadows), true};
}

void ShadowedCalls::start(MPI_Request request) {
  const std::lock_guard guard(lock_);
  const auto found = calls_.find(request);
  if (found == calls_.end() || std::exchange(found->second.active, true)) return;
  fill(found->second.shadows);
}

void ShadowedCalls::note_end(MPI_Request request) {
  const std::lock_guard guard(lock_);
  const auto found = calls_.find(request);
  if (found != calls_.end() && std::exchange(found->second.active, false)) write_back(found->second.shadows);
}

void ShadowedCalls::end(MPI_File file) {
  const std::lock_guard guard(lock_);
  if (const auto node = calls_.extract(file)) write_back(node.mapped().shadows);
}

bool ShadowedCalls::is_under_way(MPI_Request request) {
  std::unique_lock guard(lock_);
  const auto found = calls_.find(request);
  if (found == calls_.end() || !found->second.active) return false;
  guard.unlock();
  return !has_ended(request);
}

int ShadowedCalls::free(MPI_Request* request) {
  if (!is_under_way(*request)) return test({request, 1}, [request] { return api.Request_free(request); });
  Taken taken = take({request, 1});
  const std::lock_guard guard(lock_);
  Calls::node_type& node = taken.front().second;
  if (std::ranges::any_of(node.mapped().shadows, &Shadow::is_written)) {
    calls_.insert(std::move(node));
    fail({}, MPI_ERR_REQUEST,
         "the host MPI is still receiving for a buffer in device memory, which only a wait or test fills. "
         "Complete the request instead of freeing it.");
  }
  orphans_.emplace_back(std::exchange(*request, MPI_REQUEST_NULL), std::move(node.mapped().shadows));
  return MPI_SUCCESS;
}

ShadowedCalls::Taken ShadowedCalls::take(std::span<MPI_Request> requests) {
  const std::lock_guard guard(lock_);
  Taken taken;
  for (std::size_t place = 0; place < requests.size() && !calls_.empty(); ++place) {
    auto node = calls_.extract(requests[place]);
    if (!node) continue;
    Call& call = node.mapped();
    // The program has seen it end, and may have changed its buffer since. The host may still write.
    if (call.kind == Kind::kOnFile && !std::exchange(call.active, true)) fill(call.shadows);
    taken.emplace_back(place, std::move(node));
  }
  return taken;
}

void ShadowedCalls::settle(std::span<MPI_Request> requests, Taken& taken, const Completed* completed) {
  const auto is_over = [&](std::size_t place) {
    return completed != nullptr ? (*completed)(static_cast<int>(place)) : has_ended(requests[place]);
  };
  for (auto& [place, node] : taken) {
    Call& call = node.mapped();
    const bool is_gone = requests[place] == MPI_REQUEST_NULL;
    if (call.active && (is_gone || (call.kind == Kind::kPersistent && is_over(place)))) {
      call.active = false;
      write_back(call.shadows);
    }
    node.key() = requests[place];
    if (const std::lock_guard guard(lock_); !is_gone) calls_.insert(std::move(node));
  }
}

void ShadowedCalls::release_ended_orphans() {
  std::unique_lock guard(lock_);
  auto orphans = std::exchange(orphans_, {});
  guard.unlock();
  std::erase_if(orphans,
                [](auto& orphan) { return has_ended(orphan.first) && api.Request_free(&orphan.first) == MPI_SUCCESS; });
  guard.lock();
  std::ranges::move(orphans, std::back_inserter(orphans_));
}

}  // namespace fairlead::host
