#include "explain/algorithms.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/words.h"
#include "explain/replay.h"

namespace fairlead::explain {
namespace {

using collective::Collective;
using collective::Order;

/// The others need a count for each rank, or a graph of neighbours.
constexpr Collective kRegular[] = {Collective::kBarrier,   Collective::kBcast,         Collective::kReduce,
                                   Collective::kAllreduce, Collective::kReduceScatter, Collective::kScan,
                                   Collective::kExscan,    Collective::kGather,        Collective::kScatter,
                                   Collective::kAllgather, Collective::kAlltoall};

constexpr std::size_t kTableSizes[] = {8, 1 << 10, 32 << 10, 1 << 20, 32 << 20, 1 << 30};

bool has_blocks(Collective op) { return op == Collective::kReduceScatter || op >= Collective::kGather; }

/// What nccl-tests multiply a size by, so that a speed can be set beside a link's.
double bus_factor(Collective op, double ranks) {
  if (op == Collective::kAllreduce) return 2 * (ranks - 1) / ranks;
  return has_blocks(op) ? (ranks - 1) / ranks : 1;
}

/// Leaves only the host's own paths, and staging.
RouteTerms hosts_terms(RouteTerms terms) {
  for (Declaration& transport : terms.declarations) {
    if (transport.uses_pipe) {
      terms.barred.erase(transport.name);
    } else {
      transport.links.clear();
    }
  }
  return terms;
}

std::vector<std::int32_t> nodes_of(const topology::Graph& graph, const std::vector<topology::DeviceId>& places) {
  std::vector<std::int32_t> nodes;
  nodes.reserve(places.size());
  for (const topology::DeviceId place : places) nodes.push_back(static_cast<std::int32_t>(graph.device(place).node));
  return nodes;
}

/// The replay follows one path for each message.
RouteTerms unstriped(RouteTerms terms) {
  terms.stripes = false;
  return terms;
}

/// Prices one collective on one team, size by size.
class Appraiser {
 public:
  struct Verdict {
    std::vector<Option> options;  ///< The chosen one first.
    std::vector<topology::LinkId> links;
  };

  Appraiser(const topology::Graph& graph, const RouteTerms& terms, const Settings& settings,
            const CollectiveQuestion& question)
      : graph_(graph),
        op_(question.collective),
        on_gpus_(question.on_gpus),
        sums_(settings.sums),
        forced_(collective::Forced::parse(settings.algorithms)[op_]),
        model_(question.on_gpus ? collective::kGpuModel : collective::Model{}),
        placement_(std::array{nodes_of(graph, question.places)}),
        terms_(unstriped(goes_to_host() ? hosts_terms(terms) : terms)),
        routes_(graph, terms_, question.places),
        replay_(routes_) {}

  const Sample& sample() const { return replay_.sample(); }
  int nodes() const { return placement_.domains(); }

  Verdict judge(std::size_t bytes) {
    const collective::Problem problem{shape_for(bytes), placement_, model_};
    std::vector<std::pair<Option, std::vector<topology::LinkId>>> all;
    for (const collective::Quote& quote : quotes(problem)) {
      auto& [option, links] = all.emplace_back();
      option.name = name_of(quote.algorithm);
      if (quote.objection != nullptr) {
        option.rejected = quote.objection;
      } else {
        links = price(option, quote.algorithm, problem);
      }
    }
    const collective::Model jobs_model = goes_by_memory(problem.shape) ? model_ : collective::Model{};
    const collective::Algorithm jobs_choice = collective::choose({problem.shape, placement_, jobs_model}, forced_);
    const std::string_view wanted = goes_to_host() ? "" : name_of(jobs_choice);
    std::ranges::stable_sort(all, {}, [&](const auto& one) {
      return std::tuple(!one.first.time, one.first.name != wanted, one.first.time);
    });
    Verdict verdict{{}, std::move(all.front().second)};
    for (auto& one : all) verdict.options.push_back(std::move(one.first));
    Option& chosen = verdict.options.front();
    if (chosen.name == wanted && jobs_choice == forced_) {
      chosen.note = "FAIRLEAD_ALGORITHMS asks for it";
    } else if (verdict.options.size() > 1 && verdict.options[1].time && verdict.options[1].time < chosen.time) {
      chosen.note = on_gpus_ && !goes_by_memory(problem.shape)
                        ? "a job chooses as for host memory in a call this small"
                        : "a job chooses by the costs on and between nodes, and does not see single links";
    }
    if (goes_to_host()) leave_to_host(verdict.options);
    return verdict;
  }

 private:
  bool goes_to_host() const { return reduces(op_) && sums_ == Sums::kHost; }

  collective::Shape shape_for(std::size_t bytes) const {
    const std::size_t ranks = placement_.size();
    collective::Shape shape{.collective = op_, .bytes = has_blocks(op_) ? bytes / ranks * ranks : bytes};
    if (reduces(op_)) {
      shape.order = sums_ == Sums::kFixed ? Order::kTree : sums_ == Sums::kExact ? Order::kExact : Order::kAny;
      shape.streams = true;
      shape.grain = bytes % sizeof(float) == 0 ? sizeof(float) : 1;
    }
    // If some members got no slice, the sample could miss the few that have all the work.
    if (!sample().is_whole() && bytes != 0)
      shape.bytes = std::max(shape.bytes, ranks * std::max<std::size_t>(shape.grain, 1));
    return shape;
  }

  std::vector<topology::LinkId> price(Option& option, collective::Algorithm algorithm,
                                      const collective::Problem& problem) {
    Outcome outcome = replay_.run(algorithm, problem);
    option.time = outcome.time;
    option.rounds = outcome.waves;
    option.transports.assign(outcome.transports.begin(), outcome.transports.end());
    if (outcome.busiest_link) {
      const topology::Link& link = graph_.link(*outcome.busiest_link);
      option.busiest_link = concat(link.type.label(), " between ", graph_.label(link.a), " and ", graph_.label(link.b));
    }
    return std::move(outcome.links);
  }

  static void leave_to_host(std::vector<Option>& options) {
    Option host = options.front();
    host.note = concat("the host's algorithm is unknown; this is the time of ", host.name, " over its paths");
    host.name = "host";
    for (Option& option : options)
      option = {.name = option.name, .rejected = "FAIRLEAD_SUMS=host leaves sums to the host"};
    options.insert(options.begin(), std::move(host));
  }

  const topology::Graph& graph_;
  Collective op_;
  bool on_gpus_;
  Sums sums_;
  std::optional<collective::Algorithm> forced_;
  collective::Model model_;
  collective::Placement placement_;
  RouteTerms terms_;
  RankRoutes routes_;
  Replay replay_;
};

void add_rows(Answer& answer, Appraiser& appraiser, std::size_t least) {
  std::set<std::size_t> sizes;
  for (const std::size_t size : kTableSizes) sizes.insert(std::max(size, least));
  for (const std::size_t bytes : sizes) {
    Appraiser::Verdict verdict = appraiser.judge(bytes);
    const Option& chosen = verdict.options.front();
    const Option* above = answer.rows.empty() ? nullptr : &answer.rows.back().chosen;
    if (above == nullptr || above->name != chosen.name || above->transports != chosen.transports) {
      answer.rows.push_back({bytes, bytes, chosen, std::nullopt});
    }
    answer.rows.back().last = bytes;
    answer.rows.back().last_time = chosen.time;
    answer.links = std::move(verdict.links);
    answer.options = std::move(verdict.options);
  }
  std::erase_if(answer.options, [](const Option& option) { return option.time.has_value(); });
  answer.notes.emplace_back("Sizes between the rows were not tried; --bytes tries one.");
}

}  // namespace

Collective collective_named(std::string_view text) {
  const auto plain = [](std::string_view name) { return join(split(squeeze(name), "_-"), ""); };
  std::string wanted = plain(text);
  if (wanted.starts_with("mpi")) wanted.erase(0, 3);
  if (wanted == "broadcast") return Collective::kBcast;
  std::vector<std::string> names;
  for (const Collective op : kRegular) {
    if (plain(name_of(op)) == wanted) return op;
    names.emplace_back(name_of(op));
  }
  throw Error("--collective: ", in_quotes(text), " is not one that can be explained; choose from ", join(names, ", "));
}

Answer explain_collective(const topology::Graph& graph, const RouteTerms& terms, const Settings& settings,
                          const CollectiveQuestion& question) {
  const Collective op = question.collective;
  const std::size_t ranks = question.places.size();
  const std::size_t least = has_blocks(op) ? ranks : 1;
  Answer answer;
  answer.bytes = op == Collective::kBarrier ? 0 : question.bytes;
  if (answer.bytes > 0U && answer.bytes < least) {
    throw Error("--bytes: the buffer of ", name_of(op), " holds a block for each of ", ranks,
                " ranks, so it has at least ", ranks, " bytes");
  }
  Appraiser appraiser(graph, terms, settings, question);
  answer.collective = name_of(op);
  answer.memory = question.on_gpus ? "gpu" : "host";
  if (reduces(op))
    answer.sums = settings.sums == Sums::kFixed ? "fixed" : settings.sums == Sums::kHost ? "host" : "exact";
  answer.ranks = static_cast<int>(ranks);
  answer.nodes = appraiser.nodes();
  answer.measured = !terms.measured[answer.nodes == 1].empty();
  answer.ends = question.places;
  if (answer.bytes) {
    Appraiser::Verdict verdict = appraiser.judge(*answer.bytes);
    answer.options = std::move(verdict.options);
    answer.links = std::move(verdict.links);
    if (const double seconds = answer.options.front().time.value_or(Seconds{}).count();
        seconds > 0 && *answer.bytes > 0) {
      answer.bus_bytes_per_second = bus_factor(op, answer.ranks) * static_cast<double>(*answer.bytes) / seconds;
    }
  } else {
    add_rows(answer, appraiser, least);
  }
  if (!appraiser.sample().is_whole()) {
    answer.notes.push_back(concat("The first ", appraiser.sample().first(), " ranks and the last stand for the rest."));
  }
  return answer;
}

}  // namespace fairlead::explain
