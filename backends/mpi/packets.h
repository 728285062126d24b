#pragma once

#include <array>
#include <bit>
#include <boost/intrusive/slist.hpp>
#include <cstddef>
#include <deque>
#include <memory>

#include "base/size_classes.h"
#include "fairlead/transport.h"
#include "wire.h"

namespace fairlead::mpi {

/// A buffer that the pipe sends from or receives into.
struct Packet : boost::intrusive::slist_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
  explicit Packet(std::size_t room) : capacity(room), data(std::make_unique_for_overwrite<std::byte[]>(room)) {}

  /// Of a packet that has arrived, and is not empty.
  Trailer trailer() const { return std::bit_cast<Trailer>(data[bytes - 1]); }

  std::size_t capacity;
  std::unique_ptr<std::byte[]> data;
  fairlead_ticket* ticket = nullptr;  ///< Null once a receive has finished, which sets the two below.
  std::int32_t peer = 0;
  std::size_t bytes = 0;
};

using PacketQueue = boost::intrusive::slist<Packet, boost::intrusive::cache_last<true>>;

/// Makes packets on demand and recycles them.
class Packets {
 public:
  /// With room for `bytes`, up to kMaxFragment, and the Trailer after them.
  Packet& take(std::size_t bytes) {
    const std::size_t size_class = Classes::of(bytes);
    PacketQueue& spare = spare_[size_class];
    if (spare.empty()) return all_.emplace_back(Classes::room(size_class) + sizeof(Trailer));
    Packet& packet = spare.front();
    spare.pop_front();
    return packet;
  }

  void give_back(Packet& packet) { spare_[Classes::of(packet.capacity - sizeof(Trailer))].push_front(packet); }

 private:
  using Classes = SizeClasses<1024>;

  std::deque<Packet> all_;
  std::array<PacketQueue, Classes::of(kMaxFragment) + 1> spare_;
};

}  // namespace fairlead::mpi
