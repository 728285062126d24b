#include "base/error.h"
#include "events.h"

namespace fairlead::trace {
namespace {

std::string pack_or_warn(const RankRecord& record) {
  try {
    return pack(record);
  } catch (const std::exception& error) {
    warn(concat("the trace will lack rank ", record.rank, ": ", error.what()));
    return {};
  }
}

void publish(const std::string& path, const Settings&, const JobRecord& job,
             const std::vector<std::string>& timelines) {
  try {
    report::write_whole(path, [&](const report::TextSink& write) { write_events(job, timelines, write); });
  } catch (const std::exception& error) {
    warn(concat("cannot write the trace ", path, ": ", error.what()));
  }
}

constexpr ObserverTable kTable{sizeof kTable, FAIRLEAD_VERSION, pack_or_warn, publish};
constexpr fairlead_plugin kPlugin{sizeof kPlugin, FAIRLEAD_PLUGIN_OBSERVER, "trace",
                                  "writes the timeline that FAIRLEAD_TRACE asks for", &kTable};

}  // namespace
}  // namespace fairlead::trace

const fairlead_plugin* fairlead_plugin_entry() { return &fairlead::trace::kPlugin; }
