#include "block_pool.h"

#include <utility>

namespace fairlead::shm {

BlockPool::BlockPool(std::size_t offset, std::size_t bytes) {
  constexpr std::array<std::size_t, kSizes.size()> kSixteenths = {1, 2, 5, 8};
  for (std::uint32_t size_class = 0; size_class < kSizes.size(); ++size_class) {
    for (std::size_t count = bytes / 16 * kSixteenths[size_class] / kSizes[size_class]; count != 0; --count) {
      blocks_.push_back({static_cast<std::uint32_t>(offset), size_class});
      offset += kSizes[size_class];
    }
  }
  for (Block& block : blocks_) put_back(block);
}

// Blocks are lent in turn. Lines that are still in their last reader's cache take twice as long to write.
void BlockPool::put_back(Block& block) {
  const std::size_t size_class = block.size_class;
  block.next = nullptr;
  (spare_count_[size_class]++ == 0 ? spare_[size_class] : last_spare_[size_class]->next) = &block;
  last_spare_[size_class] = &block;
}

void BlockPool::take_back(Loan& loan, std::uint32_t written, std::uint32_t unread) {
  while (loan.oldest != nullptr && (unread == 0 || written - loan.oldest->slot > unread)) {  // Counters wrap.
    Block* block = std::exchange(loan.oldest, loan.oldest->next);
    --loan.held[block->size_class];
    put_back(*block);
  }
}

}  // namespace fairlead::shm
