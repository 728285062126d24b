#include "topology/blueprint.h"

#include <algorithm>
#include <map>

#include "base/words.h"
#include "topology/catalogue.h"
#include "topology/link_reader.h"
#include "topology/wiring.h"

namespace fairlead::topology {
namespace {

const std::vector<Value>& section(const Value& document, std::string_view name) {
  static const std::vector<Value> kNone;
  const Value* found = document.find(name);
  if (found == nullptr) return kNone;
  for (const Value& item : found->table()) {
    if (item.shape != Value::Shape::table) throw Mistake(found->line, "this needs a name: write [", name, ".NAME]");
  }
  return found->items;
}

void check_name(const Value& value) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789_";
  if (value.key.empty() || value.key.find_first_not_of(kLetters) != std::string::npos) {
    throw Mistake(value.line, in_quotes(value.key), " is not a name: use letters, digits, - and _");
  }
}

std::string model_of(const Value& model) {
  if (model.text().size() <= kLongestName) return model.text();
  throw Mistake(model.line, "the model is past the limit of ", kLongestName, " letters");
}

bool may_lie_between_nodes(DeviceKind kind) {
  return kind == DeviceKind::nvswitch || kind == DeviceKind::network_switch || kind == DeviceKind::cxl_pool;
}

bool has_links(const Part& part, std::string_view kind) {
  return std::ranges::any_of(part.bundles, [&](const Bundle& bundle) { return bundle.type.kind == kind; });
}

void add_member(Part& part, Member member) {
  member.first = static_cast<Offset>(part.devices);
  part.devices += member.count * (member.part == nullptr ? 1 : member.part->devices);
  if (member.part != nullptr) {
    part.links += member.count * member.part->links;
    part.depth = std::max(part.depth, member.part->depth + 1);
  }
  if (part.devices > kMostDevices)
    throw Mistake(member.line, "this makes more devices than the limit of ", kMostDevices);
  check_links(part.links, member.line);
  part.members.push_back(std::move(member));
}

class Reader {
 public:
  explicit Reader(const Value& document) : document_(document), link_reader_(blueprint_.notes) {
    for (std::size_t kind = 0; kind < std::size(kDeviceKindNames); ++kind) {
      devices_[std::string(kDeviceKindNames[kind])].kind = static_cast<DeviceKind>(kind);
    }
    for (const Value& kind : section(document, "link_kind")) link_reader_.define(kind);
    for (const Value& kind : section(document, "device_kind")) define_device(kind);
    for (const Value& node : section(document, "node")) declare_part(node, true);
    for (const Value& group : section(document, "group")) declare_part(group, false);
  }

  Blueprint read() {
    if (const Value* cluster = document_.find("cluster")) {
      blueprint_.whole = &read_part(*cluster, false, 1);
    } else if (parts_.size() == 1 && parts_.begin()->second.is_node) {
      blueprint_.whole = &part_named(parts_.begin()->first, 1, 1);
    } else {
      throw Mistake(1, parts_.empty() ? "there is no [node.NAME]" : "there is no [cluster] to say what it is made of");
    }
    for (const auto& [name, part] : parts_) {
      if (!part.begun) blueprint_.notes.push_back(concat("line ", part.table->line, ": ", name, " is not used"));
    }
    return std::move(blueprint_);
  }

 private:
  struct Declared {
    const Value* table = nullptr;
    bool is_node = false;
    bool begun = false;
    const Part* part = nullptr;
  };

  void check_new(const Value& value) const {
    check_name(value);
    if (devices_.contains(value.key) || parts_.contains(value.key) || value.key == "links") {
      throw Mistake(value.line, "the name ", in_quotes(value.key), " is taken");
    }
  }

  void define_device(const Value& kind) {
    check_new(kind);
    kind.allow_only({"like", "model"});
    const Value& like = kind.at("like");
    const auto known = devices_.find(plain_name(like.text()));
    if (known == devices_.end()) refuse_kind(like.text(), like.line);
    const Value* model = kind.find("model");
    devices_[kind.key] = {known->second.kind, kNoNode, "", model == nullptr ? kind.key : model_of(*model)};
  }

  void declare_part(const Value& table, bool is_node) {
    check_new(table);
    parts_[table.key] = {&table, is_node};
  }

  [[noreturn]] void refuse_kind(const std::string& typed, std::size_t line) const {
    std::vector<std::string> kinds;
    kinds.reserve(devices_.size() + parts_.size());
    for (const auto& [name, unused] : devices_) kinds.push_back(name);
    for (const auto& [name, unused] : parts_) kinds.push_back(name);
    throw Mistake(line, in_quotes(typed), " is no kind of device, node or group", suggestion(typed, kinds));
  }

  const Part& part_named(const std::string& name, std::size_t line, std::size_t depth) {
    Declared& declared = parts_.at(name);
    if (declared.begun && declared.part == nullptr) throw Mistake(line, name, " holds itself");
    if (depth + (declared.begun ? declared.part->depth - 1 : 0) > kDeepestNesting) {
      throw Mistake(line, "groups nest deeper than the limit of ", kDeepestNesting);
    }
    declared.begun = true;
    if (declared.part == nullptr) declared.part = &read_part(*declared.table, declared.is_node, depth);
    return *declared.part;
  }

  const Part& read_part(const Value& table, bool is_node, std::size_t depth) {
    Part part{table.key, is_node};
    for (const Value& entry : table.table()) {
      if (entry.key != "links") add_member(part, read_member(entry, part, depth));
    }
    if (part.members.empty()) throw Mistake(table.line, part.name, " is empty");
    const std::vector<Offset> cpus = devices_of_kind(part, DeviceKind::cpu);
    if (is_node && cpus.empty()) throw Mistake(table.line, "a node needs a CPU: add cpu = 1");
    if (is_node && table.find("memory") == nullptr) {
      add_member(part, {table.line, "memory", static_cast<unsigned>(cpus.size()), nullptr, devices_.at("memory")});
    }
    if (const Value* links = table.find("links")) {
      for (const Value& link : links->list()) add_bundle(part, read_bundle(link, part));
    }
    if (is_node) add_usual_links(part, cpus, table.line);
    return blueprint_.parts.emplace_back(std::move(part));
  }

  Member read_member(const Value& entry, const Part& holder, std::size_t depth) {
    check_name(entry);
    const bool in_full = entry.shape == Value::Shape::table;
    const Value* own_kind = in_full ? entry.find("kind") : nullptr;
    const std::string kind = own_kind == nullptr ? entry.key : plain_name(own_kind->text());
    Member member{entry.line, entry.key};
    if (parts_.contains(kind)) {
      if (holder.is_node) throw Mistake(entry.line, "a node holds only devices; put ", kind, " in a group");
      if (in_full) entry.allow_only({"kind", "count"});
      member.part = &part_named(kind, entry.line, depth + 1);
    } else {
      member.device = read_device(entry, kind, holder);
    }
    if (const Value* count = in_full ? entry.find("count") : &entry) member.count = count->count(kMostDevices);
    return member;
  }

  Device read_device(const Value& entry, const std::string& kind, const Part& holder) const {
    if (!devices_.contains(kind)) refuse_kind(kind, entry.line);
    Device device = devices_.at(kind);
    if (devices_.contains(entry.key) && devices_.at(entry.key).kind != device.kind) {
      throw Mistake(entry.line, "the name ", in_quotes(entry.key), " is that of another kind of device");
    }
    if (!holder.is_node && !may_lie_between_nodes(device.kind)) {
      throw Mistake(entry.line, "a ", kind, " belongs in a [node.NAME], not in ", holder.name);
    }
    if (entry.shape != Value::Shape::table) return device;
    entry.allow_only({"kind", "count", "model", "chips"});
    if (const Value* model = entry.find("model")) device.model = model_of(*model);
    if (const Value* chips = entry.find("chips")) device.chips = chips->count(kMostDevices);
    return device;
  }

  Bundle read_bundle(const Value& link, const Part& part) const {
    link.allow_only({"from", "to", "type", "pattern", "count", "bandwidth", "latency"});
    return {link.line, link_reader_.read(link), link.find("latency") != nullptr, wire(link, part)};
  }

  void add_usual_links(Part& node, const std::vector<Offset>& cpus, std::size_t line) {
    if (!has_links(node, link_kind::kSocket)) {
      add_bundle(node, {line, catalogue_link(link_kind::kSocket), false, each_with_each(cpus, cpus, line)});
    }
    if (!has_links(node, link_kind::kMemory)) {
      const std::vector<Offset> memories = select({Value::Shape::scalar, line, "", "memory"}, node);
      add_bundle(node, {line, catalogue_link(link_kind::kMemory), false, in_order(cpus, memories, line)});
    }
  }

  void add_bundle(Part& part, Bundle bundle) {
    part.links += bundle.ends.size();
    links_read_ += bundle.ends.size();
    check_links(std::max(part.links, links_read_), bundle.line);
    part.bundles.push_back(std::move(bundle));
  }

  static std::vector<Offset> devices_of_kind(const Part& part, DeviceKind kind) {
    std::vector<Offset> offsets;
    for (const Member& member : part.members) {
      if (member.part != nullptr || member.device.kind != kind) continue;
      for (unsigned index = 0; index < member.count; ++index) offsets.push_back(member.first + index);
    }
    return offsets;
  }

  const Value& document_;
  Blueprint blueprint_;
  LinkReader link_reader_;
  std::map<std::string, Device> devices_;
  std::map<std::string, Declared> parts_;
  std::size_t links_read_ = 0;
};

}  // namespace

Blueprint read_blueprint(const Value& document) { return Reader(document).read(); }

}  // namespace fairlead::topology
