#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "engine/completions.h"
#include "engine/config.h"
#include "engine/copier.h"
#include "engine/directory.h"
#include "engine/receiver.h"
#include "engine/sender.h"

namespace fairlead {

/// Checks each message from the sender's buffer to the receiver's, and ends the job if the two differ.
///
/// It stands above the protocols, so that it checks them as they always run. A twin of the caller's operation moves the
/// payload, and a second message brings the checksum.
class Verifier {
 public:
  Verifier(const EngineConfig& config, Rails& rails, Directory& directory, Sender& sender, Receiver& receiver,
           Copier& copier, Completions& completions)
      : config_(config),
        rails_(rails),
        directory_(directory),
        sender_(sender),
        receiver_(receiver),
        copier_(copier),
        completions_(completions) {}

  /// As the engine's. Fairlead's own messages pass unchecked.
  void start(Send& send, int peer, const Route* route);
  void start(Receive& receive, Arrival* claimed);
  void cancel(Send& send);
  void cancel(Receive& receive);

 private:
  struct Stamp {
    std::uint64_t checksum = 0;
    std::array<char, 56> route{};
  };

  struct Check final : Continuation {
    enum class Step : std::uint8_t { kPayload, kCopy, kStamp };

    Verifier* verifier = nullptr;
    Send* callers_send = nullptr;  ///< Or else:
    Receive* callers_receive = nullptr;
    Step step = Step::kPayload;
    Send send;
    Receive receive;
    Copy copy;
    std::vector<std::byte> on_host;  ///< The payload, if it is a GPU's or a consumer's.
    std::uint64_t checksum = 0;
    Stamp stamp;

    Operation& callers() const {
      return callers_send != nullptr ? static_cast<Operation&>(*callers_send) : *callers_receive;
    }
    Operation& twin() { return callers_send != nullptr ? static_cast<Operation&>(send) : receive; }
    void resume(Operation& /*finished*/) override { verifier->advance(*this); }
  };

  Check& begin(Operation& callers);
  void await(Check& check, Operation& operation, Check::Step step);
  void advance(Check& check);
  void take_payload(Check& check);
  void send_stamp(Check& check);
  void receive_stamp(Check& check);
  void compare(Check& check) const;
  void end(Check& check);

  const EngineConfig& config_;
  Rails& rails_;
  Directory& directory_;
  Sender& sender_;
  Receiver& receiver_;
  Copier& copier_;
  Completions& completions_;
  std::unordered_map<const Operation*, Check> checks_;  ///< By the caller's operation.
};

}  // namespace fairlead
