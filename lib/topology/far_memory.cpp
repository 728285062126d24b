#include "topology/far_memory.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "base/text.h"
#include "topology/sysfs.h"

namespace fairlead::topology {
namespace {

namespace fs = std::filesystem;

std::size_t number_in(const fs::path& file) { return std::strtoull(read_attribute(file).c_str(), nullptr, 0); }

std::string name_behind(const fs::path& link) {
  std::error_code ignored;
  return fs::read_symlink(link, ignored).filename();
}

std::vector<fs::path> entries(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) found.push_back(entry->path());
  }
  std::ranges::sort(found);
  return found;
}

DaxDevice describe_dax(const fs::path& folder, std::string name) {
  const std::size_t alignment = number_in(folder / "align");
  // Before Linux 5.17, a device may be of the class `dax`, which shows no driver and always has that one.
  std::error_code ignored;
  const bool is_of_class = fs::read_symlink(folder / "subsystem", ignored).parent_path().filename() == "class";
  return {std::move(name), number_in(folder / "size"), alignment != 0 ? alignment : std::size_t{2} << 20,
          is_of_class ? "device_dax" : name_behind(folder / "driver")};
}

/// From a list such as "0-3,8".
std::vector<unsigned> nodes_that(const std::string& sysfs, const char* have) {
  constexpr unsigned kMostNodes = 1024;
  std::vector<unsigned> nodes;
  for (const std::string& range : split(read_attribute(concat(sysfs, "/devices/system/node/", have)), ",")) {
    unsigned first = 0, last = 0;
    const int found = std::sscanf(range.c_str(), "%u-%u", &first, &last);
    if (found < 1) continue;
    for (unsigned node = first; node <= (found == 1 ? first : last) && node < kMostNodes; ++node) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace

std::vector<DaxDevice> dax_devices(const std::string& sysfs) {
  std::vector<DaxDevice> devices;
  for (const fs::path& folder : entries(sysfs + "/bus/dax/devices", "dax")) {
    devices.push_back(describe_dax(folder, folder.filename()));
  }
  return devices;
}

std::optional<DaxDevice> dax_device(unsigned major, unsigned minor, const std::string& sysfs) {
  const fs::path folder = concat(sysfs, "/dev/char/", major, ":", minor);
  if (name_behind(folder / "subsystem") != "dax") return std::nullopt;
  return describe_dax(folder, name_behind(folder));
}

std::vector<CxlRegion> cxl_regions(const std::string& sysfs) {
  std::vector<CxlRegion> regions;
  for (const fs::path& folder : entries(sysfs + "/bus/cxl/devices", "region")) {
    regions.push_back(
        {folder.filename(), number_in(folder / "size"), static_cast<unsigned>(number_in(folder / "interleave_ways"))});
  }
  return regions;
}

std::vector<unsigned> nodes_with_processors(const std::string& sysfs) { return nodes_that(sysfs, "has_cpu"); }

std::vector<MemoryNode> memory_only_nodes(const std::string& sysfs) {
  const std::vector<unsigned> near = nodes_with_processors(sysfs);
  std::vector<MemoryNode> nodes;
  for (const unsigned number : nodes_that(sysfs, "has_memory")) {
    if (!near.empty() && std::ranges::count(near, number) == 0) nodes.push_back(memory_node(number, sysfs));
  }
  return nodes;
}

MemoryNode memory_node(unsigned number, const std::string& sysfs) {
  const fs::path folder = concat(sysfs, "/devices/system/node/node", number);
  std::size_t kibibytes = 0;
  std::sscanf(read_attribute(folder / "meminfo").c_str(), "Node %*u MemTotal: %zu", &kibibytes);
  const fs::path rating = folder / "access0/initiators";
  return {number, kibibytes << 10, static_cast<double>(number_in(rating / "read_latency")) * 1e-9,
          static_cast<double>(number_in(rating / "read_bandwidth")) * 1e6};
}

}  // namespace fairlead::topology
