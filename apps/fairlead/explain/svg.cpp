#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/markup.h"
#include "base/text.h"
#include "explain/drawing.h"
#include "explain/figures.h"

namespace fairlead::explain {
namespace {

using topology::Graph;
using topology::LinkId;

constexpr std::string_view kRouteColour = "#d62728";
/// By DeviceKind.
constexpr std::array kFills = {"#cfe2f3", "#eeeeee", "#d5ecc2", "#ffe5b4", "#f7f7f7", "#b7dfb0", "#f6d186", "#e1d5f0"};
constexpr std::array kLinkColours = {"#8c8c8c", "#4e79a7", "#59a14f", "#e6a23c", "#9c6bb3", "#3aa6a6", "#9c755f"};

std::string point(double x, double y) { return concat(std::lround(x), " ", std::lround(y)); }
std::string attribute(std::string_view name, double value) {
  return concat(" ", name, "=\"", std::lround(value), "\"");
}

std::string text_at(double x, double y, std::string_view text, std::string_view style = "") {
  return concat("<text", attribute("x", x), attribute("y", y), style, ">", escaped(text), "</text>\n");
}

std::string rectangle(double x, double y, double width, double height, std::string_view style) {
  return concat("<rect", attribute("x", x), attribute("y", y), attribute("width", width), attribute("height", height),
                " rx=\"4\" ", style, "/>\n");
}

std::string stroke(std::string_view shape, std::string_view colour, bool is_route, std::string_view title) {
  return concat("<path d=\"", shape, "\" fill=\"none\" stroke=\"", colour, "\"",
                is_route ? R"( class="route" stroke-width="8" stroke-opacity="0.45")" : R"( stroke-width="1.5")",
                "><title>", escaped(title), "</title></path>\n");
}

/// A link within a row hangs below it, clear of the boxes between.
std::string shape_between(const Drawing::Box& a, const Drawing::Box& b) {
  constexpr double kEdge = Drawing::kBoxHeight / 2;
  if (a.y > b.y) return shape_between(b, a);
  if (a.y < b.y) return concat("M", point(a.x, a.y + kEdge), "L", point(b.x, b.y - kEdge));
  const double sag = std::min(44.0, 16 + std::abs(a.x - b.x) / 8);
  return concat("M", point(a.x, a.y + kEdge), "Q", point((a.x + b.x) / 2, a.y + kEdge + sag), " ",
                point(b.x, b.y + kEdge));
}

class Painter {
 public:
  Painter(const Graph& graph, const Answer& answer)
      : graph_(graph), answer_(answer), drawing_(lay_out(graph, answer, 72)) {}

  std::string paint() {
    for (const Drawing::Frame& frame : drawing_.frames) paint_frame(frame);
    paint_links();
    for (const auto& [device, box] : drawing_.boxes) paint_box(device, box);
    y_ = drawing_.height + 16;
    paint_legend();
    paint_line(Drawing::kMargin, 30, concat(graph_.name, ": ", heading(answer_)), 15);
    paint_line(Drawing::kMargin, 52, verdict(), 12);
    const double width = drawing_.width + Drawing::kMargin;
    const double height = y_ + Drawing::kMargin;
    return concat("<svg xmlns=\"http://www.w3.org/2000/svg\"", attribute("width", width), attribute("height", height),
                  " viewBox=\"0 0 ", point(width, height), "\" font-family=\"monospace\" font-size=\"11\">\n",
                  rectangle(0, 0, width, height, "fill=\"white\""), body_, "</svg>\n");
  }

 private:
  std::string verdict() const {
    if (!answer_.bytes) return concat("the largest take ", answer_.rows.back().chosen.name);
    const Option& chosen = answer_.options.front();
    return concat(chosen.name, ", predicted ", time_text(chosen.time.value_or(Seconds{})));
  }

  void paint_line(double x, double y, const std::string& text, double size = 11) {
    body_ += text_at(x, y, text, attribute("font-size", size));
    drawing_.width = std::max(drawing_.width, x + 0.61 * size * static_cast<double>(text.size()));
  }

  void paint_frame(const Drawing::Frame& frame) {
    body_ += rectangle(frame.left, drawing_.frames_top, frame.right - frame.left,
                       drawing_.frames_bottom - drawing_.frames_top, R"(fill="#fcfcfc" stroke="#bbbbbb")");
    body_ += text_at(frame.left + 8, drawing_.frames_top + 16, concat("node ", frame.node));
  }

  std::string_view colour_of(const std::string& kind) {
    return colours_.try_emplace(kind, kLinkColours[colours_.size() % kLinkColours.size()]).first->second;
  }

  void paint_links() {
    const std::set<LinkId> marked(answer_.links.begin(), answer_.links.end());
    std::string links;  // Over the route's highlight.
    for (const auto& [device, box] : drawing_.boxes) {
      for (const LinkId id : graph_.links_of(device)) {
        const topology::Link& link = graph_.link(id);
        const auto other = drawing_.boxes.find(link.b);
        if (link.a != device || other == drawing_.boxes.end()) continue;
        const std::string title = concat(link.type.label(), ", ", speed_text(link.type.bytes_per_second()));
        const std::string shape = shape_between(box, other->second);
        const std::string_view colour = colour_of(link.type.kind);
        legend_.try_emplace(title, colour, false).first->second.second |= marked.contains(id);
        links += stroke(shape, colour, false, title);
        if (marked.contains(id)) body_ += stroke(shape, kRouteColour, true, title);
      }
    }
    body_ += links;
  }

  void paint_box(topology::DeviceId id, const Drawing::Box& box) {
    const topology::Device& device = graph_.device(id);
    const bool is_end = std::ranges::count(answer_.ends, id) != 0;
    const std::string style = concat("fill=\"", kFills[static_cast<std::size_t>(device.kind)], "\" stroke=\"",
                                     is_end ? kRouteColour : "#555555", "\" stroke-width=\"", is_end ? 3 : 1, "\"");
    body_ +=
        concat("<g><title>", escaped(concat(graph_.label(id), " ", device.model)), "</title>\n",
               rectangle(box.x - box.width / 2, box.y - Drawing::kBoxHeight / 2, box.width, Drawing::kBoxHeight, style),
               text_at(box.x, box.y + 4, box.text, " text-anchor=\"middle\""), "</g>\n");
  }

  void paint_key(std::string_view colour, const std::string& text) {
    y_ += 18;
    body_ += rectangle(Drawing::kMargin, y_ - 6, 28, 4, concat("fill=\"", colour, "\""));
    paint_line(Drawing::kMargin + 36, y_, text);
  }

  void paint_legend() {
    y_ += 8;
    paint_key(kRouteColour, answer_.collective.empty() ? "the route" : "links that carry its messages");
    for (const auto& [title, look] : legend_) paint_key(look.first, title + (look.second ? " (used)" : ""));
    const std::size_t nodes = graph_.nodes().size() - drawing_.frames.size();
    const std::size_t devices = graph_.devices().size() - drawing_.boxes.size();
    if (devices == 0) return;
    paint_line(Drawing::kMargin, y_ += 24,
               concat("Not shown: ", nodes == 0 ? "" : concat(nodes, " more nodes; "), devices, " devices in all."));
  }

  const Graph& graph_;
  const Answer& answer_;
  Drawing drawing_;
  std::map<std::string, std::string_view> colours_;
  std::map<std::string, std::pair<std::string_view, bool>> legend_;  ///< Each type of link: its colour, and if used.
  std::string body_;
  double y_ = 0;
};

}  // namespace

std::string as_svg(const Graph& graph, const Answer& answer) { return Painter(graph, answer).paint(); }

}  // namespace fairlead::explain
