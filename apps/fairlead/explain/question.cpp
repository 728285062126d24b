#include "explain/question.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/units.h"
#include "base/words.h"

namespace fairlead::explain {
namespace {

using topology::DeviceId;
using topology::Graph;
using topology::Node;

constexpr std::size_t kMostRanks = 32768;

std::optional<std::size_t> bytes_of(const Arguments& arguments) {
  if (!arguments.bytes) return std::nullopt;
  const std::optional<std::size_t> bytes = parse_bytes(*arguments.bytes);
  if (!bytes) throw Error("--bytes: ", in_quotes(*arguments.bytes), " is not ", kSizeForms);
  return bytes;
}

std::size_t count_of(std::string_view option, const std::string& typed) {
  const std::string_view text = trim(typed);
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count == 0 || count > kMostRanks) {
    throw Error(option, ": ", in_quotes(typed), " is not a whole number from 1 to ", kMostRanks);
  }
  return count;
}

DeviceId endpoint_of(const Graph& graph, std::string_view option, const std::string& text) {
  try {
    return graph.endpoint(text);
  } catch (const Error& error) {
    throw Error(option, ": ", error.what());
  }
}

std::vector<DeviceId> all_of(const Graph& graph, std::vector<DeviceId> Node::*list) {
  std::vector<DeviceId> all;
  for (const Node& node : graph.nodes()) all.insert(all.end(), (node.*list).begin(), (node.*list).end());
  return all;
}

/// The first two GPUs, or else the first two CPUs, or else the only one.
std::pair<DeviceId, DeviceId> usual_ends(const Graph& graph) {
  std::vector<DeviceId> ends = all_of(graph, &Node::gpus);
  if (ends.size() < 2) ends = all_of(graph, &Node::cpus);
  if (ends.empty()) throw Error(graph.name, " has no CPU");
  return {ends[0], ends[1 % ends.size()]};
}

bool wants_gpus(const Arguments& arguments) {
  const std::string memory = squeeze(arguments.memory.value_or("host"));
  if (memory != "host" && memory != "gpu") throw Error("--memory: ", in_quotes(memory), " is neither host nor gpu");
  return memory == "gpu";
}

std::vector<DeviceId> gpu_places(const Graph& graph, std::size_t per_node) {
  std::vector<DeviceId> places;
  for (const Node& node : graph.nodes()) {
    for (std::size_t i = 0; i < std::min(per_node, node.gpus.size()); ++i) places.push_back(node.gpus[i]);
  }
  return places;
}

/// Unless told, a node takes a rank for each GPU or CPU, and more only if they would not fit otherwise.
std::vector<DeviceId> host_places(const Graph& graph, std::optional<std::size_t> per_node, std::size_t ranks) {
  const std::size_t crowded = (ranks + graph.nodes().size() - 1) / graph.nodes().size();
  std::vector<DeviceId> places;
  for (const Node& node : graph.nodes()) {
    if (node.cpus.empty()) continue;
    const std::size_t count = per_node.value_or(std::max({crowded, node.cpus.size(), node.gpus.size()}));
    for (std::size_t i = 0; i < count && places.size() < kMostRanks; ++i) {
      places.push_back(node.cpus[i * node.cpus.size() / count]);
    }
  }
  return places;
}

}  // namespace

MessageQuestion message_question(const Graph& graph, const Arguments& arguments) {
  if (arguments.memory) throw Error("--memory goes with --collective; for a message, name a cpu or a gpu as each end");
  if (arguments.ranks || arguments.ranks_per_node) {
    throw Error(arguments.ranks ? "--ranks" : "--ranks-per-node", " goes with --collective");
  }
  if (arguments.from.has_value() != arguments.to.has_value()) {
    throw Error(arguments.from ? "--from needs --to" : "--to needs --from");
  }
  MessageQuestion question{.bytes = bytes_of(arguments), .contiguous = !arguments.strided};
  if (arguments.from && arguments.to) {
    question.from = endpoint_of(graph, "--from", *arguments.from);
    question.to = endpoint_of(graph, "--to", *arguments.to);
  } else {
    std::tie(question.from, question.to) = usual_ends(graph);
  }
  if (question.from == question.to && graph.device(question.to).kind == topology::DeviceKind::gpu) {
    throw Error("--from and --to are both ", graph.label(question.to), "; a copy within one GPU crosses no link");
  }
  return question;
}

CollectiveQuestion collective_question(const Graph& graph, const Arguments& arguments) {
  if (arguments.from || arguments.to || arguments.strided) {
    throw Error(arguments.from ? "--from"
                : arguments.to ? "--to"
                               : "--strided",
                " is for a message, not for --collective");
  }
  CollectiveQuestion question{
      collective_named(arguments.collective.value_or("")), wants_gpus(arguments), {}, bytes_of(arguments)};
  std::optional<std::size_t> ranks;
  std::optional<std::size_t> per_node;
  if (arguments.ranks) ranks = count_of("--ranks", *arguments.ranks);
  if (arguments.ranks_per_node) per_node = count_of("--ranks-per-node", *arguments.ranks_per_node);

  std::vector<DeviceId>& places = question.places;
  places = question.on_gpus ? gpu_places(graph, per_node.value_or(SIZE_MAX))
                            : host_places(graph, per_node, ranks.value_or(2));
  if (places.empty()) throw Error("--memory: ", graph.name, " has no ", question.on_gpus ? "GPU" : "CPU");
  if (ranks > places.size()) {
    throw Error("--ranks: ", graph.name, " has room for ", places.size(), " ranks, not ", *ranks,
                question.on_gpus ? ", with one for each GPU" : "",
                per_node ? concat(", at ", *per_node, " a node") : "");
  }
  places.resize(ranks.value_or(std::min(places.size(), kMostRanks)));
  return question;
}

}  // namespace fairlead::explain
