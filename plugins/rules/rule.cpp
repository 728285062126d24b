#include "rule.h"

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "base/words.h"

namespace fairlead::rules {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kSigns = "<>=!";

Words keywords() {
  return {"any", "size", "on-node", "off-node", "host", "gpu", "cxl-memory", "contiguous", "noncontiguous"};
}

Words protocols() { return {kProtocolNames.begin(), kProtocolNames.end()}; }

bool is_sign(char c) { return kSigns.find(c) != std::string_view::npos; }

/// A comparison's sign is a word of its own, however it is spaced. A comma within a number stays, to be refused.
Words words_of(std::string_view text) {
  const auto is_digit = [&](std::size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; };
  std::string spaced;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at > 0 && is_sign(text[at]) != is_sign(text[at - 1])) spaced += ' ';
    spaced += text[at] == ',' && !is_digit(at + 1) ? ' ' : text[at];
  }
  Words words = split(spaced, " \t");
  std::erase(words, "and");
  return words;
}

template <typename Value>
void require(std::optional<Value>& slot, Value value, std::string_view word) {
  if (slot && *slot != value) throw Error(in_quotes(word), " contradicts an earlier condition");
  slot = value;
}

void add_keyword(Condition& condition, const std::string& word) {
  const auto plain = [](std::string_view text) { return join(split(text, "-_"), ""); };
  const std::string key = plain(word);
  if (key == "any") return;
  if (key == "onnode" || key == "offnode") return require(condition.on_node, key == "onnode", word);
  if (key == "contiguous") return require(condition.contiguous, true, word);
  if (key == "noncontiguous" || key == "strided") return require(condition.contiguous, false, word);
  const std::string kind = key.ends_with("memory") ? key.substr(0, key.size() - 6) : key;
  if (kind == "host") return require(condition.memory, FAIRLEAD_MEMORY_HOST, word);
  if (kind == "gpu") return require(condition.memory, FAIRLEAD_MEMORY_GPU, word);
  if (kind == "cxl") return require(condition.memory, FAIRLEAD_MEMORY_CXL, word);
  throw Error("there is no condition ", in_quotes(word), "; did you mean ", nearest(word, keywords()),
              "? Conditions: ", join(keywords(), ", "));
}

void add_comparison(Condition& condition, std::string_view sign, std::size_t bytes) {
  const bool exact = sign == "=" || sign == "==";
  const bool upper = exact || sign == "<" || sign == "<=";
  const bool lower = exact || sign == ">" || sign == ">=";
  if (!upper && !lower) throw Error("size is compared by <, <=, =, >= or >, not by ", in_quotes(sign));
  if (upper) condition.most_bytes = std::min(condition.most_bytes, bytes - (sign == "<"));
  if (lower) condition.least_bytes = std::max(condition.least_bytes, bytes + (sign == ">"));
  if ((sign == "<" && bytes == 0) || condition.least_bytes > condition.most_bytes) throw Error("no size can match it");
}

/// Reads the comparison that follows the word "size", and returns the place of the word after it.
std::size_t add_size(Condition& condition, const Words& words, std::size_t at) {
  std::string sign;
  for (; at < words.size() && is_sign(words[at].front()); ++at) sign += words[at];
  if (sign.empty() || at == words.size()) throw Error("size needs a comparison, as in size>=64KiB");
  std::string size = words[at++];
  if (at < words.size() && parse_bytes(size + words[at])) size += words[at++];
  const std::optional<std::size_t> bytes = parse_bytes(size);
  if (!bytes) throw Error(in_quotes(size), " is not ", kSizeForms);
  add_comparison(condition, sign, *bytes);
  return at;
}

Condition parse_condition(std::string_view text) {
  const Words words = words_of(text);
  if (words.empty()) throw Error("it has no condition before ->; write `any` for every message");
  Condition condition;
  for (std::size_t at = 0; at < words.size();) {
    const std::string& word = words[at++];
    if (word == "size") {
      at = add_size(condition, words, at);
    } else if ((word == "on" || word == "off" || word == "non") && at < words.size()) {
      add_keyword(condition, concat(word, "-", words[at++]));
    } else {
      add_keyword(condition, word);
    }
  }
  return condition;
}

std::optional<Protocol> protocol_named(std::string_view name) {
  const auto* found = std::ranges::find(kProtocolNames, name);
  if (found == kProtocolNames.end()) return std::nullopt;
  return static_cast<Protocol>(found - kProtocolNames.begin());
}

Target parse_target(std::string_view text, const Words& transports) {
  if (text.empty()) throw Error("it has no route after ->");
  Target target{.transport = {}, .device = {}, .protocol = protocol_named(text)};
  if (target.protocol) return target;
  if (const std::size_t slash = text.rfind('/'); slash != std::string_view::npos) {
    const std::string_view last = text.substr(slash + 1);
    target.protocol = protocol_named(last);
    const bool device_is_path = text.find(":/") != std::string_view::npos;
    if (target.protocol) {
      text = text.substr(0, slash);
    } else if (!device_is_path) {
      throw Error("there is no protocol ", in_quotes(last), ". Protocols: ", join(protocols(), ", "));
    }
  }
  const std::size_t colon = text.find(':');
  target.transport = text.substr(0, colon);
  if (colon != std::string_view::npos) {
    target.device = text.substr(colon + 1);
    if (target.device.empty()) throw Error("it has no device after the colon");
  }
  if (std::ranges::count(transports, target.transport) == 0) {
    throw Error(in_quotes(target.transport), " is neither a transport that this job can use (", join(transports, ", "),
                ") nor a protocol (", join(protocols(), ", "), ")");
  }
  return target;
}

}  // namespace

bool Condition::holds(const Situation& situation, std::size_t bytes) const {
  return bytes >= least_bytes && bytes <= most_bytes && on_node.value_or(situation.on_node) == situation.on_node &&
         contiguous.value_or(situation.contiguous) == situation.contiguous &&
         memory.value_or(situation.memory) == situation.memory;
}

bool Target::admits(const Candidate& candidate) const {
  return (transport.empty() || transport == candidate.transport) &&
         (device.empty() || device == squeeze(candidate.device)) &&
         protocol.value_or(candidate.route.protocol) == candidate.route.protocol;
}

Rule parse_rule(std::string_view text, const Words& transports) {
  const std::string rule = lower_case(text);
  const std::size_t arrow = rule.find("->");
  if (arrow == std::string::npos) throw Error("it is not of the form CONDITION -> ROUTE, as in `size>=64KiB -> read`");
  if (rule.rfind("->") != arrow) throw Error("it has more than one ->; separate rules with ; or a new line");
  return {parse_condition(rule.substr(0, arrow)), parse_target(squeeze(rule.substr(arrow + 2)), transports)};
}

}  // namespace fairlead::rules
