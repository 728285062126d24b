// What a verbs rail takes from its peers: addresses, the private data of calls and answers, and keys.

#include <cstdlib>

#include "verbs/wire.h"

using namespace fairlead;
using namespace fairlead::verbs;

namespace {

constexpr std::uint64_t kRail = 7;

void require(bool condition) {
  if (!condition) std::abort();
}

/// Slots are found by masking, and the queues have room for only so many credits and reads.
void check(const Terms& terms) {
  require(terms.window >= kLeastWindow && terms.window <= kMostWindow && (terms.window & (terms.window - 1)) == 0);
  require(terms.window % batch_of(terms.window) == 0 && terms.window / batch_of(terms.window) <= kMostBatches);
  require(terms.read_depth >= 1 && terms.read_depth <= kMostReadDepth);
}

void check(const Call& call) {
  fairlead_job job{};
  job.key = 0x5EED;
  job.rank = 1;
  job.ranks = 4;
  if (!call.is_for(job, kRail)) return;
  require(call.job_key == job.key && (call.from_rank == 0 || call.from_rank == 2 || call.from_rank == 3));
  check(call.terms);
}

void check(const Address& address) {
  for (const IpAddress& mine : {IpAddress{4, 20, {10, 1, 16, 1}}, IpAddress{6, 64, {0xFD}}}) {
    if (!in_subnet(mine, address.ip)) continue;
    require(address.ip.with_port(address.port).ss_family == mine.family());
    require(address.ip.text().starts_with(mine.version == 4 ? "10.1." : "fd00:"));
  }
}

void check(const Key& key) {
  const std::uint64_t offset = key.address, count = key.remote_key;  // Any two numbers.
  std::uint64_t end = 0;
  require(key.covers(offset, count) == (!__builtin_add_overflow(offset, count, &end) && end <= key.bytes));
}

}  // namespace

/// Whatever is accepted is safe to act on.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::span bytes = std::as_bytes(std::span(data, size));
  if (const auto call = parse<Call>(bytes)) check(*call);
  if (const auto answer = parse<Answer>(bytes); answer && answer->accepts(kRail, {kMostWindow, kMostReadDepth})) {
    check(answer->terms);
  }
  if (const auto address = parse_exactly<Address>(data, size)) check(*address);
  if (const auto key = parse_exactly<Key>(data, size)) check(*key);
  return 0;
}
