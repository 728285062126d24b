#include "report/charts.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/figures.h"

namespace fairlead::report {
namespace {

class Svg {
 public:
  Svg(int width, int height, std::string_view label)
      : text_(concat(R"(<svg role="img" aria-label=")", label, R"(" width=")", width, R"(" viewBox="0 0 )", width, " ",
                     height, "\">\n")) {}

  struct Box {
    double x, y, width, height;
  };
  void box(const Box& box, std::string_view colour, std::string_view hint = "", double opacity = 1) {
    text_ += concat("<rect", at("x", box.x), at("y", box.y), at("width", box.width), at("height", box.height),
                    opacity < 1 ? at("opacity", opacity) : "", R"( class=")", colour, "\">",
                    hint.empty() ? "" : concat("<title>", hint, "</title>"), "</rect>\n");
  }
  void rule(double x, double y, double length) {
    text_ += concat("<line", at("x1", x), at("y1", y), at("x2", x + length), at("y2", y), "/>\n");
  }
  void label(double x, double y, std::string_view anchor, std::string_view words) {
    text_ += concat("<text", at("x", x), at("y", y), R"( text-anchor=")", anchor, "\">", words, "</text>\n");
  }
  std::string finish() const { return text_ + "</svg>"; }

 private:
  static std::string at(const char* name, double value) { return concat(" ", name, "=\"", decimal(value, 2), "\""); }

  std::string text_;
};

std::uint64_t divided_up(std::uint64_t count, std::uint64_t by) { return (count + by - 1) / by; }

/// A power of two, so that labels fall on round ranks.
std::uint64_t step_between_labels(std::uint64_t places, std::uint64_t most_labels) {
  std::uint64_t step = 1;
  while (places > step * most_labels) step *= 2;
  return step;
}

std::string ranks_text(std::uint64_t first, std::uint64_t last) {
  return first == last ? concat("rank ", first) : concat("ranks ", first, "-", last);
}

/// 1, 2 or 5 times a power of ten.
double round_step(double at_least) {
  const double power = std::pow(10, std::floor(std::log10(at_least)));
  return power * (at_least <= power ? 1 : at_least <= 2 * power ? 2 : at_least <= 5 * power ? 5 : 10);
}

}  // namespace

std::string draw_ranks(const Run& run, double most_seconds) {
  constexpr double kLeft = 64, kTop = 34, kHeight = 170, kMostWidth = 880, kWidestColumn = 72;
  constexpr std::uint64_t kMostColumns = 256;
  const std::uint64_t group = divided_up(run.ranks.size(), kMostColumns);
  const std::uint64_t columns = divided_up(run.ranks.size(), group);
  const double pitch = std::min(kMostWidth / static_cast<double>(columns), kWidestColumn);
  const double width = pitch * static_cast<double>(columns);
  const double longest = std::max(most_seconds, 1e-9);
  const auto height_of = [&](double seconds) { return kHeight * seconds / longest; };

  Svg svg(960, 246, "Time by rank");
  double key = kLeft;
  for (const auto& [colour, name] :
       {std::pair("mpi", "in MPI"), {"late", "in MPI, waiting for a late sender"}, {"own", "outside MPI"}}) {
    if (run.disabled && colour == std::string_view("late")) continue;
    svg.box({key, 8, 10, 10}, colour);
    svg.label(key + 15, 17, "start", name);
    key += 44 + 5.6 * static_cast<double>(std::string_view(name).size());
  }
  const double step = round_step(longest / 5);
  for (int line = 0; line * step <= longest; ++line) {
    svg.rule(kLeft, kTop + kHeight - height_of(line * step), width);
    svg.label(kLeft - 6, kTop + kHeight - height_of(line * step) + 4, "end", duration(line * step));
  }
  for (std::uint64_t column = 0; column < columns; ++column) {
    const auto first = run.ranks.begin() + static_cast<std::ptrdiff_t>(column * group);
    const auto end = first + std::min(static_cast<std::ptrdiff_t>(group), run.ranks.end() - first);
    // A mean would hide the one rank that the others wait for.
    const Run::Rank& rank =
        *std::min_element(first, end, [](auto& a, auto& b) { return a.mpi_seconds < b.mpi_seconds; });
    const double in_mpi = std::min(rank.mpi_seconds, rank.seconds);  // Threads may add up to more.
    const double waiting = std::min(rank.waiting_seconds, in_mpi);
    const double gap = pitch > 8 ? pitch / 6 : 0;
    const double x = kLeft + pitch * static_cast<double>(column) + gap / 2;
    const std::string hint =
        concat("rank ", rank.rank, ": ", duration(rank.mpi_seconds), " in MPI, of ", duration(rank.seconds));
    for (const auto& [colour, seconds] :
         {std::pair("own", rank.seconds), {"late", in_mpi}, {"mpi", in_mpi - waiting}}) {
      svg.box({x, kTop + kHeight - height_of(seconds), pitch - gap, height_of(seconds)}, colour, hint);
    }
    if (column % step_between_labels(columns, 16) == 0) {
      svg.label(x + (pitch - gap) / 2, kTop + kHeight + 16, "middle", concat(first->rank));
    }
  }
  svg.label(kLeft + width / 2, kTop + kHeight + 34, "middle",
            group == 1 ? "rank" : concat("rank; of each ", group, ", the one with least time in MPI"));
  return svg.finish();
}

std::string draw_matrix(const Run& run) {
  constexpr double kLeft = 64, kTop = 42, kMostSide = 448, kWidestCell = 48, kFaintest = 0.25, kDecades = 4;
  const std::uint64_t across = divided_up(run.job_ranks, run.ranks_per_cell);
  const double pitch = std::min(std::floor(kMostSide / static_cast<double>(across)), kWidestCell);
  const double side = pitch * static_cast<double>(across);
  const double most = std::max(static_cast<double>(run.cells.front().bytes), 1.0);
  const double least =
      std::clamp(static_cast<double>(run.cells.back().bytes), most / std::pow(10, kDecades), most / 10);
  const auto opacity_of = [&](double bytes) {
    return kFaintest + (1 - kFaintest) * std::log(std::max(bytes, least) / least) / std::log(most / least);
  };
  const auto name_of = [&](std::uint64_t cell) {
    return ranks_text(cell * run.ranks_per_cell, std::min((cell + 1) * run.ranks_per_cell, run.job_ranks) - 1);
  };

  Svg svg(static_cast<int>(kLeft + side) + 230, static_cast<int>(kTop + std::max(side, 130.0)) + 8,
          "Bytes between ranks");
  svg.box({kLeft, kTop, side, side}, "ground");
  svg.label(kLeft + side / 2, 14, "middle", "to rank");
  svg.label(0, kTop - 8, "start", "from");
  for (std::uint64_t cell = 0; cell < across; cell += step_between_labels(across, 8)) {
    const double middle = pitch * (static_cast<double>(cell) + 0.5);
    svg.label(kLeft + middle, kTop - 8, "middle", concat(cell * run.ranks_per_cell));
    svg.label(kLeft - 8, kTop + middle + 4, "end", concat(cell * run.ranks_per_cell));
  }
  const double gap = pitch > 12 ? 1 : 0;
  for (const Run::Pair& cell : run.cells) {
    const auto bytes = static_cast<double>(cell.bytes);
    svg.box({kLeft + pitch * static_cast<double>(cell.to), kTop + pitch * static_cast<double>(cell.from), pitch - gap,
             pitch - gap},
            "mpi", concat(name_of(cell.from), " to ", name_of(cell.to), ": ", volume(bytes)), opacity_of(bytes));
  }
  constexpr int kShades = 5;
  for (int shade = 0; shade < kShades; ++shade) {
    const double bytes = most * std::pow(least / most, shade / (kShades - 1.0));
    svg.box({kLeft + side + 28, kTop + 20 * shade, 16, 16}, "mpi", "", opacity_of(bytes));
    svg.label(kLeft + side + 52, kTop + 20 * shade + 12, "start",
              volume(std::round(bytes)) + (shade + 1 == kShades ? " or less" : ""));
  }
  if (run.ranks_per_cell > 1) {
    svg.label(kLeft + side + 28, kTop + 124, "start",
              concat("A cell is ", run.ranks_per_cell, " by ", run.ranks_per_cell, " ranks."));
  }
  return svg.finish();
}

}  // namespace fairlead::report
