#include "topology/catalogue.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "base/units.h"
#include "base/words.h"

namespace fairlead::topology {
namespace {

using namespace link_kind;

/// Whether the bandwidth is borne out by a published run.
enum class Source { published, estimate };

struct Entry {
  std::string_view kind;
  std::string_view generation;
  unsigned width;
  double gigabytes_per_second;  ///< In one direction, at that width.
  double microseconds;
  Source source = Source::estimate;
  double wire_gigabits = 0;  ///< Another name for the generation.
};

constexpr Entry kEntries[] = {
    {kMemory, "", 1, 100, 0.1},
    {kSocket, "", 1, 40, 0.2},
    {kPcie, "1", 16, 3, 3},
    {kPcie, "2", 16, 6, 3},
    {kPcie, "3", 16, 12, 3, Source::published},
    {kPcie, "4", 16, 24, 3, Source::published},
    {kPcie, "5", 16, 48, 3},
    {kPcie, "6", 16, 96, 3},
    {kNvlink, "1", 4, 72, 2.4},
    {kNvlink, "2", 6, 120, 2.4},
    {kNvlink, "3", 12, 240, 2.4, Source::published},
    {kNvlink, "4", 18, 370, 2.4, Source::published},
    {kNvlink, "5", 18, 722, 2.4},
    {kC2c, "", 1, 450, 2.4},
    {kXgmi, "", 1, 40, 2.4},
    {kCxl, "1", 8, 32, 0.2},
    {kCxl, "2", 8, 32, 0.2},
    {kCxl, "3", 8, 64, 0.2},
    {kInfiniband, "QDR", 1, 4, 1.3, Source::estimate, 40},
    {kInfiniband, "FDR", 1, 6.8, 1.1, Source::estimate, 56},
    {kInfiniband, "EDR", 1, 12.5, 1.0, Source::estimate, 100},
    {kInfiniband, "HDR", 1, 25, 0.9, Source::published, 200},
    {kInfiniband, "NDR", 1, 48.5, 0.7, Source::estimate, 400},
    {kInfiniband, "XDR", 1, 97, 0.6, Source::estimate, 800},
    // These scale to any rate.
    {kRoce, "100G", 1, 12, 2, Source::estimate, 100},
    {kIwarp, "100G", 1, 12, 4, Source::estimate, 100},
    {kEthernet, "100G", 1, 12, 15, Source::estimate, 100},
};

LinkType link_of(const Entry& entry, unsigned width) {
  if (width == 0) width = entry.width;
  const double bytes_per_second = entry.gigabytes_per_second * 1e9 * width / entry.width;
  return {std::string(entry.kind), std::string(entry.generation), width,
          Cost{Seconds(entry.microseconds * 1e-6), Seconds(1 / bytes_per_second)}, entry.source == Source::estimate};
}

std::string rate_name(double gigabits) {
  const long long megabits = std::llround(gigabits * 1000);
  if (megabits < 1000 || megabits % 100 != 0) return concat(megabits, "M");
  return megabits % 1000 == 0 ? concat(megabits / 1000, "G") : concat(megabits / 1000, ".", megabits % 1000 / 100, "G");
}

/// The generation of that rate, or else the nearest one, scaled.
LinkType network_link(const std::vector<Entry>& entries, double gigabits, unsigned width) {
  const Entry& nearest =
      *std::ranges::min_element(entries, {}, [&](const Entry& one) { return std::abs(one.wire_gigabits - gigabits); });
  LinkType link = link_of(nearest, width);
  if (std::abs(nearest.wire_gigabits - gigabits) < 1e-6) return link;
  link.generation = rate_name(gigabits);
  link.cost.per_byte *= nearest.wire_gigabits / gigabits;
  link.estimate = true;
  return link;
}

/// "Gen 4", "v4" and "4.0" are "4".
std::string plain_generation(std::string_view typed) {
  std::string text = squeeze(typed);
  if (text.starts_with("gen")) text.erase(0, 3);
  if (text.starts_with("v")) text.erase(0, 1);
  if (text.size() == 3 && text[1] == '.' && (text[2] == '0' || text[2] == '1')) text.resize(1);
  return text;
}

[[noreturn]] void refuse_generation(const std::vector<Entry>& entries, std::string_view generation) {
  const std::string_view kind = entries.front().kind;
  if (entries.front().generation.empty()) throw Error(kind, " has no generations, so not ", in_quotes(generation));
  std::vector<std::string> choices;
  for (const Entry& entry : entries) {
    if (entries.size() > 1) choices.emplace_back(entry.generation);
  }
  if (is_network(kind)) choices.emplace_back(kRateForms);
  const std::string fault = generation.empty() ? " needs a generation" : " has no generation " + in_quotes(generation);
  throw Error(kind, fault, "; give ", choices.size() > 1 ? "one of " : "", join(choices, ", "));
}

}  // namespace

std::vector<std::string> catalogue_kinds() {
  std::vector<std::string> kinds;
  for (const Entry& entry : kEntries) {
    if (kinds.empty() || kinds.back() != entry.kind) kinds.emplace_back(entry.kind);
  }
  return kinds;
}

LinkType catalogue_link(std::string_view kind, std::string_view generation, unsigned width) {
  std::vector<Entry> entries;
  for (const Entry& entry : kEntries) {
    if (entry.kind == kind) entries.push_back(entry);
  }
  if (entries.empty()) throw Error(in_quotes(kind), " is no kind of link; there are ", join(catalogue_kinds(), ", "));
  if (width > kWidestLink) throw Error("the link's width is past the limit of ", kWidestLink);
  for (const Entry& entry : entries) {
    if (lower_case(entry.generation) == plain_generation(generation)) return link_of(entry, width);
  }
  const std::optional<Rate> rate = parse_rate(generation);
  if (!is_network(kind) || !rate) refuse_generation(entries, generation);
  return network_link(entries, rate->bytes_per_second * 8 / 1e9, width);
}

}  // namespace fairlead::topology
