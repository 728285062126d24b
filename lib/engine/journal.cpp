#include "engine/journal.h"

#include "base/size_classes.h"

namespace fairlead {

using Classes = SizeClasses<128>;

std::byte* Journal::append(Store& store, std::size_t bytes, bool is_sent) {
  const std::size_t size_class = Classes::of(bytes);
  Entry& entry = store[size_class].take();
  if (!entry.data) entry.data = std::make_unique_for_overwrite<std::byte[]>(Classes::room(size_class));
  entry.bytes = bytes;
  entries_.push_back(entry);
  charge_ += charge_for(bytes);
  if (!is_sent && unsent_ == nullptr) {
    unsent_ = &entry;
    unsent_number_ = next_;
    unsent_offset_ = 0;
  }
  ++next_;
  return entry.data.get();
}

bool Journal::acknowledge(Store& store, std::uint64_t count) {
  if (count <= next_ - entries_.size()) return false;
  while (entries_.size() > next_ - count) {
    Entry& entry = entries_.front();
    entries_.pop_front();
    charge_ -= charge_for(entry.bytes);
    store[Classes::of(entry.bytes)].give_back(entry);
  }
  if (unsent_ != nullptr && unsent_number_ < count) rewind();
  return true;
}

Journal::Unsent Journal::unsent() const {
  return {unsent_number_, unsent_offset_, std::span(unsent_->data.get(), unsent_->bytes).subspan(unsent_offset_)};
}

void Journal::mark_sent(std::size_t bytes) {
  unsent_offset_ += bytes;
  if (unsent_offset_ < unsent_->bytes) return;
  const auto next = std::next(entries_.iterator_to(*unsent_));
  unsent_ = next != entries_.end() ? &*next : nullptr;
  ++unsent_number_;
  unsent_offset_ = 0;
}

void Journal::rewind() {
  unsent_ = entries_.empty() ? nullptr : &entries_.front();
  unsent_number_ = next_ - entries_.size();
  unsent_offset_ = 0;
}

}  // namespace fairlead
