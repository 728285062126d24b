#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace fairlead {

/// Maps MPI's handles to smart pointers. It is open-addressed, as every MPI call looks up two handles and some
/// programs make millions: Boost has such a map only from 1.81 on.
template <typename Pointer>
class HandleMap {
 public:
  using Key = std::uintptr_t;

  /// A null pointer if the key is absent.
  const Pointer& find(Key key) const { return entries_[place_of(key)].value; }

  /// Null if there is none. It goes through them all.
  Pointer find_if(const auto& is_wanted) const {
    for (const Entry& entry : entries_) {
      if (entry.value && is_wanted(*entry.value)) return entry.value;
    }
    return {};
  }

  /// `value` is not null.
  void set(Key key, Pointer value) {
    Entry& entry = entries_[place_of(key)];
    if (!entry.value) ++size_;
    entry = {key, std::move(value)};
    if (size_ > entries_.size() / 4) grow();
  }

  void erase(Key key) {
    std::size_t hole = place_of(key);
    if (!entries_[hole].value) return;
    --size_;
    for (std::size_t next = (hole + 1) & mask_; entries_[next].value; next = (next + 1) & mask_) {
      const bool may_move_back = ((next - home_of(entries_[next].key)) & mask_) >= ((next - hole) & mask_);
      if (may_move_back) entries_[std::exchange(hole, next)] = std::move(entries_[next]);
    }
    entries_[hole] = {};
  }

 private:
  struct Entry {
    Key key = 0;
    Pointer value{};
  };

  std::size_t home_of(Key key) const { return (key * std::uint64_t{0x9e3779b97f4a7c15} >> 32) & mask_; }

  std::size_t place_of(Key key) const {
    std::size_t place = home_of(key);
    while (entries_[place].key != key && entries_[place].value) place = (place + 1) & mask_;
    return place;
  }

  [[gnu::noinline]] void grow() {
    mask_ = 2 * mask_ + 1;
    for (Entry& entry : std::exchange(entries_, std::vector<Entry>(mask_ + 1))) {
      if (entry.value) entries_[place_of(entry.key)] = std::move(entry);
    }
  }

  std::size_t mask_ = 63;
  std::vector<Entry> entries_ = std::vector<Entry>(mask_ + 1);
  std::size_t size_ = 0;
};

}  // namespace fairlead
