#include "machine.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace stand_in {
namespace {

constexpr int kMostGpus = 16;
constexpr int kDirectLinks = 4;
constexpr int kSwitchLinks = 12;

std::string text_of(const char* name, const std::string& otherwise) {
  const char* text = std::getenv(("CUDA_STAND_IN_" + std::string(name)).c_str());
  return text != nullptr && *text != '\0' ? text : otherwise;
}

std::size_t parse(const char* name, const std::string& text, std::size_t most) {
  char* end = nullptr;
  std::size_t number = std::strtoull(text.c_str(), &end, 10);
  const bool has_digits = end != text.c_str();
  const std::size_t unit = std::string_view("KMG").find(*end);
  if (unit != std::string_view::npos) {
    number <<= 10 * (unit + 1);
    ++end;
  }
  if (!has_digits || *end != '\0' || number > most) {
    give_up("CUDA_STAND_IN_" + std::string(name) + " has '" + text + "', not a number up to " + std::to_string(most));
  }
  return number;
}

std::size_t number_of(const char* name, const char* otherwise, std::size_t most) {
  return parse(name, text_of(name, otherwise), most);
}

std::uint64_t hash_of(const std::string& text) { return text.empty() ? 0 : std::hash<std::string>()(text) | 1; }

std::string host_name() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

}  // namespace

Machine::Machine()
    : host(hash_of(text_of("HOST", host_name()))),
      gpus(static_cast<int>(number_of("GPUS", "4", kMostGpus))),
      sockets(static_cast<int>(number_of("SOCKETS", "1", kMostGpus))),
      shape(text_of("SHAPE", "nvswitch")),
      peer_access_by_pcie(number_of("PCIE_PEERS", "1", 1) != 0),
      cluster(hash_of(text_of("CLUSTER", ""))),
      clique(static_cast<unsigned>(number_of("CLIQUE", "1", 1 << 30))),
      has_imex(number_of("IMEX", "1", 1) != 0),
      device_bytes(number_of("MEMORY", "16G", std::size_t{64} << 30)),
      pinned_bytes(number_of("PINNED", "16G", std::size_t{64} << 30)),
      delay_microseconds(static_cast<unsigned>(number_of("DELAY_US", "100", 1 << 30))),
      late_uploads(number_of("LATE_UPLOADS", "0", 1) != 0),
      has_c2c(number_of("C2C", "0", 1) != 0),
      has_dma_buf(number_of("DMA_BUF", "1", 1) != 0) {
  if (shape != "nvswitch" && shape != "mesh" && shape != "bridges" && shape != "mixed" && shape != "pcie") {
    give_up("CUDA_STAND_IN_SHAPE has '" + shape + "', not nvswitch, mesh, bridges, mixed or pcie");
  }
  for (const std::string& gpu : split(text_of("CGROUP", ""), ',')) {
    allowed.push_back(static_cast<int>(parse("CGROUP", gpu, static_cast<std::size_t>(std::max(gpus - 1, 0)))));
  }
  if (allowed.empty()) {
    for (int gpu = 0; gpu < gpus; ++gpu) allowed.push_back(gpu);
  }
}

Uuid Machine::uuid(int gpu) const {
  const std::uint64_t halves[] = {hash_of(std::to_string(host) + "/" + std::to_string(gpu)), host};
  Uuid bytes;
  std::memcpy(bytes.data(), halves, sizeof halves);
  return bytes;
}

std::string Machine::uuid_text(int gpu) const {
  std::string text = "GPU";
  int index = 0;
  for (const unsigned char byte : uuid(gpu)) {
    if (index == 0 || index == 4 || index == 6 || index == 8 || index == 10) text += '-';
    text += "0123456789abcdef"[byte >> 4];
    text += "0123456789abcdef"[byte & 15];
    ++index;
  }
  return text;
}

int Machine::gpu_at(const char* bus_id) const {
  const std::vector<std::string> parts = split(bus_id, ':');
  if (parts.size() < 2 || parts.size() > 3) return -1;
  const auto hex = [](const std::string& text) { return std::strtol(text.c_str(), nullptr, 16); };
  const long gpu = hex(parts[parts.size() - 2]) - 1;
  const bool is_rest_zero = hex(parts.back()) == 0 && (parts.size() == 2 || hex(parts[0]) == 0);
  return is_rest_zero && gpu >= 0 && gpu < gpus ? static_cast<int>(gpu) : -1;
}

std::vector<int> Machine::links(int gpu) const {
  std::vector<int> ends;
  for (int other = 0; other < gpus; ++other) {
    if (shape == "mesh" && other != gpu) ends.insert(ends.end(), std::max(1, kSwitchLinks / (gpus - 1)), other);
    if ((shape == "bridges" || shape == "mixed") && other == (gpu ^ 1)) ends.insert(ends.end(), kDirectLinks, other);
  }
  if (shape == "nvswitch" || shape == "mixed") ends.insert(ends.end(), kSwitchLinks, kSwitch);
  return ends;
}

bool Machine::has_nvlink(int a, int b) const { return shape == "bridges" ? a == (b ^ 1) : shape != "pcie"; }

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

void give_up(const std::string& why) {
  std::fprintf(stderr, "CUDA stand-in: %s\n", why.c_str());
  std::abort();
}

}  // namespace stand_in
