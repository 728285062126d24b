#include <cstdint>
#include <cstdlib>
#include <string>

#include "base/units.h"

using namespace fairlead;

/// Whatever is accepted is in range, and spaces around it change nothing.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const std::string spaced = " " + std::string(text) + "\t";
  const auto bytes = parse_bytes(text);
  if (bytes != parse_bytes(spaced) || bytes.value_or(0) > std::size_t{1} << 50) std::abort();
  const auto time = parse_seconds(text);
  if (time != parse_seconds(spaced) || (time && !(time->count() >= 0 && time->count() <= 1e9))) std::abort();
  const double rate = parse_rate(text).value_or(Rate{1}).bytes_per_second;
  if (rate != parse_rate(spaced).value_or(Rate{1}).bytes_per_second || !(rate >= 1 && rate <= 1e15)) std::abort();
  return 0;
}
