#include "collective/builder.h"

#include <algorithm>
#include <utility>

namespace fairlead::collective {

Range Builder::scratch(std::size_t bytes) {
  constexpr std::size_t kAlignment = 64;
  const std::size_t offset = (scratch_used_ + kAlignment - 1) / kAlignment * kAlignment;
  scratch_used_ = offset + bytes;
  schedule_.scratch_bytes = std::max(schedule_.scratch_bytes, scratch_used_);
  return {Area::kScratch, 0, offset, bytes};
}

void Builder::recycle_scratch() {
  wait();
  scratch_used_ = 0;
  landing_ = {};
}

void Builder::send(int peer, Range from) {
  schedule_.steps.push_back({.action = Action::kSend, .peer = peer, .from = from});
  ++sends_;
}

void Builder::receive(int peer, Range to) {
  schedule_.steps.push_back({.action = Action::kReceive, .peer = peer, .to = to});
  ++receives_;
}

void Builder::combine(int peer, Side theirs, Range mine, Range to) {
  if (streams_) {
    const Action action = theirs == Side::kLeft ? Action::kCombineLeft : Action::kCombineRight;
    schedule_.steps.push_back({.action = action, .peer = peer, .from = mine, .to = to});
    ++receives_;
    return;
  }
  if (landing_.bytes < to.bytes) landing_ = scratch(to.bytes);
  const Range message = landing_.part(0, to.bytes);
  receive(peer, message);
  deferred_ = {.action = Action::kReduce, .from = message, .right = mine, .to = to};
  if (theirs == Side::kRight) std::swap(deferred_->from, deferred_->right);
}

void Builder::wait() {
  if (sends_ + receives_ == 0) return;
  schedule_.steps.back().waits = true;
  schedule_.most_sends = std::max(schedule_.most_sends, std::exchange(sends_, 0));
  schedule_.most_receives = std::max(schedule_.most_receives, std::exchange(receives_, 0));
  if (deferred_) reduce(deferred_->from, deferred_->right, deferred_->to);
  deferred_.reset();
}

void Builder::copy(Range from, Range to) {
  if (from == to || from.bytes == 0) return;
  schedule_.steps.push_back({.action = Action::kCopy, .from = from, .to = to});
}

void Builder::reduce(Range left, Range right, Range to) {
  if (to.bytes != 0) schedule_.steps.push_back({.action = Action::kReduce, .from = left, .right = right, .to = to});
}

void Builder::sum_exactly(Range arrays, Range to) {
  if (to.bytes != 0) schedule_.steps.push_back({.action = Action::kSumExactly, .from = arrays, .to = to});
}

Schedule Builder::finish() && {
  wait();
  return std::move(schedule_);
}

}  // namespace fairlead::collective
