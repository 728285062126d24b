#include "topology/description.h"

#include <filesystem>
#include <map>

#include "base/settings_file.h"
#include "base/words.h"
#include "topology/blueprint.h"
#include "topology/catalogue.h"

namespace fairlead::topology {
namespace {

/// Multiplies a blueprint out. The devices of each copy of a part get consecutive ids, so offsets hold.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  void build(const Part& part) {
    const auto first = static_cast<DeviceId>(graph_.devices().size());
    const NodeId node = part.is_node ? graph_.add_node() : kNoNode;
    Counts in_node;
    for (const Member& member : part.members) {
      for (unsigned copy = 0; copy < member.count; ++copy) {
        if (member.part != nullptr) {
          build(*member.part);
        } else {
          add_device(member, node, part.is_node ? in_node : between_nodes_);
        }
      }
    }
    for (const Bundle& bundle : part.bundles) add_links(bundle, first);
  }

  void check_all_linked() const {
    for (DeviceId id = 0; id < lines_.size(); ++id) {
      if (graph_.links_of(id).empty()) throw Mistake(lines_[id], graph_.label(id), " has no link; add one to `links`");
    }
  }

 private:
  using Counts = std::map<std::string, unsigned>;

  void add_device(const Member& member, NodeId node, Counts& counts) {
    Device device = member.device;
    device.node = node;
    const bool is_endpoint = device.kind == DeviceKind::cpu || device.kind == DeviceKind::gpu;
    const std::string stem = is_endpoint ? std::string(name_of(device.kind)) : member.name;
    const bool ends_in_digit = stem.back() >= '0' && stem.back() <= '9';
    device.name = concat(stem, ends_in_digit ? "_" : "", counts[stem]++);
    graph_.add_device(std::move(device));
    lines_.push_back(member.line);
  }

  void add_links(const Bundle& bundle, DeviceId first) {
    for (const auto& [a, b] : bundle.ends) {
      LinkType type = bundle.type;
      const bool pooled = is_pool(first + a) || is_pool(first + b);
      if (pooled && type.kind == link_kind::kCxl && !bundle.has_own_latency) type.cost.fixed = kPoolLatency;
      try {
        graph_.add_link(first + a, first + b, std::move(type));
      } catch (const Error& error) {
        throw Mistake(bundle.line, error.what());
      }
    }
  }

  bool is_pool(DeviceId id) const { return graph_.device(id).kind == DeviceKind::cxl_pool; }

  Graph& graph_;
  Counts between_nodes_;
  std::vector<std::size_t> lines_;  ///< Where each device was declared.
};

Graph build(const Value& document, const std::string& file) {
  const Value* format = document.find("format");
  if (format != nullptr && trim(format->text()) != "1") {
    throw Mistake(format->line, "this version of Fairlead reads format 1, not ", in_quotes(format->text()));
  }
  document.allow_only({"format", "name", "summary", "link_kind", "device_kind", "node", "group", "cluster"});
  const Blueprint blueprint = read_blueprint(document);
  Graph graph;
  const Value* name = document.find("name");
  graph.name = name != nullptr ? name->text() : std::filesystem::path(file).stem().string();
  if (const Value* summary = document.find("summary")) graph.summary = summary->text();
  graph.notes = blueprint.notes;
  Builder builder(graph);
  builder.build(*blueprint.whole);
  if (graph.nodes().empty()) throw Mistake(blueprint.whole->members.front().line, "the cluster has no nodes");
  builder.check_all_linked();
  return graph;
}

}  // namespace

Graph parse_description(std::string_view text, const std::string& file) {
  try {
    if (text.size() > kLargestTextFile)
      throw Mistake(1, "it is larger than the limit of ", kLargestTextFile >> 10, " KiB");
    return build(parse_toml(text), file);
  } catch (const Mistake& mistake) {
    throw Error(file, ":", mistake.line, ": ", mistake.what());
  }
}

}  // namespace fairlead::topology
