#include <algorithm>
#include <list>
#include <optional>

#include "reads.h"

namespace fairlead::ucx {
namespace {

/// UCX may still hold it when its read is given up. It is then an orphan, and goes when UCX is done with it.
struct Completion : uct_completion_t {
  Completion() : uct_completion_t{finish, 0, UCS_OK} {}

  static void finish(uct_completion_t* completion) {
    if (auto* self = static_cast<Completion*>(completion); self->is_orphan) delete self;
  }

  bool is_orphan = false;
};

/// One read, with all that it holds of the adapter.
class Transfer {
 public:
  Transfer(const Read& read, Port& port, Memory& memory)
      : rest_(read),
        port_(port),
        pin_(memory.pin(read.into, read.bytes, UCT_MD_MEM_ACCESS_LOCAL_READ | UCT_MD_MEM_ACCESS_LOCAL_WRITE)) {
    if (!pin_) {
      error_ = "its buffer cannot be pinned";
    } else if (const ucs_status_t status = uct_rkey_unpack(port.component(), &read.key.remote_key, &remote_key_);
               status != UCS_OK) {
      error_ = describe(status);
    }
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    if (error_.empty()) uct_rkey_release(port_.component(), &remote_key_);
    if (completion_->count != 0) completion_.release()->is_orphan = true;
  }

  void* token() const { return rest_.token; }

  /// Returns whether it has started a piece.
  bool post(Link& link) {
    if (outcome() || completion_->count != 0 || !link.is_ready()) return false;
    const uct_iov_t piece{rest_.into, std::min(rest_.bytes, port_.limits().cap.get.max_zcopy), pin_.get(), 0, 1};
    completion_->count = 1;
    const ucs_status_t status = uct_ep_get_zcopy(link.endpoint(), &piece, 1, rest_.key.address + rest_.offset,
                                                 remote_key_.rkey, completion_.get());
    if (status != UCS_INPROGRESS) completion_->count = 0;
    if (!link.took(status)) return false;
    rest_.offset += piece.length;
    rest_.into += piece.length;
    rest_.bytes -= piece.length;
    return true;
  }

  /// Its error once it has ended, which is empty if it succeeded.
  std::optional<std::string> outcome() const {
    if (completion_->count != 0) return std::nullopt;
    if (completion_->status != UCS_OK) return describe(completion_->status);
    if (!error_.empty() || rest_.bytes == 0) return error_;
    return std::nullopt;
  }

 private:
  Read rest_;
  Port& port_;
  Pin pin_;
  uct_rkey_bundle_t remote_key_{};
  std::unique_ptr<Completion> completion_ = std::make_unique<Completion>();
  std::string error_;  ///< Why it could not start.
};

class AdapterReads final : public Reads {
 public:
  AdapterReads(Link& link, Port& port, Memory& memory, std::vector<EndedRead>& ended)
      : link_(link), port_(port), memory_(memory), ended_(ended) {}

  void start(const Read& read) override { transfers_.emplace_back(read, port_, memory_).post(link_); }

  int advance() override {
    int steps = 0;
    transfers_.remove_if([&](Transfer& transfer) {
      steps += transfer.post(link_) ? 1 : 0;
      const std::optional<std::string> error = transfer.outcome();
      if (error) ended_.push_back({transfer.token(), *error});
      return error.has_value();
    });
    return steps;
  }

  bool has_work() const override { return !transfers_.empty(); }
  bool is_under_way() const override { return !transfers_.empty(); }

  void abandon(const std::string& why) override {
    for (const Transfer& transfer : transfers_) ended_.push_back({transfer.token(), why});
    transfers_.clear();
  }

 private:
  Link& link_;
  Port& port_;
  Memory& memory_;
  std::vector<EndedRead>& ended_;
  std::list<Transfer> transfers_;
};

}  // namespace

std::unique_ptr<Reads> adapter_reads(Link& link, Port& port, Memory& memory, std::vector<EndedRead>& ended) {
  return std::make_unique<AdapterReads>(link, port, memory, ended);
}

}  // namespace fairlead::ucx
