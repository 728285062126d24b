#include "read_queue.h"

namespace fairlead::verbs {

std::optional<ReadQueue::Chunk> ReadQueue::next() {
  while (wholly_posted_ < reads_.size()) {
    Read& read = reads_[wholly_posted_];
    const Request& request = read.request;
    if (!read.landing) read.landing = station_.pin_for_landing(request.into, request.bytes, request.kind);
    if (!read.landing) {
      if (wholly_posted_ != 0) return std::nullopt;  // Those before it will unpin theirs.
      end_first(station_.explain_unpinned(request.kind));
      continue;
    }
    const Chunk chunk{request.from + read.posted, request.remote_key, request.into + read.posted,
                      std::min(kChunkBytes, request.bytes - read.posted), read.landing->region->lkey};
    read.posted += chunk.bytes;
    if (read.posted == request.bytes) ++wholly_posted_;
    ++under_way_;
    return chunk;
  }
  return std::nullopt;
}

void ReadQueue::landed() {
  --under_way_;
  Read& read = reads_.front();
  read.arrived += kChunkBytes;
  if (read.arrived < read.request.bytes) return;
  --wholly_posted_;
  end_first("");
}

void ReadQueue::fail_all(const std::string& why) {
  while (!reads_.empty()) end_first(why);
  wholly_posted_ = 0;
  under_way_ = 0;
}

void ReadQueue::end_first(std::string error) {
  station_.ended_reads.push_back({reads_.front().request.token, std::move(error)});
  reads_.pop_front();
}

}  // namespace fairlead::verbs
