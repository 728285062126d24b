#include "plain_xml.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/words.h"

namespace fairlead::hwloc {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kNameEnds = " \t\r\n=/><\"'";
constexpr std::string_view kKnownEscapes[] = {"&#9;", "&#10;", "&#13;", "&quot;", "&lt;", "&gt;", "&amp;"};

/// hwloc would drop the rest of a tag after an escape that it does not know.
std::string escaped(std::string_view value) {
  std::string text;
  for (; !value.empty(); value.remove_prefix(1)) {
    const auto is_here = [&](std::string_view escape) { return value.starts_with(escape); };
    if (value.front() == '"') {
      text += "&quot;";
    } else if (value.front() == '>') {
      text += "&gt;";
    } else if (value.front() == '&' && std::ranges::none_of(kKnownEscapes, is_here)) {
      text += "&amp;";
    } else {
      text += value.front();
    }
  }
  return text;
}

class Rewriter {
 public:
  explicit Rewriter(std::string_view xml) : whole_(xml), rest_(xml) {}

  std::string rewrite() {
    if (whole_.find('\0') != std::string_view::npos) throw Error("it is not text; save it as UTF-8");
    take("\uFEFF");
    for (skip_spaces(); !rest_.empty(); skip_spaces()) read_item();
    if (!open_.empty()) refuse("it is cut short, inside <", open_.back(), ">");
    if (plain_.empty()) throw Error("it is empty");
    return std::move(plain_);
  }

 private:
  template <typename... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    const std::string_view done = whole_.substr(0, whole_.size() - rest_.size());
    throw Error("line ", std::ranges::count(done, '\n') + 1, ": ", parts...);
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  std::string_view take_up_to(std::size_t end) {
    if (end == std::string_view::npos) refuse("it is cut short");
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(end);
    return taken;
  }

  void expect(std::string_view text) {
    skip_spaces();
    if (!take(text)) refuse(rest_.empty() ? "it is cut short" : "it is not valid XML", ": ", text, " is missing");
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpaces), rest_.size())); }

  void skip_past(std::string_view end) {
    take_up_to(rest_.find(end));
    take(end);
  }

  std::string_view take_name() {
    const std::string_view name = take_up_to(rest_.find_first_of(kNameEnds));
    if (name.empty()) refuse("it is not valid XML: a name is missing");
    return name;
  }

  void read_item() {
    if (take("<!--")) return skip_past("-->");
    if (take("<?") || take("<!")) return skip_past(">");
    if (take("</")) return read_end_tag();
    if (take("<")) return read_start_tag();
    if (open_.empty()) refuse("it is not XML: there is text outside <topology>");
    // hwloc checks the length of what a tag holds, spaces included.
    const std::size_t start = whole_.find_last_not_of(kSpaces, whole_.size() - rest_.size() - 1) + 1;
    take_up_to(rest_.find('<'));
    plain_ += whole_.substr(start, whole_.size() - rest_.size() - start);
  }

  void read_start_tag() {
    const std::string_view name = take_name();
    if (open_.empty() && !plain_.empty()) refuse("there is more after </topology>");
    if (open_.empty() && name != "topology") refuse("it is not hwloc's XML: it starts with ", in_quotes(name));
    if (open_.size() == kDeepestXml) refuse("tags nest deeper than the limit of ", kDeepestXml);
    plain_ += concat("<", name);
    for (skip_spaces(); !rest_.starts_with('>') && !rest_.starts_with('/'); skip_spaces()) read_attribute();
    const bool is_empty = take("/");
    expect(">");
    plain_ += is_empty ? "/>" : ">";
    if (!is_empty) open_.push_back(name);
  }

  void read_attribute() {
    const std::string_view name = take_name();
    expect("=");
    skip_spaces();
    const std::string_view quote = rest_.starts_with('\'') ? "'" : "\"";
    expect(quote);
    plain_ += concat(" ", name, "=\"", escaped(take_up_to(rest_.find(quote))), "\"");
    take(quote);
  }

  void read_end_tag() {
    const std::string_view name = take_name();
    if (open_.empty() || name != open_.back())
      refuse("it is not valid XML: ", in_quotes(name), " ends but is not open");
    expect(">");
    open_.pop_back();
    plain_ += concat("</", name, ">");
  }

  std::string_view whole_;
  std::string_view rest_;
  std::vector<std::string_view> open_;
  std::string plain_;
};

}  // namespace

std::string plain_xml(std::string_view xml) { return Rewriter(xml).rewrite(); }

}  // namespace fairlead::hwloc
