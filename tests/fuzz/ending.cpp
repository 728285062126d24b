#include "ending.h"

#include <csetjmp>
#include <string>
#include <utility>

#include "base/error.h"
#include "input.h"

namespace fairlead {
namespace {

std::jmp_buf* landing = nullptr;

bool blames_the_input(std::string_view text) {
  constexpr std::array kCauses = {"a damaged fragment came from", "sent a malformed list of addresses",
                                  "is unreachable", "no path is left"};
  return std::ranges::any_of(kCauses, [&](const char* cause) { return text.find(cause) != std::string_view::npos; });
}

}  // namespace

void warn(std::string_view /*text*/) {}

// The engine's handlers let no exception through.
void fatal(std::string_view text) {
  fuzz::require(landing != nullptr && blames_the_input(text), std::string(text).c_str());
  std::longjmp(*landing, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
}

bool fuzz::survives(const std::function<void()>& work) {
  std::jmp_buf here;
  std::jmp_buf* const outer = std::exchange(landing, &here);
  if (setjmp(here) != 0) {  // NOLINT(modernize-avoid-setjmp-longjmp)
    landing = outer;
    return false;
  }
  work();
  landing = outer;
  return true;
}

}  // namespace fairlead
