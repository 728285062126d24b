#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ring.h"

namespace fairlead::shm {

/// A sender's blocks for fragments too large for a slot, shared by all its connections. The bookkeeping is private.
class BlockPool {
 public:
  /// Powers of two of payload, and a line for its header.
  static constexpr std::array<std::uint32_t, 4> kSizes = {256 + kLine, 2048 + kLine, 8192 + kLine, 32768 + kLine};

  struct Block {
    std::uint32_t offset = 0;
    std::uint32_t size_class = 0;
    std::uint32_t slot = 0;  ///< How many slots its ring had taken before the one that points here.
    Block* next = nullptr;
  };

  /// The blocks that one connection has in flight, oldest first.
  struct Loan {
    Block* oldest = nullptr;
    Block* newest = nullptr;
    std::array<std::uint32_t, kSizes.size()> held{};
  };

  BlockPool(std::size_t offset, std::size_t bytes);

  static std::size_t class_for(std::size_t bytes) {
    std::size_t size_class = 0;
    while (bytes > kSizes[size_class]) ++size_class;
    return size_class;
  }

  /// A connection may hold no more than is left for the others, so a peer that does not listen takes at most half.
  template <typename Rule>
  Block* lend(std::size_t size_class, Loan& loan, const RingWriter<Rule>& ring) {
    if (loan.held[size_class] >= spare_count_[size_class]) return nullptr;
    Block* block = spare_[size_class];
    spare_[size_class] = block->next;
    --spare_count_[size_class];
    ++loan.held[size_class];
    block->slot = ring.written();
    block->next = nullptr;
    (loan.oldest == nullptr ? loan.oldest : loan.newest->next) = block;
    return loan.newest = block;
  }

  /// The block that `lend` would give next, if any.
  const Block* next_in(std::size_t size_class) const { return spare_[size_class]; }

  /// Takes back what the reader has finished with.
  template <typename Rule>
  void reclaim(Loan& loan, RingWriter<Rule>& ring) {
    if (loan.oldest != nullptr) ring.refresh();
    take_back(loan, ring.written(), ring.unread());
  }

  /// Takes back all of a loan that has no reader any more.
  void recall(Loan& loan) { take_back(loan, 0, 0); }

 private:
  /// All but the blocks of the last `unread` slots of those `written`.
  void take_back(Loan& loan, std::uint32_t written, std::uint32_t unread);
  void put_back(Block& block);

  std::vector<Block> blocks_;
  std::array<Block*, kSizes.size()> spare_{};
  std::array<Block*, kSizes.size()> last_spare_{};
  std::array<std::uint32_t, kSizes.size()> spare_count_{};
};

}  // namespace fairlead::shm
