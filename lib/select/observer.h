#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/clock.h"
#include "select/records.h"

namespace fairlead {

struct Settings;

struct CallTime {
  std::string function;  ///< Such as "MPI_Send".
  std::uint64_t calls = 0;
  Seconds time{};
};

/// The calls of one function that were left to the host for one cause.
struct HostCalls {
  CallTime total;
  std::string cause;
};

/// How long one rank waited in MPI calls for messages that a peer had yet to send.
struct Lateness {
  int peer = 0;
  std::uint64_t messages = 0;
  Seconds time{};
};

/// One MPI call. A negative number stands for none.
struct TimedCall {
  Seconds start{};  ///< From a moment in MPI_Init that the ranks share.
  Seconds time{};
  std::uint16_t function = 0;  ///< Its place in Timeline::functions.
  std::uint16_t thread = 0;    ///< In the order of the threads' first calls.
  std::int32_t peer = -1;      ///< As the program named it.
  std::int32_t tag = -1;
  std::int32_t late_sender = -1;  ///< The world rank that it waited for longest.
};

/// The latest calls of one rank, in the order in which they ended.
struct Timeline {
  std::vector<std::string> functions;
  std::vector<TimedCall> calls;
  std::uint64_t calls_dropped = 0;
};

/// What one rank knows of its run when it ends.
struct RankRecord {
  int rank = 0;
  int ranks = 1;
  std::string host;
  Seconds start_up{};  ///< What Fairlead added to MPI_Init.
  Seconds elapsed{};   ///< From the end of MPI_Init to MPI_Finalize.
  std::vector<CallTime> calls;
  CallTime unfinished_call;  ///< That which the rank is in, if any. It is among `calls` too.
  std::vector<HostCalls> host_calls;
  std::vector<Lateness> late_senders;
  std::vector<Traffic> traffic;
  std::vector<PeerTraffic> peers;
  MessageSizes sizes{};
  std::vector<Decision> decisions;
  std::vector<CollectiveCalls> collectives;
  std::vector<Failover> failovers;
  std::vector<std::string> fallbacks;  ///< Each says what the rank did without, and why.
  Timeline timeline;                   ///< Empty unless a trace is asked for.
};

struct JobRecord {
  std::string id;
  std::string program;
  std::string host_mpi;
  int ranks = 0;
  int nodes = 0;
  int ranks_per_core = 1;
  bool left_to_host = false;  ///< Whether Fairlead only timed the calls.
  /// Empty if the job reached MPI_Finalize. Otherwise what ended it, and only one rank has a summary.
  std::string ended_by;
};

/// The table of an observer plugin. No call throws: an observer that fails warns, and the job still succeeds.
struct ObserverTable {
  std::size_t size;
  const char* version;  ///< C++ types cross here, so it must equal FAIRLEAD_VERSION.
  /// On every rank: what the publishing rank needs to know of it.
  std::string (*summarize)(const RankRecord& record);
  /// On one rank, with every rank's summary. That of a rank which lacks the plugin is empty.
  void (*publish)(const std::string& path, const Settings& settings, const JobRecord& job,
                  const std::vector<std::string>& summaries);
};

}  // namespace fairlead
