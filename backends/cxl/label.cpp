#include "label.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <thread>

#include "base/error.h"
#include "blank.h"
#include "flushing.h"
#include "topology/far_memory.h"

namespace fairlead::cxl {
namespace {

/// All that a label covers is read once, to see that it is blank, so this bounds the time that takes.
constexpr std::size_t kMostBytes = std::size_t{4} << 30;
/// Some formats have their signature at the end.
constexpr std::size_t kTailBytes = 1 << 20;

bool is_blank(const Pool& pool, std::size_t from, std::size_t to) {
  constexpr std::size_t kStep = 16 * Layout::kPage;
  for (from = pool.skip_holes(from); from < to; from = pool.skip_holes(from + kStep)) {
    if (!holds_only_zeros(pool.at(from), std::min(kStep, to - from), Flushing::between_hosts())) return false;
    pool.require_sound();
  }
  return true;
}

/// For a pool that is not blank. Another rank may be labelling it this moment.
Label demand_label(const Pool& pool) {
  for (int look = 0; look < 3; ++look) {
    if (look != 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const auto label = pool.at<Sealed<Label>>(0)->load(0, Flushing::between_hosts());
    pool.require_sound();
    if (label && label->magic == Label::kMagic && label->format == Label::kFormat) return *label;
  }
  const Label found = *pool.at<Label>(0);
  const std::string cure =
      pool.is_file() ? "make the file anew" : concat("zero it with `daxio -z -o ", pool.path(), "`");
  if (found.magic == Label::kMagic && found.format != Label::kFormat) {
    throw Error("the pool ", pool.path(), " has format ", found.format, ", and this version of Fairlead uses ",
                Label::kFormat, ". If no job needs it, ", cure, ".");
  }
  throw Error(pool.path(), " holds other data, and is left as it is. If that may be erased, ", cure, ".");
}

void require_room(const Pool& pool, std::size_t bytes, std::size_t ranks) {
  if (bytes >= Layout::least_bytes(ranks)) return;
  const bool has_grown = bytes < std::min(pool.bytes(), kMostBytes);
  throw Error("the pool ", pool.path(), " is too small: it has ", bytes >> 10, " KiB",
              bytes < pool.bytes() ? " under its label" : "", ", and ", ranks, " ranks need ",
              Layout::least_bytes(ranks) >> 10, " KiB",
              has_grown ? ". Zero it, and it will be labelled anew at its present size." : "");
}

}  // namespace

std::optional<Label> read_label(const Pool& pool) {
  if (is_blank(pool, 0, Layout::kPage)) return std::nullopt;
  const Label label = demand_label(pool);
  if (label.bytes > pool.bytes()) {
    throw Error("the pool ", pool.path(), " is too small: it has shrunk from ", label.bytes >> 10, " to ",
                pool.bytes() >> 10, " KiB since it was labelled. Zero it, and it will be labelled anew.");
  }
  return label;
}

Label adopt(const Pool& pool, std::size_t ranks, std::uint64_t id) {
  if (!read_label(pool)) {
    const std::size_t bytes = std::min(pool.bytes(), kMostBytes);
    require_room(pool, bytes, ranks);
    if (is_blank(pool, 0, bytes) &&
        is_blank(pool, std::max(bytes + kTailBytes, pool.bytes()) - kTailBytes, pool.bytes())) {
      pool.at<Sealed<Label>>(0)->store({Label::kMagic, Label::kFormat, bytes, id}, 0, Flushing::between_hosts());
    }
  }
  Label label = demand_label(pool);
  label.bytes = std::min(label.bytes, pool.bytes());
  require_room(pool, label.bytes, ranks);
  return label;
}

std::vector<std::string> labelled_devices() {
  std::multimap<std::uint64_t, std::string> by_id;
  for (const topology::DaxDevice& device : topology::dax_devices()) {
    try {
      const Pool pool("/dev/" + device.name, Pool::Access::kRead);
      const auto label = pool.at<Sealed<Label>>(0)->load(0, Flushing::between_hosts());
      if (label && label->magic == Label::kMagic) by_id.emplace(label->id, pool.path());
    } catch (const Error&) {
      continue;  // It has not been given to this user.
    }
  }
  std::vector<std::string> paths;
  paths.reserve(by_id.size());
  for (const auto& [id, path] : by_id) paths.push_back(path);
  return paths;
}

}  // namespace fairlead::cxl
