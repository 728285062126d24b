#include "engine/phrases.h"

#include <bit>

#include "base/text.h"
#include "engine/stamp.h"

namespace fairlead {

std::string describe_envelope(const EngineConfig& config, const Envelope& envelope) {
  if (is_stamp(envelope)) return "with a message's checksum";
  const std::string place = config.identify(envelope).communicator;
  switch (channel_of(envelope.context)) {
    case Channel::kPointToPoint:
      return envelope.tag == kAny ? concat("with any tag on ", place)
                                  : concat("with tag ", envelope.tag, " on ", place);
    case Channel::kCollective:
      return concat("in collective call ", envelope.tag + 1L, " on ", place);
    default:
      return concat("in Fairlead's own part of a call on ", place);
  }
}

std::string describe_route(const Rails& rails, const Route& route) {
  std::string text;
  for (std::uint32_t left = route.rails(); left != 0; left &= left - 1) {
    text += concat(text.empty() ? "" : " and ", rails[std::countr_zero(left)].describe());
  }
  return concat(text, ", ", name_of(route.protocol));
}

}  // namespace fairlead
