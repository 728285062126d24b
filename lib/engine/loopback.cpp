#include "engine/loopback.h"

#include <boost/container/vector.hpp>
#include <cstring>
#include <vector>

#include "base/pool.h"

namespace fairlead {
namespace {

constexpr std::size_t kMaxFragment = (16 << 10) + 64;
constexpr std::size_t kFullWords = (256 << 10) / sizeof(std::uint64_t);

class Loopback {
 public:
  Loopback(int rank, const fairlead_events& events) : rank_(rank), events_(events) {}

  void* reserve(std::size_t bytes) {
    const std::size_t start = sent_.size();
    if (start >= kFullWords) return nullptr;
    sent_.resize(start + words_for(bytes), boost::container::default_init);
    sent_[start] = bytes;
    return &sent_[start + 1];
  }

  Pool<const void*>& keys() { return keys_; }
  void finish_read(void* token) { reads_.push_back(token); }

  int poll() {
    if (sent_.empty() && reads_.empty()) return 0;
    arriving_.swap(sent_);  // Handlers send too.
    for (std::size_t at = 0; at < arriving_.size(); at += words_for(arriving_[at])) {
      events_.arrived(events_.context, rank_, &arriving_[at + 1], arriving_[at]);
    }
    arriving_.clear();
    while (!reads_.empty()) {
      void* token = reads_.back();
      reads_.pop_back();
      events_.read_done(events_.context, token, nullptr);
    }
    return 1;
  }

 private:
  /// A fragment's length, then its bytes.
  static std::size_t words_for(std::size_t bytes) { return 1 + (bytes + 7) / 8; }

  int rank_;
  const fairlead_events& events_;
  boost::container::vector<std::uint64_t> sent_;
  boost::container::vector<std::uint64_t> arriving_;
  std::vector<void*> reads_;
  Pool<const void*> keys_;
};

Loopback& self(void* rail_or_connection) { return *static_cast<Loopback*>(rail_or_connection); }

fairlead_rail* open(const fairlead_job* job, std::uint32_t, const fairlead_events* events, fairlead_rail_info* info,
                    fairlead_reason*) {
  info->device = "memory";
  info->max_fragment = kMaxFragment;
  info->readable_kinds = 1 << FAIRLEAD_MEMORY_HOST | 1 << FAIRLEAD_MEMORY_CXL;
  return reinterpret_cast<fairlead_rail*>(new Loopback(job->rank, *events));
}

int expose(fairlead_rail* rail, const void* data, std::size_t, fairlead_memory_kind, fairlead_exposure* exposure) {
  const void*& key = self(rail).keys().take();
  key = data;
  *exposure = {&key, &key, sizeof key};
  return 1;
}

void read(fairlead_connection* connection, const void* key, std::size_t, std::size_t offset, void* into,
          std::size_t bytes, fairlead_memory_kind, void* token) {
  const std::byte* data = nullptr;
  std::memcpy(&data, key, sizeof data);
  std::memmove(into, data + offset, bytes);
  self(connection).finish_read(token);
}

}  // namespace

const fairlead_transport& loopback_transport() {
  static constexpr fairlead_transport kTable = {
      .size = sizeof(fairlead_transport),
      .flags = FAIRLEAD_MEETS_ON_NODE,
      .devices = [](fairlead_reason*) { return 1U; },
      .open = open,
      .close = [](fairlead_rail* rail) { delete &self(rail); },
      .connect = [](fairlead_rail* rail, std::int32_t, const void*,
                    std::size_t) { return reinterpret_cast<fairlead_connection*>(rail); },
      .reserve = [](fairlead_connection* connection, std::size_t bytes) { return self(connection).reserve(bytes); },
      .commit = [](fairlead_connection*, std::size_t) {},
      .poll = [](fairlead_rail* rail) { return self(rail).poll(); },
      .expose = expose,
      .withdraw = [](fairlead_rail* rail, void* key) { self(rail).keys().give_back(*static_cast<const void**>(key)); },
      .read = read,
      .device_name = nullptr,
      .disconnect = nullptr,
      .configure = nullptr,
      .meet_gpu = nullptr,
  };
  return kTable;
}

}  // namespace fairlead
