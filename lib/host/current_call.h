#pragma once

#include <cstdint>

namespace fairlead::host {

/// Why a call was left to the host.
enum class HostCause : std::uint8_t {
  kNone,
  kIntercommunicator,
  kForeignCommunicator,
  kHostSums,
  kUnknownReduction,
  kHostRequests,
  kFiles,
  kOneSided,
  kPersistentCollective,
  kNewCommunicator,
};

/// The MPI call that a thread is in. Only observed jobs read it.
struct CurrentCall {
  std::uint64_t waiting_since = 0;  ///< In Ticks; 0 unless the call waits for messages.
  std::uint64_t longest_wait = 0;
  std::int32_t late_sender = -1;  ///< Who ended the longest wait.
  HostCause cause = HostCause::kNone;
  bool is_timed = false;
};
[[gnu::tls_model("initial-exec")]] inline constinit thread_local CurrentCall current_call;

inline void note_left_to_host(HostCause cause) { current_call.cause = cause; }

}  // namespace fairlead::host
