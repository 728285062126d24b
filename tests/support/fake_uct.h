#pragma once

#include <uct/api/uct.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "ucx/devices.h"
#include "ucx/wire.h"

namespace fairlead::test {

/// What lies behind the calls that the ucx transport makes, in a program that links this instead of UCX. It serves one
/// rail, and has no peers: what is sent is lost. An adapter behaves as rc_mlx5, which no emulator has.
struct FakeUct {
  struct Endpoint : uct_ep {
    std::uint64_t number = 0;
    bool is_datagram = false;
    std::deque<uct_completion_t*> under_way;  ///< Null for a send.
  };
  struct Handler {
    uct_am_callback_t call = nullptr;
    void* context = nullptr;
  };

  static const ucx::Device& adapter();
  /// TCP on the loopback interface.
  static const ucx::Device& interface();

  /// These arrive within the next progress.
  void bring(std::uint8_t id, ucx::View message) { arrivals.push_back({id, {message.begin(), message.end()}}); }
  void bring_packet(const ucx::Header& header, ucx::View body);
  unsigned progress();

  bool is_full = false;
  bool holds_completions = false;
  /// For endpoints that have been destroyed. UCX would have crashed at the first.
  int stray_completions = 0;
  int cancellations = 0;
  int pins = 0;
  std::map<std::string, std::string> options;

  bool is_tcp = false;
  std::uint64_t endpoints_made = 0;
  std::map<std::uint64_t, Endpoint> endpoints;  ///< By number.
  std::deque<std::uint64_t> completion_queue;   ///< Of their numbers.
  std::map<std::uint8_t, Handler> handlers;
  std::vector<std::pair<std::uint8_t, std::vector<std::byte>>> arrivals;
};

inline FakeUct fake_uct;

}  // namespace fairlead::test
