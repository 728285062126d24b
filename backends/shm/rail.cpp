#include "rail.h"

#include <algorithm>

namespace fairlead::shm {
namespace {

/// So few rings cost less to poll than to keep track of.
constexpr std::size_t kAlwaysActive = 8;
constexpr std::size_t kLooksPerPoll = 4;
constexpr std::uint32_t kPollsPerHousekeeping = 4096;
/// A peer that keeps sending must not keep the caller here.
constexpr int kMaxBatch = 64;
/// All lines of a fragment up to this size are asked for at once. A longer copy is quicker by itself.
constexpr std::size_t kMaxPrefetched = BlockPool::kSizes[1];

template <bool kToWrite>
void prefetch(const std::byte* fragment, std::size_t bytes) {
  if (bytes > kMaxPrefetched) return;
  for (std::size_t offset = 0; offset < bytes; offset += kLine) __builtin_prefetch(fragment + offset, kToWrite);
}

}  // namespace

Rail::Rail(const fairlead_job& job, const fairlead_events& events)
    : events_(events),
      geometry_(static_cast<std::size_t>(job.node_size)),
      meeting_(meet(job, geometry_)),
      pool_(geometry_.pool_offset(), geometry_.pool_bytes()) {
  const Segment& own = meeting_.own;
  for (std::size_t place = 0; place < meeting_.neighbours.size(); ++place) {
    std::optional<Neighbour>& neighbour = meeting_.neighbours[place];
    if (!neighbour) continue;
    const Segment& theirs = neighbour->segment;
    Connection& connection = connections_.emplace_back();
    connection.in = {theirs.at<Slot>(geometry_.ring_offset(meeting_.own_place)), geometry_.ring_slots(),
                     own.at<Credit>(geometry_.credit_offset(place))};
    connection.out = {own.at<Slot>(geometry_.ring_offset(place)), geometry_.ring_slots(),
                      theirs.at<Credit>(geometry_.credit_offset(meeting_.own_place))};
    connection.peer_base = theirs.base();
    connection.rank = job.node_members[place];
    connection.rail = this;
    connection.memory = &neighbour->memory;
  }
  if (meeting_.watched) watched_rank_ = job.node_members[*meeting_.watched];
  active_.reserve(connections_.size());
  borrowers_.reserve(connections_.size());
  if (connections_.size() > kAlwaysActive) return;
  for (Connection& connection : connections_) active_.push_back(&connection);
}

Rail::~Rail() { meeting_.own.header().closed.store(1, std::memory_order_release); }

Connection* Rail::connect(int rank) {
  const auto found = std::ranges::lower_bound(connections_, rank, {}, &Connection::rank);
  return found != connections_.end() && found->rank == rank ? &*found : nullptr;
}

void* Rail::reserve_block(Connection& connection, std::size_t bytes) {
  const std::size_t size_class = BlockPool::class_for(bytes);
  BlockPool::Block* block = pool_.lend(size_class, connection.loan, connection.out);
  if (block == nullptr) block = borrow_after_reclaiming(connection, size_class);
  if (block == nullptr) return nullptr;
  if (!connection.borrowing) {
    connection.borrowing = true;
    borrowers_.push_back(&connection);
  }
  return meeting_.own.base() + block->offset;
}

void Rail::commit_block(Connection& connection, std::uint32_t bytes) {
  const BlockPool::Block& block = *connection.loan.newest;
  connection.out.next().offset = block.offset;  // Only now, as the reader is polling this line.
  connection.out.publish(bytes);
  // The next fragment is likely as long, and would have to wait for its lines' last reader to give them up.
  if (const BlockPool::Block* next = pool_.next_in(block.size_class)) {
    prefetch<true>(meeting_.own.base() + next->offset, bytes);
  }
}

BlockPool::Block* Rail::borrow_after_reclaiming(Connection& connection, std::size_t size_class) {
  std::erase_if(borrowers_, [this](Connection* borrower) {
    pool_.reclaim(borrower->loan, borrower->out);
    borrower->borrowing = borrower->loan.oldest != nullptr;
    return !borrower->borrowing;
  });
  for (; size_class < BlockPool::kSizes.size(); ++size_class) {
    if (BlockPool::Block* block = pool_.lend(size_class, connection.loan, connection.out)) return block;
  }
  return nullptr;
}

int Rail::drain(Connection& connection) {
  int count = 0;
  while (const Slot* slot = count < kMaxBatch ? connection.in.peek() : nullptr) {
    if (count != 0) connection.in.fetch_ahead();
    const std::size_t bytes = slot->bytes;
    const std::byte* fragment = slot->data.data();
    SlotPair pair;
    if (bytes > SlotPair::kCapacity) {
      if (bytes > kMaxFragment || slot->offset > geometry_.segment_bytes() - bytes || slot->offset % kLine != 0) {
        events_.failed(events_.context, connection.rank, "its shared memory has been overwritten");
        break;
      }
      fragment = connection.peer_base + slot->offset;
      prefetch<false>(fragment, bytes);
    } else if (bytes > Slot::kCapacity) {
      connection.in.read(pair);
      fragment = reinterpret_cast<const std::byte*>(&pair);
    }
    events_.arrived(events_.context, connection.rank, fragment, bytes);
    connection.in.consume();
    if (bytes > BlockPool::kSizes[1]) connection.in.return_credit();
    ++count;
  }
  connection.in.return_credit();
  connection.heard = true;
  return count;
}

int Rail::poll() {
  int events = 0;
  for (Connection* connection : active_) {
    if (connection->in.peek() != nullptr) events += drain(*connection);
  }
  if (active_.size() != connections_.size()) events += look_for_newcomers();
  if (!reads_.empty()) events += run_reads();
  if (++polls_ % kPollsPerHousekeeping == 0) keep_house();
  return events;
}

int Rail::look_for_newcomers() {
  int events = 0;
  for (std::size_t looks = 0; looks < kLooksPerPoll; ++looks) {
    if (++next_to_look_at_ >= connections_.size()) next_to_look_at_ = 0;
    Connection& connection = connections_[next_to_look_at_];
    if (connection.active || connection.in.peek() == nullptr) continue;
    connection.active = true;
    active_.push_back(&connection);
    events += drain(connection);
  }
  return events;
}

int Rail::run_reads() {
  for (std::size_t i = 0; i < reads_.size(); ++i) {  // NOLINT(modernize-loop-convert): a handler may start another.
    const Read read = reads_[i];
    const char* error = read.address ? read.connection->memory->read(*read.address, read.into, read.bytes)
                                     : "the key does not cover the bytes asked for";
    events_.read_done(events_.context, read.token, error);
  }
  reads_.clear();
  return 1;
}

void Rail::keep_house() {
  if (connections_.size() > kAlwaysActive) {
    std::erase_if(active_, [](Connection* connection) {
      connection->active = std::exchange(connection->heard, false);
      return !connection->active;
    });
  }
  if (meeting_.watched && since(last_check_) > Seconds(1)) check_watched();
}

// The launcher gets a few seconds to end the job first, as it knows better why the rank died.
void Rail::check_watched() {
  last_check_ = Clock::now();
  if (!meeting_.neighbours[*meeting_.watched]->segment.is_orphaned() || ++checks_since_death_ != 4) return;
  events_.failed(events_.context, watched_rank_, "its process has ended without MPI_Finalize");
}

}  // namespace fairlead::shm
