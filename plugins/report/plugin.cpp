#include "base/error.h"
#include "base/settings.h"
#include "document.h"
#include "output.h"

namespace fairlead::report {
namespace {

std::string summarize_or_warn(const RankRecord& record) {
  try {
    return summarize(record);
  } catch (const std::exception& error) {
    warn(concat("the report will lack rank ", record.rank, ": ", error.what()));
    return {};
  }
}

void publish(const std::string& path, const Settings& settings, const JobRecord& job,
             const std::vector<std::string>& summaries) {
  try {
    write_whole(path, compose(settings, job, summaries));
  } catch (const std::exception& error) {
    warn(concat("cannot write the report ", path, ": ", error.what()));
  }
}

constexpr ObserverTable kTable{sizeof kTable, FAIRLEAD_VERSION, summarize_or_warn, publish};
constexpr fairlead_plugin kPlugin{sizeof kPlugin, FAIRLEAD_PLUGIN_OBSERVER, "report",
                                  "writes the JSON report that FAIRLEAD_REPORT asks for", &kTable};

}  // namespace
}  // namespace fairlead::report

const fairlead_plugin* fairlead_plugin_entry() { return &fairlead::report::kPlugin; }
