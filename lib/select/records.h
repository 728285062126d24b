#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "select/selector.h"

// What the engine and the collectives can tell an observer.
namespace fairlead {

struct Volume {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
};

/// Entry N has the messages whose size takes N bits: those of 2^(N-1) bytes or more, and under 2^N.
using MessageSizes = std::array<Volume, std::numeric_limits<std::size_t>::digits + 1>;

/// The payload that one rank sent by one route.
struct Traffic {
  std::string transport;  ///< "self" for what a rank sent to itself.
  std::string device;
  Protocol protocol = Protocol::kInline;
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
};

/// The payload that one rank sent to one peer over one rail.
struct PeerTraffic {
  int peer = 0;
  std::string transport;
  std::string device;
  std::uint64_t bytes = 0;
};

/// How often one rank ran a collective by one algorithm.
struct CollectiveCalls {
  std::string collective;
  std::string algorithm;
  std::uint64_t calls = 0;
};

/// A route table, and what it was chosen from.
struct Decision {
  Situation situation;
  std::vector<Candidate> candidates;
  std::vector<Range> ranges;
  bool measured = false;  ///< Whether the costs come from a measurement, rather than from the transports' own word.
  std::string profile{};  ///< The file that the measurement is from; empty if it was made at start-up.
  bool learned = false;   ///< Whether the job's own transfers have changed the costs since.
};

/// A link that failed while it was in use.
struct Failover {
  int peer = 0;
  std::string transport;
  std::string device;
  std::string cause;  ///< Of the last failure, or of the last try to connect again.
  unsigned times = 0;
  bool is_back = false;
};

}  // namespace fairlead
