#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/pool.h"
#include "block_pool.h"
#include "fairlead/transport.h"
#include "geometry.h"
#include "meeting.h"
#include "ring.h"

namespace fairlead::shm {

class Rail;

struct Key {
  std::uint64_t address;
  std::uint64_t bytes;
};

struct Connection {
  RingReader<Coherent> in;
  const std::byte* peer_base = nullptr;
  std::int32_t rank = 0;
  bool active = false;  ///< Polled every time.
  bool heard = false;   ///< Since the last pruning.
  RingWriter<Coherent> out;
  Rail* rail = nullptr;
  BlockPool::Loan loan;
  bool borrowing = false;
  RemoteMemory* memory = nullptr;
};

class Rail {
 public:
  static constexpr std::size_t kMaxFragment = BlockPool::kSizes.back();

  Rail(const fairlead_job& job, const fairlead_events& events);
  Rail(const Rail&) = delete;
  Rail& operator=(const Rail&) = delete;
  ~Rail();

  Connection* connect(int rank);

  void* reserve(Connection& connection, std::size_t bytes) {
    if (bytes <= Slot::kCapacity) return connection.out.has_room(1) ? connection.out.next().data.data() : nullptr;
    if (bytes <= SlotPair::kCapacity) return connection.out.has_room(2) ? &outgoing_pair_ : nullptr;
    return connection.out.has_room(1) ? reserve_block(connection, bytes) : nullptr;
  }

  void commit(Connection& connection, std::size_t size) {
    const auto bytes = static_cast<std::uint32_t>(size);
    if (bytes > SlotPair::kCapacity) return commit_block(connection, bytes);
    if (bytes > Slot::kCapacity) return connection.out.publish(outgoing_pair_, bytes);
    connection.out.publish(bytes);
  }

  struct Read {
    Connection* connection;
    std::optional<std::uint64_t> address;  ///< Nothing if the key was bad.
    void* into;
    std::size_t bytes;
    void* token;
  };
  void start(const Read& read) { reads_.push_back(read); }

  Pool<Key>& keys() { return keys_; }

  int poll();

 private:
  void* reserve_block(Connection& connection, std::size_t bytes);
  void commit_block(Connection& connection, std::uint32_t bytes);
  BlockPool::Block* borrow_after_reclaiming(Connection& connection, std::size_t size_class);
  int drain(Connection& connection);
  int look_for_newcomers();
  int run_reads();
  void keep_house();
  void check_watched();

  const fairlead_events& events_;
  Geometry geometry_;
  Meeting meeting_;
  BlockPool pool_;
  SlotPair outgoing_pair_{};
  std::vector<Connection> connections_;  ///< By rising rank.
  std::vector<Connection*> active_;
  std::vector<Connection*> borrowers_;
  std::size_t next_to_look_at_ = 0;
  std::uint32_t polls_ = 0;
  std::vector<Read> reads_;
  Pool<Key> keys_;
  std::int32_t watched_rank_ = 0;
  Clock::time_point last_check_ = Clock::now();
  int checks_since_death_ = 0;
};

}  // namespace fairlead::shm
