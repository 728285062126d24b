#include "select/profile.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>

#include "base/error.h"
#include "base/settings_file.h"
#include "fairlead/transport.h"
#include "input.h"
#include "select/lower_envelope.h"
#include "select/pricing.h"
#include "select/stripes.h"

using namespace fairlead;
using fuzz::require;

namespace {

/// No fuzzer would guess the checksum.
std::string with_checksum(const std::string& text) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const Line& line : meaningful_lines(text)) {
    for (const char c : line.text + '\n') hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  }
  return concat(text, "\nchecksum = ", hash, "\n");
}

std::optional<Profile> read(const std::string& text) {
  static const int file = memfd_create("profile", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, text.data(), text.size(), 0) == std::ssize(text), "no file");
  try {
    return read_profile(concat("/proc/self/fd/", file));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<Offer> offers_for(fairlead_memory_kind memory) {
  std::vector<Offer> offers;
  for (const char* transport : {"a", "b", "c"}) {
    Offer& offer = offers.emplace_back();
    offer.rail = static_cast<std::uint8_t>(offers.size());
    offer.transport = transport;
    offer.max_fragment = FAIRLEAD_MIN_FRAGMENT;
    offer.read = offer.wire = cost_line(1e-6, 1e9);
    offer.uses_pipe = offer.transport == "c";
    if (!offer.uses_pipe) offer.stripe_wire = transport;
    if (memory == FAIRLEAD_MEMORY_GPU) offer.staging.emplace().add(offer.wire);
    if (memory == FAIRLEAD_MEMORY_CXL) offer.surcharge = offer.wire;
  }
  return offers;
}

void plan(const Situation& situation, std::span<const Measurement> measured) {
  const std::vector<Offer> offers = offers_for(situation.memory);
  std::vector<Candidate> open = price_routes(offers, situation, measured);
  if (auto stripe = price_stripe(offers, open)) open.push_back(std::move(*stripe));
  for (const Candidate& one : open) require(std::isfinite(one.cost.at(1 << 30).count()), "a cost is no number");
  require(is_sound(lower_envelope(open, situation.buffered_bytes), open), "some size has no route");
}

}  // namespace

/// A profile is refused with an Error, or else gives every size a route.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const bool knows_checksum = read(with_checksum("format = 1")).has_value();
  require(knows_checksum, "this target's checksum is out of date");
  const std::string text(reinterpret_cast<const char*>(data), size);
  read(text);
  const std::optional<Profile> profile = read(with_checksum(text));
  if (!profile) return 0;
  const auto memory = static_cast<fairlead_memory_kind>(size % 3);
  for (const bool on_node : {false, true}) {
    plan(situation_of(on_node, memory, true), profile->measured[on_node]);
    contradicts(profile->measured[on_node], profile->measured[!on_node]);
  }
  return 0;
}
