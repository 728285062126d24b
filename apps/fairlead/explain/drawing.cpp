#include "explain/drawing.h"

#include <algorithm>
#include <set>

namespace fairlead::explain {
namespace {

using topology::DeviceId;
using topology::DeviceKind;
using topology::Graph;
using topology::LinkId;

constexpr double kRow = 64;
constexpr double kGap = 8;
constexpr std::size_t kMostColumns = 48;  // In a node, apart from those on the route.
constexpr std::size_t kMostInRow = 12;    // Of the switches between nodes.
constexpr int kDeepestBus = 16;

Drawing::Box box_for(const topology::Device& device) {
  constexpr std::size_t kLongestName = 24;
  constexpr double kLetterWidth = 6.7;
  std::string text = device.name.size() > kLongestName ? device.name.substr(0, kLongestName - 2) + ".." : device.name;
  if (device.chips > 1) text += " x" + std::to_string(device.chips);
  return {0, 0, 12 + kLetterWidth * static_cast<double>(text.size()), text};
}

class Layout {
 public:
  Layout(const Graph& graph, const Answer& answer, double top) : graph_(graph) {
    drawing_.frames_top = top;
    for (const LinkId link : answer.links) marked_.insert({graph.link(link).a, graph.link(link).b});
    for (const DeviceId end : answer.ends) {
      const topology::NodeId node = graph.device(end).node;
      const bool is_new = std::ranges::count(drawing_.frames, node, &Drawing::Frame::node) == 0;
      if (is_new && drawing_.frames.size() < 2) add_node(node);
    }
    settle_leaves();
    for (const Drawing::Frame& frame : drawing_.frames) add_nvswitches(frame);
    drawing_.frames_bottom = drawing_.height += kRow * 0.6;
    add_fabric();
  }

  Drawing take() && { return std::move(drawing_); }

 private:
  double row(int depth) const { return drawing_.frames_top + 40 + kRow * depth; }
  bool is_drawn(DeviceId device) const { return drawing_.boxes.contains(device); }

  void add_node(topology::NodeId id) {
    const topology::Node& node = graph_.nodes()[id];
    const double left = drawing_.width + Drawing::kMargin;
    next_x_ = left + 2 * kGap;
    columns_ = 0;
    for (const DeviceId cpu : node.cpus) add_tree(cpu, 1);
    for (const DeviceId device : node.devices) {
      const DeviceKind kind = graph_.device(device).kind;
      if (!is_drawn(device) && kind != DeviceKind::nvswitch) add_tree(device, 2);
    }
    drawing_.width = std::max(next_x_ + kGap, left + 160);
    drawing_.frames.push_back({id, left, drawing_.width});
  }

  std::vector<DeviceId> neighbours(DeviceId device, std::initializer_list<DeviceKind> kinds) const {
    std::vector<DeviceId> found;
    for (const LinkId link : graph_.links_of(device)) {
      const DeviceId other = graph_.link(link).other_end(device);
      if (graph_.device(other).node != graph_.device(device).node || is_drawn(other)) continue;
      if (std::ranges::count(kinds, graph_.device(other).kind) != 0 && std::ranges::count(found, other) == 0) {
        found.push_back(other);
      }
    }
    return found;
  }

  /// Leaves take the next columns, and a parent stands over the middle of them.
  void add_tree(DeviceId device, int depth) {
    if (is_drawn(device) || (columns_ >= kMostColumns && !marked_.contains(device))) return;
    const DeviceKind kind = graph_.device(device).kind;
    Drawing::Box& box = drawing_.boxes[device] = box_for(graph_.device(device));
    const double left = next_x_;
    if ((kind == DeviceKind::cpu || kind == DeviceKind::pcie_switch) && depth < kDeepestBus) {
      for (const DeviceId child : neighbours(device, {DeviceKind::pcie_switch, DeviceKind::gpu, DeviceKind::adapter})) {
        add_tree(child, depth + 1);
      }
    }
    if (next_x_ == left) ++columns_;
    next_x_ = std::max(next_x_, left + box.width + kGap);
    if (kind == DeviceKind::cpu) add_memories(device, left);
    box.x = (left + next_x_ - kGap) / 2;
    box.y = row(depth);
    drawing_.height = std::max(drawing_.height, box.y);
  }

  void add_memories(DeviceId cpu, double left) {
    std::vector<DeviceId> memories = neighbours(cpu, {DeviceKind::memory});
    memories.resize(std::min(memories.size(), kMostInRow));
    next_x_ = std::max(next_x_, left + width_of(memories));
    spread(memories, left, next_x_ - kGap, row(0));
  }

  /// GPUs and adapters share the lowest row, from which their other links go down.
  void settle_leaves() {
    for (auto& [device, box] : drawing_.boxes) {
      const DeviceKind kind = graph_.device(device).kind;
      if (kind == DeviceKind::gpu || kind == DeviceKind::adapter) box.y = drawing_.height;
    }
    leaves_y_ = drawing_.height;
  }

  void add_nvswitches(const Drawing::Frame& frame) {
    std::vector<DeviceId> switches;
    for (const DeviceId device : graph_.nodes()[frame.node].devices) {
      if (graph_.device(device).kind == DeviceKind::nvswitch) switches.push_back(device);
    }
    if (switches.empty()) return;
    drawing_.height = leaves_y_ + 1.5 * kRow;
    add_row(switches, frame.left, frame.right);
  }

  /// Each row has the neighbours of the one above.
  void add_fabric() {
    std::vector<DeviceId> above;
    above.reserve(drawing_.boxes.size());
    for (const auto& [device, box] : drawing_.boxes) above.push_back(device);
    for (int depth = 0; !above.empty(); ++depth) {
      std::set<DeviceId> found;
      for (const DeviceId device : above) {
        for (const LinkId link : graph_.links_of(device)) {
          const DeviceId other = graph_.link(link).other_end(device);
          if (graph_.device(other).node != topology::kNoNode || is_drawn(other)) continue;
          if (depth < 2 || (marked_.contains(other) && depth < kDeepestBus)) found.insert(other);
        }
      }
      above.assign(found.begin(), found.end());
      if (above.empty()) break;
      drawing_.height += 1.2 * kRow;
      add_row(above, Drawing::kMargin, drawing_.width);
    }
  }

  /// Keeps those on the route first, and puts each near what it is linked to.
  void add_row(std::vector<DeviceId>& devices, double left, double right) {
    std::stable_partition(devices.begin(), devices.end(), [&](DeviceId device) { return marked_.contains(device); });
    devices.resize(std::min(devices.size(), kMostInRow));
    std::ranges::stable_sort(devices, {}, [&](DeviceId device) { return pull_on(device); });
    right = std::max(right, left + width_of(devices));
    drawing_.width = std::max(drawing_.width, right);
    spread(devices, left, right, drawing_.height);
  }

  double pull_on(DeviceId device) const {
    double sum = 0;
    double count = 0;
    for (const LinkId link : graph_.links_of(device)) {
      const auto other = drawing_.boxes.find(graph_.link(link).other_end(device));
      if (other == drawing_.boxes.end()) continue;
      sum += other->second.x;
      ++count;
    }
    return count == 0 ? 0 : sum / count;
  }

  double width_of(const std::vector<DeviceId>& devices) const {
    double width = 0;
    for (const DeviceId device : devices) width += box_for(graph_.device(device)).width + kGap;
    return width;
  }

  void spread(const std::vector<DeviceId>& devices, double left, double right, double y) {
    if (devices.empty()) return;
    const double gap = kGap + (right - left - width_of(devices)) / static_cast<double>(devices.size());
    for (const DeviceId device : devices) {
      Drawing::Box& box = drawing_.boxes[device] = box_for(graph_.device(device));
      box.x = left + (gap + box.width) / 2;
      box.y = y;
      left += box.width + gap;
    }
  }

  const Graph& graph_;
  std::set<DeviceId> marked_;
  Drawing drawing_;
  double next_x_ = 0;
  std::size_t columns_ = 0;
  double leaves_y_ = 0;
};

}  // namespace

Drawing lay_out(const Graph& graph, const Answer& answer, double top) { return Layout(graph, answer, top).take(); }

}  // namespace fairlead::explain
