#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stand_in {

using Uuid = std::array<unsigned char, 16>;

/// The machine that CUDA_STAND_IN_* describes. A GPU is a number from 0, whatever a process may see of them.
struct Machine {
  /// Reads the environment, and aborts with a message if it makes no sense.
  Machine();

  Uuid uuid(int gpu) const;
  std::string uuid_text(int gpu) const;
  static unsigned bus(int gpu) { return static_cast<unsigned>(gpu) + 1; }
  /// -1 if there is none such.
  int gpu_at(const char* bus_id) const;
  int socket(int gpu) const { return gpu * sockets / gpus; }

  /// The far end of each NVLink of the GPU: another GPU, or kSwitch.
  std::vector<int> links(int gpu) const;
  bool has_nvlink(int a, int b) const;
  bool has_peer_access(int a, int b) const { return has_nvlink(a, b) || peer_access_by_pcie; }

  static constexpr int kSwitch = -1;
  static constexpr const char* kModel = "Stand-in GPU";

  std::uint64_t host;
  int gpus;
  int sockets;
  std::string shape;
  bool peer_access_by_pcie;
  std::vector<int> allowed;  ///< By the process's cgroup, which hides the others from NVML too.
  std::uint64_t cluster;     ///< 0 outside an NVLink domain of several hosts.
  unsigned clique;
  bool has_imex;
  std::size_t device_bytes;
  std::size_t pinned_bytes;
  unsigned delay_microseconds;
  bool late_uploads;
  bool has_c2c;
  bool has_dma_buf;
};

std::vector<std::string> split(std::string_view text, char separator);
[[noreturn]] void give_up(const std::string& why);

}  // namespace stand_in
