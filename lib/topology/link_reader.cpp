#include "topology/link_reader.h"

#include <algorithm>
#include <optional>

#include "base/units.h"
#include "base/words.h"
#include "topology/catalogue.h"

namespace fairlead::topology {
namespace {

constexpr Seconds kLongestLatency{10};
constexpr std::string_view kJoiners = " \t-_";

/// "PCI-e" and "pcie" are one word.
std::string letters_of(std::string_view text) { return lower_case(join(split(text, kJoiners), "")); }

/// `text` without its first `count` letters.
std::string_view after_letters(std::string_view text, std::size_t count) {
  for (; !text.empty(); text.remove_prefix(1)) {
    if (kJoiners.find(text.front()) == std::string_view::npos && count-- == 0) break;
  }
  return text;
}

/// Takes "x16" off the end of `text`; 0 if it is not there.
unsigned take_width(std::string_view& text, std::size_t line) {
  const std::size_t sign = text.find_last_of("xX");
  if (sign == std::string_view::npos) return 0;
  const std::string_view digits = trim(text.substr(sign + 1));
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) return 0;
  text = trim(text.substr(0, sign));
  return Value{Value::Shape::scalar, line, "width", std::string(digits)}.count(kWidestLink);
}

/// Takes "about" or "~" off the start of a figure.
bool take_about(std::string_view& text) {
  for (const std::string_view word : {"about", "~"}) {
    if (!lower_case(text).starts_with(word)) continue;
    text.remove_prefix(word.size());
    return true;
  }
  return false;
}

Seconds latency_of(const Value& value) {
  std::string_view text = trim(value.text());
  take_about(text);
  const std::optional<Seconds> time = parse_seconds(text);
  const bool has_unit = text.find_first_of("sS") != std::string_view::npos;
  if (!time || !has_unit || *time > kLongestLatency) {
    throw Mistake(value.line, "the latency ", in_quotes(text),
                  R"( is not a time up to 10 s, such as "2.4 us" or "200 ns")");
  }
  return *time;
}

}  // namespace

LinkReader::LinkReader(std::vector<std::string>& notes)
    : notes_(notes),
      spellings_{{"ib", "infiniband"}, {"nvlinkc2c", "c2c"}, {"pciexpress", "pcie"}, {"rocev2", "roce"}} {
  for (const std::string& kind : catalogue_kinds()) spellings_[kind] = kind;
}

void LinkReader::define(const Value& kind) {
  kind.allow_only({"bandwidth", "latency", "like"});
  const std::string name = letters_of(kind.key);
  if (name.empty() || spellings_.contains(name) || own_.contains(name)) {
    throw Mistake(kind.line, "there is already a kind of link called ", in_quotes(kind.key));
  }
  LinkType type{kind.key, "", 1, {}};
  if (const Value* like = kind.find("like")) {
    const auto known = spellings_.find(letters_of(like->text()));
    if (known == spellings_.end()) {
      throw Mistake(like->line, "a link cannot be like ", in_quotes(like->text()), suggestion("", catalogue_kinds()));
    }
    type = {known->second, kind.key, 1, {}};
  }
  kind.at("bandwidth");
  kind.at("latency");
  read_figures(kind, type);
  own_[name] = type;
}

LinkType LinkReader::read(const Value& link) const {
  LinkType type = named(link.at("type"));
  read_figures(link, type);
  const Value* count = link.find("count");
  return count == nullptr ? type : type.times(count->count(kWidestLink / type.width));
}

LinkType LinkReader::named(const Value& type) const {
  std::string_view text = trim(type.text());
  if (const auto own = own_.find(letters_of(text)); own != own_.end()) return own->second;
  const unsigned width = take_width(text, type.line);
  const std::string letters = letters_of(text);
  if (const auto own = own_.find(letters); own != own_.end()) return own->second.times(width);
  // Backwards, a name comes before any that it starts with.
  const auto starts_text = [&letters](const auto& spelling) { return letters.starts_with(spelling.first); };
  if (const auto known = std::find_if(spellings_.rbegin(), spellings_.rend(), starts_text);
      known != spellings_.rend()) {
    const std::string_view generation = after_letters(text, known->first.size());
    note_doubt(type, generation);
    try {
      return catalogue_link(known->second, generation, width);
    } catch (const Error& error) {
      throw Mistake(type.line, error.what());
    }
  }
  std::vector<std::string> kinds = catalogue_kinds();
  for (const auto& [name, unused] : own_) kinds.push_back(name);
  throw Mistake(type.line, in_quotes(text), " does not start with a kind of link", suggestion(letters, kinds));
}

void LinkReader::read_figures(const Value& table, LinkType& type) const {
  if (const Value* latency = table.find("latency")) type.cost.fixed = latency_of(*latency);
  const Value* bandwidth = table.find("bandwidth");
  if (bandwidth == nullptr) return;
  std::string_view text = trim(bandwidth->text());
  type.estimate = take_about(text);
  const std::optional<Rate> rate = parse_rate(text);
  if (!rate) throw Mistake(bandwidth->line, "the bandwidth ", in_quotes(text), " is not ", kRateForms);
  note_doubt(*bandwidth, text);
  type.cost.per_byte = Seconds(1 / rate->bytes_per_second);
}

void LinkReader::note_doubt(const Value& value, std::string_view rate) const {
  if (!parse_rate(rate).value_or(Rate{}).doubtful) return;
  const bool in_bytes = rate.find('B') != std::string_view::npos;
  notes_.push_back(concat("line ", value.line, ": ", in_quotes(rate), " is taken as ",
                          in_bytes ? "bytes; for bits, write Gb/s" : "bits; for bytes, write GB/s"));
}

}  // namespace fairlead::topology
