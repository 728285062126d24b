#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "report/run.h"

namespace fairlead::report {

/// What there is to say of a run or of two, before it takes the form of text or HTML.
struct Page {
  struct Column {
    std::string title;
    bool is_figure = true;
  };
  struct Row {
    std::vector<std::string> cells;
    std::vector<double> bars{};  ///< One for each of its section's `bar_names`, on one scale.
  };
  /// Only HTML has them.
  struct Chart {
    std::string caption;
    std::function<std::string()> draw;
  };
  struct Section {
    std::string title;
    std::string note;
    std::vector<Column> columns;
    std::vector<std::string> bar_names{};
    std::vector<Row> rows{};
    std::size_t most_rows = 10;  ///< HTML folds the others away.
    std::vector<Chart> charts{};
  };

  std::string title;
  std::vector<std::string> subjects;  ///< A line on each run.
  std::string verdict;                ///< Whether Fairlead helped.
  std::vector<std::string> findings;  ///< Why.
  std::vector<Section> sections;
};

/// The page points to the run.
Page page_of(const Run& run);

/// A line that tells the run from others.
std::string subject_line(const Run& run);
/// Sets the verdict and the findings.
void judge(const Run& run, Page& page);
/// What keeps Fairlead from gaining much, if the run shows it.
std::optional<std::string> limit_on_gain(const Run& run);
/// What makes a run's figures doubtful or unusual.
std::vector<std::string> caveats_of(const Run& run);

std::string plain_text_of(const Page& page);
std::string html_of(const Page& page);

}  // namespace fairlead::report
