#include "topology/wiring.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "base/words.h"

namespace fairlead::topology {
namespace {

/// Some copies of one member.
struct Step {
  const Member* member = nullptr;
  std::vector<unsigned> copies;
};

const Member* find_member(const Part& part, std::string_view typed) {
  const auto found = std::ranges::find(part.members, plain_name(typed), &Member::name);
  return found == part.members.end() ? nullptr : &*found;
}

unsigned index_in(const Member& member, std::string_view digits, std::size_t line) {
  unsigned index = member.count;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), index).ptr;
  if (index < member.count && end == digits.data() + digits.size()) return index;
  throw Mistake(line, member.name, " counts from 0 to ", member.count - 1, ", so there is no ", in_quotes(digits));
}

/// `ranges` is such as "0,2-3".
std::vector<unsigned> copies_in(const Member& member, std::string_view ranges, std::size_t line) {
  std::vector<unsigned> copies;
  for (const std::string& range : split(ranges, ",")) {
    const std::size_t dash = range.find('-');
    const unsigned first = index_in(member, trim(std::string_view(range).substr(0, dash)), line);
    const unsigned last = index_in(member, trim(std::string_view(range).substr(dash + 1)), line);
    if (last < first) throw Mistake(line, "the range ", in_quotes(range), " runs backwards");
    for (unsigned copy = first; copy <= last; ++copy) copies.push_back(copy);
    if (copies.size() > member.count) throw Mistake(line, in_quotes(ranges), " names a ", member.name, " twice");
  }
  if (copies.empty()) throw Mistake(line, "the brackets after ", member.name, " are empty");
  return copies;
}

Step read_step(std::string_view text, const Part& part, std::size_t line) {
  if (const Member* member = find_member(part, text)) {
    Step step{member, std::vector<unsigned>(member->count)};
    std::iota(step.copies.begin(), step.copies.end(), 0U);
    return step;
  }
  const bool in_brackets = text.ends_with(']') && text.find('[') != std::string_view::npos;
  const std::size_t name_end = in_brackets ? text.find('[') : text.find_last_not_of("0123456789") + 1;
  if (const Member* member = find_member(part, text.substr(0, name_end))) {
    const std::string_view rest = text.substr(name_end);
    return {member, copies_in(*member, in_brackets ? rest.substr(1, rest.size() - 2) : rest, line)};
  }
  std::vector<std::string> names;
  names.reserve(part.members.size());
  for (const Member& member : part.members) names.push_back(member.name);
  throw Mistake(line, part.name, " has no ", in_quotes(text), suggestion(text, names));
}

void check_even(std::size_t from, std::size_t to, std::size_t line) {
  if (std::max(from, to) % std::min(from, to) == 0) return;
  throw Mistake(line, from, " devices cannot be linked evenly to ", to, "; name some, as in \"gpu[0-3]\"");
}

Ends in_turn(const std::vector<Offset>& from, const std::vector<Offset>& to, std::size_t line) {
  check_even(from.size(), to.size(), line);
  Ends ends(std::max(from.size(), to.size()));
  for (std::size_t i = 0; i < ends.size(); ++i) ends[i] = {from[i % from.size()], to[i % to.size()]};
  return ends;
}

Ends in_pairs(const std::vector<Offset>& devices, std::size_t line) {
  if (devices.size() % 2 != 0) throw Mistake(line, devices.size(), " devices cannot be paired");
  Ends ends(devices.size() / 2);
  for (std::size_t i = 0; i < ends.size(); ++i) ends[i] = {devices[2 * i], devices[2 * i + 1]};
  return ends;
}

Ends in_ring(const std::vector<Offset>& devices) {
  Ends ends(devices.size() == 2 ? 1 : devices.size());
  for (std::size_t i = 0; i < ends.size(); ++i) ends[i] = {devices[i], devices[(i + 1) % devices.size()]};
  return ends;
}

}  // namespace

void check_links(std::size_t links, std::size_t line) {
  if (links > kMostLinks) throw Mistake(line, "this makes more links than the limit of ", kMostLinks);
}

std::vector<Offset> select(const Value& path, const Part& part) {
  std::vector<Offset> offsets{0};
  const Part* inside = &part;
  for (const std::string& text : split(path.text(), ".")) {
    if (inside == nullptr) throw Mistake(path.line, in_quotes(path.text()), " goes on past a device");
    const Step step = read_step(text, *inside, path.line);
    inside = step.member->part;
    const auto stride = static_cast<Offset>(inside == nullptr ? 1 : inside->devices);
    std::vector<Offset> within;
    for (const Offset offset : offsets) {
      for (const unsigned copy : step.copies) within.push_back(offset + step.member->first + copy * stride);
    }
    offsets = std::move(within);
  }
  if (inside == nullptr) return offsets;
  throw Mistake(path.line, in_quotes(path.text()), " is not a device; name one in ", inside->name, ", as in \"",
                inside == &part ? "" : path.text() + ".", inside->members.back().name, "\"");
}

Ends in_order(const std::vector<Offset>& from, const std::vector<Offset>& to, std::size_t line) {
  check_even(from.size(), to.size(), line);
  const std::size_t count = std::max(from.size(), to.size());
  Ends ends(count);
  for (std::size_t i = 0; i < count; ++i) ends[i] = {from[i * from.size() / count], to[i * to.size() / count]};
  return ends;
}

Ends each_with_each(const std::vector<Offset>& from, const std::vector<Offset>& to, std::size_t line) {
  const bool same = from == to;
  check_links(same ? from.size() * (from.size() - 1) / 2 : from.size() * to.size(), line);
  Ends ends;
  for (std::size_t i = 0; i < from.size(); ++i) {
    for (std::size_t j = same ? i + 1 : 0; j < to.size(); ++j) ends.emplace_back(from[i], to[j]);
  }
  return ends;
}

Ends wire(const Value& link, const Part& part) {
  const Value* given = link.find("pattern");
  const std::string pattern = given == nullptr ? "in_order" : plain_name(given->text());
  const std::vector<Offset> from = select(link.at("from"), part);
  const std::vector<Offset> to = select(link.at("to"), part);
  if (pattern == "all") return each_with_each(from, to, link.line);
  if (pattern == "in_order" || pattern == "in_turn") {
    if (from == to)
      throw Mistake(link.line, R"(to link devices among themselves, add pattern = "all", "pairs" or "ring")");
    return pattern == "in_order" ? in_order(from, to, link.line) : in_turn(from, to, link.line);
  }
  if (pattern == "pairs" || pattern == "ring") {
    if (from != to) throw Mistake(link.line, "for ", pattern, ", `from` and `to` must be the same");
    return pattern == "pairs" ? in_pairs(from, link.line) : in_ring(from);
  }
  throw Mistake(given == nullptr ? link.line : given->line, "unknown pattern ", in_quotes(pattern),
                suggestion(pattern, {"in_order", "in_turn", "all", "pairs", "ring"}));
}

}  // namespace fairlead::topology
