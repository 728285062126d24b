#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/settings.h"
#include "base/words.h"
#include "rule.h"
#include "select/lower_envelope.h"
#include "transport/reason.h"

namespace fairlead::rules {
namespace {

constexpr std::size_t kMostRules = 256;

class RuleSelector final : public Selector {
 public:
  explicit RuleSelector(std::vector<Rule> rules) : rules_(std::move(rules)) {}

  bool is_binding() const override { return true; }

  std::vector<Range> plan(const Situation& situation, std::span<const Candidate> candidates) const override {
    Preference forced;
    forced.wants = [&](const Candidate& candidate, std::size_t bytes) {
      const auto rule =
          std::ranges::find_if(rules_, [&](const Rule& r) { return r.condition.holds(situation, bytes); });
      return rule != rules_.end() && rule->target.admits(candidate);
    };
    for (const Rule& rule : rules_) {
      if (rule.condition.least_bytes > 0) forced.edges.push_back(rule.condition.least_bytes - 1);
      forced.edges.push_back(rule.condition.most_bytes);
    }
    return lower_envelope(candidates, situation.buffered_bytes, forced);
  }

 private:
  std::vector<Rule> rules_;
};

std::vector<Rule> parse_rules(const std::vector<RuleText>& texts, const std::vector<std::string>& transports) {
  if (texts.size() > kMostRules) {
    throw Error("FAIRLEAD_RULES (", texts.front().origin, ") has ", texts.size(), " rules; the limit is ", kMostRules);
  }
  std::vector<Rule> rules;
  for (const RuleText& rule : texts) {
    try {
      rules.push_back(parse_rule(rule.text, transports));
    } catch (const Error& error) {
      throw Error("FAIRLEAD_RULES: the rule ", in_quotes(rule.text), " (", rule.origin, "): ", error.what());
    }
  }
  return rules;
}

std::unique_ptr<Selector> create(const Settings& settings, const std::vector<std::string>& transports,
                                 fairlead_reason* why) {
  try {
    return std::make_unique<RuleSelector>(parse_rules(settings.rules, transports));
  } catch (const std::exception& error) {
    give_reason(why, error.what());
    return nullptr;
  }
}

constexpr SelectorTable kTable{sizeof kTable, FAIRLEAD_VERSION, create};
constexpr fairlead_plugin kPlugin{sizeof kPlugin, FAIRLEAD_PLUGIN_SELECTOR, "rules",
                                  "forces the routes that FAIRLEAD_RULES names; costs decide the rest", &kTable};

}  // namespace
}  // namespace fairlead::rules

const fairlead_plugin* fairlead_plugin_entry() { return &fairlead::rules::kPlugin; }
