#include "connection.h"

namespace fairlead::verbs {
namespace {

constexpr Clock::duration kLeastPause = std::chrono::milliseconds(10), kMostPause = std::chrono::seconds(1);
// Address resolution drops requests when a whole job starts at once, so one fault proves nothing.
constexpr int kLeastFaults = 3;
constexpr Seconds kPatience{2};

}  // namespace

Connection::Connection(Rail& rail, Station& station, std::int32_t peer, const Address& address)
    : rail_(rail), station_(station), peer_(peer), address_(address), reads_(station) {
  call();
}

void Connection::call() {
  try {
    link_ = std::make_unique<Outbound>(station_, peer_, address_, reads_);
  } catch (const Error& error) {
    call_later(true, error.what());
  }
}

void Connection::call_later(bool after_fault, const std::string& why) {
  state_ = State::kCalling;
  faults_ = after_fault ? faults_ + 1 : 0;
  if (faults_ == 1) first_fault_ = Clock::now();
  if (faults_ >= kLeastFaults && since(first_fault_) > kPatience) return fail(State::kFailing, why);
  pause_ = std::clamp(2 * pause_, kLeastPause, kMostPause);
  next_call_ = Clock::now() + pause_;
}

void Connection::fail(State state, const std::string& why) {
  state_ = state;
  failure_ = concat(why, " (", station_.path.doorway().ip.text(), " to ", address_.ip.text(), ")");
  reads_.fail_all(failure_);
  station_.needs_tending = true;
}

void* Connection::refuse() {
  if (state_ == State::kDeserted) {
    state_ = State::kFailing;
    station_.needs_tending = true;
  }
  return nullptr;
}

void Connection::read(const std::optional<Key>& key, std::size_t offset, void* into, std::size_t bytes,
                      fairlead_memory_kind kind, void* token) {
  if (!key || key->rail != address_.rail || !key->covers(offset, bytes)) {
    station_.ended_reads.push_back({token, "the key does not cover those bytes on the peer's rail"});
  } else if (state_ == State::kCalling || state_ == State::kOpen) {
    reads_.add({key->address + offset, static_cast<std::uint32_t>(key->remote_key), static_cast<std::byte*>(into),
                bytes, kind, token});
    if (state_ == State::kOpen) link_->post_reads();
  } else {
    refuse();
    station_.ended_reads.push_back({token, failure_});
  }
}

void Connection::tend() {
  if (link_) link_->tend();
  if (link_ && link_->has_ended()) {
    if (!link_->is_held_up()) retire_link();
  } else if (state_ == State::kCalling && !link_) {
    if (Clock::now() >= next_call_) call();
  } else if (state_ == State::kCalling && link_->was_open() && !link_->is_held_up()) {
    state_ = State::kOpen;
    faults_ = 0;
    link_->post_reads();
  }
  if (state_ == State::kFailing) {
    state_ = State::kFailed;
    station_.events.failed(station_.events.context, peer_, failure_.c_str());
  }
}

void Connection::retire_link() {
  const std::string why = link_->why_ended();
  const Outbound::Ending ending = link_->ending();
  const bool may_have_lost = link_->has_sent() || reads_.under_way() != 0;
  link_.reset();
  if (ending == Outbound::Ending::kGoodbye) return fail(State::kDeserted, why);
  if (may_have_lost) return fail(State::kFailing, why);
  call_later(ending == Outbound::Ending::kFault, why);
}

// A link that is held up was never open, so it has no reads.
std::unique_ptr<Outbound> Connection::hang_up() {
  if (link_ && link_->is_held_up()) {
    link_->abandon();
  } else {
    link_.reset();
  }
  reads_.fail_all("the connection was ended");
  return std::move(link_);
}

}  // namespace fairlead::verbs
