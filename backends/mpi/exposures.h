#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "fairlead/transport.h"
#include "wire.h"

namespace fairlead::mpi {

/// The memory that peers may ask for.
class Exposures {
 public:
  fairlead_exposure add(const void* data, std::size_t bytes) {
    if (vacant_.empty()) {
      vacant_.push_back(entries_.size());
      entries_.emplace_back();
    }
    Entry& entry = entries_[vacant_.back()];
    entry = {{vacant_.back(), ++serials_}, {static_cast<const std::byte*>(data), bytes}};
    vacant_.pop_back();
    return {&entry, &entry.key, sizeof entry.key};
  }

  void remove(void* handle) {
    Entry& entry = *static_cast<Entry*>(handle);
    entry.memory = {};
    vacant_.push_back(entry.key.slot);
  }

  /// Empty unless all that is asked for lies in a standing exposure.
  std::span<const std::byte> find(const Request& request) const {
    if (request.key.slot >= entries_.size()) return {};
    const auto& [key, memory] = entries_[request.key.slot];
    const bool inside = request.offset <= memory.size() && request.bytes <= memory.size() - request.offset;
    if (key.serial != request.key.serial || !inside) return {};
    return memory.subspan(request.offset, request.bytes);
  }

 private:
  struct Entry {
    Key key;
    std::span<const std::byte> memory;
  };

  std::deque<Entry> entries_;
  std::vector<std::uint64_t> vacant_;
  std::uint64_t serials_ = 0;
};

}  // namespace fairlead::mpi
