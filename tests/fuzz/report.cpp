#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "report/comparison.h"
#include "report/json.h"

using namespace fairlead;

namespace {

void require_harmless(const std::string& text) {
  const auto is_control = [](char byte) { return (byte >= 0 && byte < ' ' && byte != '\n') || byte == 0x7f; };
  if (std::ranges::any_of(text, is_control)) std::abort();
}

template <typename Subject>
void present(const Subject& subject) {
  const report::Page page = report::page_of(subject);
  require_harmless(report::plain_text_of(page));
  require_harmless(report::json_of(subject, page));
  const std::string html = report::html_of(page);
  if (html.find("<script") != std::string::npos || html.find("=\"nan") != std::string::npos) std::abort();
}

}  // namespace

/// A text is refused with an Error, or else can be shown in every form, with nothing of the job's taken for markup.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const report::Run run = report::parse_run({reinterpret_cast<const char*>(data), size}, "fuzzed");
    present(run);
    report::Run baseline = run;
    baseline.disabled = true;
    baseline.ranks.front().seconds *= 2;
    present(report::compare(baseline, run));
  } catch (const Error& error) {
    require_harmless(error.what());
  }
  return 0;
}
