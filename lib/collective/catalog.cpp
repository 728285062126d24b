#include "collective/catalog.h"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <string>

#include "base/error.h"
#include "base/float_environment.h"
#include "collective/method.h"

namespace fairlead::collective {

namespace {

struct Entry {
  std::string_view name;
  const Methods* methods;
};

constexpr Entry kCollectives[] = {
    {"barrier", &barrier_methods},
    {"bcast", &bcast_methods},
    {"reduce", &reduce_methods},
    {"allreduce", &allreduce_methods},
    {"reduce_scatter", &reduce_scatter_methods},
    {"scan", &scan_methods},
    {"exscan", &scan_methods},
    {"gather", &gather_methods},
    {"gatherv", &gatherv_methods},
    {"scatter", &scatter_methods},
    {"scatterv", &scatterv_methods},
    {"allgather", &allgather_methods},
    {"allgatherv", &allgather_methods},
    {"alltoall", &alltoall_methods},
    {"alltoallv", &alltoallv_methods},
    {"neighbor_allgather", &neighbor_methods},
    {"neighbor_alltoall", &neighbor_methods},
};
static_assert(std::size(kCollectives) == kCollectiveCount);

constexpr std::string_view kAlgorithmNames[] = {"direct",   "linear",  "binomial", "doubling", "dissemination", "bruck",
                                                "pairwise", "halving", "sliced",   "ring",     "hierarchical"};
static_assert(std::size(kAlgorithmNames) == kAlgorithmCount);

Methods methods_for(Collective collective) { return *kCollectives[static_cast<std::size_t>(collective)].methods; }

const char* objection_to(const Method& method, const Problem& problem) {
  constexpr std::int64_t kMostPairs = 1 << 16;
  const auto needs = [&method](Need need) { return (method.needs & need) != 0; };
  const Order order = problem.shape.order;
  if (needs(kPairs) && order == Order::kExact) return "it would round partial sums";
  if (needs(kAnyOrder) && order != Order::kAny) return "it would change the order of the reduction";
  if (needs(kExactSum) && order != Order::kExact) return "it is only for exact sums";
  if (needs(kSlices) && problem.shape.grain == 0) return "a user's operation gets the whole vector";
  if (needs(kDomains) && problem.ignores_domains()) return "interleaved nodes would take operands out of rank order";
  if (needs(kFewPairs) && std::int64_t{problem.size()} * problem.machine.largest_domain() > kMostPairs) {
    return "a node's leader would have too many blocks to sort";
  }
  return nullptr;
}

/// Whether a large allreduce would put more on a cable than it must. The model cannot be trusted with that: a slow
/// cable may not have been measured, or may let a short burst through.
bool wastes_cable(Algorithm algorithm, const Problem& problem) {
  constexpr std::size_t kLarge = std::size_t{256} << 10;
  if (problem.shape.collective != Collective::kAllreduce || problem.shape.bytes < kLarge) return false;
  if (problem.shape.order == Order::kExact || problem.ignores_domains()) return false;
  if (problem.machine.domains() == 1 || problem.machine.largest_domain() == 1) return false;
  return algorithm != Algorithm::kHalving && algorithm != Algorithm::kHierarchical && algorithm != Algorithm::kBinomial;
}

/// Finds the value with that name, or says which names there are.
template <typename Value>
Value find_named(std::string_view name, const std::vector<Value>& values, std::string_view what) {
  std::string known;
  for (const Value value : values) {
    if (name_of(value) == name) return value;
    known += concat(known.empty() ? "" : ", ", name_of(value));
  }
  throw Error("FAIRLEAD_ALGORITHMS: \"", name, "\" is not ", what, "; choose from ", known);
}

std::vector<Collective> all_collectives() {
  std::vector<Collective> all(kCollectiveCount);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Collective>(i);
  return all;
}

std::string without_case_or_spaces(std::string_view text) {
  std::string plain;
  for (const char letter : text) {
    if (std::isspace(static_cast<unsigned char>(letter)) != 0) continue;
    plain += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return plain;
}

}  // namespace

std::string_view name_of(Collective collective) { return kCollectives[static_cast<std::size_t>(collective)].name; }
std::string_view name_of(Algorithm algorithm) { return kAlgorithmNames[static_cast<std::size_t>(algorithm)]; }

std::vector<Algorithm> algorithms_for(Collective collective) {
  std::vector<Algorithm> algorithms;
  std::ranges::transform(methods_for(collective), std::back_inserter(algorithms), &Method::algorithm);
  return algorithms;
}

Forced Forced::parse(std::string_view text) {
  Forced forced;
  const std::string plain = without_case_or_spaces(text);
  for (std::string_view rest = plain; !rest.empty();) {
    const std::string_view item = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(rest.size(), item.size() + 1));
    if (item.empty()) continue;
    const std::size_t equals = item.find('=');
    if (equals == std::string_view::npos) {
      throw Error("FAIRLEAD_ALGORITHMS: \"", item, "\" is not of the form collective=algorithm, as in allreduce=ring");
    }
    const Collective collective = find_named(item.substr(0, equals), all_collectives(), "a collective");
    if (forced[collective]) throw Error("FAIRLEAD_ALGORITHMS: ", name_of(collective), " is named twice");
    forced[collective] = find_named(item.substr(equals + 1), algorithms_for(collective),
                                    concat("an algorithm for ", name_of(collective)));
  }
  return forced;
}

std::vector<Quote> quotes(const Problem& problem) {
  const Methods methods = methods_for(problem.shape.collective);
  // Prices can tie, and members that rounded differently would then choose differently.
  const DefaultFloatEnvironment environment;
  const Pricer pricer(problem);
  std::vector<Quote> all;
  all.reserve(methods.size());
  for (const Method& method : methods) {
    all.push_back({method.algorithm, objection_to(method, problem), method.price(pricer)});
  }
  return all;
}

Algorithm choose(const Problem& problem, std::optional<Algorithm> forced) {
  std::vector<Quote> eligible = quotes(problem);
  std::erase_if(eligible, [](const Quote& quote) { return quote.objection != nullptr; });
  const auto wanted =
      std::ranges::find_if(eligible, [forced](const Quote& quote) { return quote.algorithm == forced; });
  if (wanted != eligible.end()) return wanted->algorithm;
  std::erase_if(eligible, [&problem](const Quote& quote) { return wastes_cable(quote.algorithm, problem); });
  return std::ranges::min_element(eligible, {}, &Quote::time)->algorithm;
}

bool goes_by_memory(const Shape& shape) {
  constexpr std::size_t kLeastBytes = std::size_t{256} << 10;
  return shape.bytes >= kLeastBytes && (!reduces(shape.collective) || shape.grain != 0);
}

Schedule make_schedule(Algorithm algorithm, const Problem& problem, int me) {
  const Methods methods = methods_for(problem.shape.collective);
  Builder builder(me, problem.shape);
  std::ranges::find(methods, algorithm, &Method::algorithm)->write(builder, problem);
  return std::move(builder).finish();
}

}  // namespace fairlead::collective
