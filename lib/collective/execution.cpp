#include "collective/execution.h"

#include <utility>

namespace fairlead::collective {

void Execution::start(Engine& engine, Pool<Execution>& home, Run& run, Schedule schedule, Envelope envelope,
                      Buffer output) {
  engine_ = &engine;
  home_ = &home;
  run_ = &(run = {});
  schedule_ = std::move(schedule);
  envelope_ = envelope;
  output_ = output;
  layout_ = output.layout;
  next_ = 0;
  sends_.resize(schedule_.most_sends);
  receives_.resize(schedule_.most_receives);
  advance();
}

void Execution::resume(Operation& /*finished*/) {
  if (--pending_ == 0) advance();
}

void Execution::advance() {
  const auto await = [this](Operation& operation) {
    if (operation.done) return;
    operation.continuation = this;
    ++pending_;
  };
  for (;;) {
    for (; receiving_ != 0; --receiving_) run_->truncated |= receives_[receiving_ - 1].truncated();
    if (next_ == schedule_.steps.size()) break;
    pending_ = 1;  // Starting a send may make progress, which must not end the round.
    std::size_t sending = 0;
    for (bool waits = false; !waits;) {
      const Step& step = schedule_.steps[next_++];
      waits = step.waits;
      if (step.action == Action::kSend) {
        Send& send = sends_[sending++];
        send.envelope = envelope_;
        send.buffer = output_.part(step.from.offset, step.from.bytes);
        engine_->start(send, step.peer);
        await(send);
      } else {
        Receive& receive = receives_[receiving_++];
        receive.envelope = {envelope_.context, step.peer, envelope_.tag};
        receive.buffer = output_.part(step.to.offset, step.to.bytes);
        engine_->start(receive);
        await(receive);
      }
    }
    if (--pending_ != 0) return;
  }
  layout_.reset();
  run_->done = true;
  home_->give_back(*this);
}

}  // namespace fairlead::collective
