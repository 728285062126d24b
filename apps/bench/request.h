#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/words.h"

namespace fairlead::bench {

inline constexpr std::array kTestNames = {"latency",   "strided", "stream",   "barrier",
                                          "allreduce", "bcast",   "alltoall", "allgather"};

inline constexpr const char* kNeedsTwoRanks =
    "measuring takes two ranks or more. Run `mpirun -np 2 fairlead bench`; for the network too, give it two ranks on "
    "each of two nodes";

/// What `fairlead bench` was asked for. The command checks it, and hands it to the MPI program as words.
struct Request {
  std::string folder = "bench-results";
  bool on_gpu = false;
  std::size_t largest = 16 << 20;
  int passes = 7;
  int peer = 0;                    ///< 0: one of each class.
  std::vector<std::string> tests;  ///< Empty: all.

  static constexpr int kWords = 6;
  std::vector<std::string> words() const {
    return {folder, on_gpu ? "gpu" : "host", concat(largest), concat(passes), concat(peer), join(tests, ",")};
  }
  static Request of(const std::vector<std::string>& words) {
    return {words[0],
            words[1] == "gpu",
            std::stoul(words[2]),
            std::stoi(words[3]),
            std::stoi(words[4]),
            split(words[5], ",")};
  }
};

}  // namespace fairlead::bench
