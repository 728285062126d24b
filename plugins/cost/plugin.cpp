#include "select/lower_envelope.h"
#include "select/selector.h"

namespace fairlead {
namespace {

class CostSelector final : public Selector {
 public:
  std::vector<Range> plan(const Situation& situation, std::span<const Candidate> candidates) const override {
    return lower_envelope(candidates, situation.buffered_bytes);
  }
};

std::unique_ptr<Selector> create(const Settings& /*settings*/, const std::vector<std::string>& /*transports*/,
                                 fairlead_reason* /*why*/) {
  return std::make_unique<CostSelector>();
}

constexpr SelectorTable kTable{sizeof kTable, FAIRLEAD_VERSION, create};
constexpr fairlead_plugin kPlugin{sizeof kPlugin, FAIRLEAD_PLUGIN_SELECTOR, "cost",
                                  "takes the cheapest route for each size of message", &kTable};

}  // namespace
}  // namespace fairlead

const fairlead_plugin* fairlead_plugin_entry() { return &fairlead::kPlugin; }
