#include "collective/builder.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "collective/scratch.h"

namespace fairlead::collective {

Builder::Builder(int me, const Shape& shape)
    : me_(me), streams_(shape.streams), keeps_empty_messages_(shape.collective == Collective::kBarrier) {
  schedule_.skips_empty_blocks = shape.collective == Collective::kAlltoallv;
}

Range Builder::scratch(std::size_t bytes) {
  const std::size_t offset = Scratch::aligned(scratch_used_);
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
  if (from.bytes == 0 && !keeps_empty_messages_) return;
  schedule_.steps.push_back({.action = Action::kSend, .peer = peer, .from = from});
  ++sends_;
}

void Builder::receive(int peer, Range to) {
  if (to.bytes == 0 && !keeps_empty_messages_) return;
  schedule_.steps.push_back({.action = Action::kReceive, .peer = peer, .to = to});
  ++receives_;
}

void Builder::combine(int peer, Side theirs, Range mine, Range to) {
  if (to.bytes == 0) return;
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

// A small send is best gone at once. While a large one leaves, messages come in that would have to be set aside.
void Builder::post_receives_before_large_sends() {
  constexpr std::size_t kLarge = 4096;
  const auto is_receive = [](const Step& step) { return step.action != Action::kSend; };
  const auto is_large_send = [](const Step& step) { return step.action == Action::kSend && step.from.bytes > kLarge; };
  const auto end = schedule_.steps.end();
  for (auto last = schedule_.steps.begin() + static_cast<std::ptrdiff_t>(round_start_); last != end;) {
    const auto first = std::find_if(last, end, std::mem_fn(&Step::is_transfer));
    last = std::find_if_not(first, end, std::mem_fn(&Step::is_transfer));
    std::stable_partition(std::find_if(first, last, is_large_send), last, is_receive);
  }
}

void Builder::wait() {
  if (sends_ + receives_ == 0) return;
  post_receives_before_large_sends();
  schedule_.steps.back().waits = true;
  round_start_ = schedule_.steps.size();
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
