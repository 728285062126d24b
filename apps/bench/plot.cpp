#include "bench/plot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "base/markup.h"
#include "base/text.h"

namespace fairlead::bench {
namespace {

// In pixels. The legend lies to the right of the axes.
constexpr int kLeft = 80;
constexpr int kRight = 700;
constexpr int kTop = 70;
constexpr int kBottom = 430;
constexpr int kWidth = 940;
constexpr int kLegendLine = 20;

/// A logarithmic scale.
struct Axis {
  int from, to;
  double least = HUGE_VAL;
  double most = 0;

  void cover(double value) {
    least = std::min(least, value);
    most = std::max(most, value);
  }
  long pixel(double value) const {
    return std::lround(from + (to - from) * (most > least ? std::log(value / least) / std::log(most / least) : 0.5));
  }
};

std::string number_text(double value) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%g", value);
  return text.data();
}

std::string label(long x, long y, const char* attributes, const std::string& text) {
  return concat("<text x='", x, "' y='", y, "' ", attributes, ">", escaped(text), "</text>\n");
}

std::string line(long x, long y, long to_x, long to_y, const std::string& pen = "stroke='#e0e0e0'") {
  return concat("<path d='M", x, " ", y, "L", to_x, " ", to_y, "' ", pen, "/>\n");
}

std::string colour_of(std::size_t series) {
  constexpr std::array kOfRoutes = {"#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31"};
  return series == 0 ? "#000000" : series == 1 ? "#0050c8" : kOfRoutes[(series - 2) % kOfRoutes.size()];
}

/// Forced routes are thin, and those that share a colour differ in their dashes.
std::string pen_of(std::size_t series) {
  constexpr std::array kDashes = {"none", "6 3", "2 3", "8 3 2 3"};
  const std::string width = series < 2 ? "3" : "1.3";
  return concat("fill='none' stroke='", colour_of(series), "' stroke-width='", width, "' stroke-dasharray='",
                series < 2 ? "none" : kDashes[(series - 2) / 6 % kDashes.size()], "'");
}

/// Widens `values` to the next round numbers.
std::vector<double> ticks_around(Axis& values) {
  const bool is_wide = values.most / values.least > 1e3;
  std::vector<double> ticks;
  for (int decade = static_cast<int>(std::floor(std::log10(values.least)));; ++decade) {
    for (const double digit : {1, 2, 5}) {
      if (is_wide && digit != 1) continue;
      const double tick = digit * std::pow(10, decade);
      if (tick <= values.least) ticks.clear();
      ticks.push_back(tick);
      if (tick < values.most) continue;
      values.cover(ticks.front());
      values.cover(tick);
      return ticks;
    }
  }
}

}  // namespace

std::string plot(const Table& table, const Quantity& quantity, const std::string& caption) {
  Axis sizes{kLeft, kRight};
  Axis values{kBottom, kTop};
  for (const Series& series : table.series) {
    for (const Point& point : series.points) {
      sizes.cover(static_cast<double>(point.bytes));
      values.cover(quantity.of(point));
    }
  }
  const auto x_of = [&](const Point& point) { return sizes.pixel(static_cast<double>(point.bytes)); };

  const long height = std::max<long>(kBottom, kTop + kLegendLine * std::ssize(table.series)) + 40;
  std::string svg =
      concat("<svg xmlns='http://www.w3.org/2000/svg' width='", kWidth, "' height='", height,
             "' font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n");
  svg += label(kLeft, 26, "font-size='17'", concat(table.title(), ": ", quantity.unit));
  svg += label(kLeft, 48, "fill='#555555'", caption);
  for (const double tick : ticks_around(values)) {
    const long y = values.pixel(tick);
    svg += line(kLeft, y, kRight, y) + label(kLeft - 8, y + 4, "text-anchor='end'", number_text(tick));
  }
  for (const Point& point : table.series.front().points) {
    svg += line(x_of(point), kTop, x_of(point), kBottom);
    svg += label(x_of(point), kBottom + 20, "text-anchor='middle'", size_text(point.bytes));
  }
  // Backwards, so that the host and Fairlead lie on top.
  for (std::size_t index = table.series.size(); index-- > 0;) {
    std::string corners;
    for (const Point& point : table.series[index].points) {
      const long y = values.pixel(quantity.of(point));
      corners += concat(x_of(point), ",", y, " ");
      svg += concat("<circle cx='", x_of(point), "' cy='", y, "' r='", index < 2 ? 3 : 2, "' fill='", colour_of(index),
                    "'/>\n");
    }
    svg += concat("<polyline points='", corners, "' ", pen_of(index), "/>\n");
    const long y = kTop + kLegendLine * static_cast<long>(index);
    svg += line(kRight + 30, y, kRight + 60, y, pen_of(index)) + label(kRight + 68, y + 4, "", table.series[index].by);
  }
  return svg + "</svg>\n";
}

}  // namespace fairlead::bench
