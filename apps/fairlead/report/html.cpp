#include <algorithm>

#include "base/markup.h"
#include "base/text.h"
#include "report/figures.h"
#include "report/page.h"

namespace fairlead::report {
namespace {

constexpr std::size_t kMostFoldedRows = 100;

// The policy bars every script and request, should a name ever get past `escaped`.
constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1c2430; --dim: #596575; --line: #dde2e9; --panel: #f3f6fa;
  --own: #c5ccd6; --mpi: #1f6cb4; --late: #e08a1e; }
@media (prefers-color-scheme: dark) { :root { --page: #14181f; --ink: #e4e8ee; --dim: #9ba6b5; --line: #313946;
  --panel: #1d232d; --own: #485262; --mpi: #5aa5ea; --late: #f0a644; } }
body { margin: 0 auto; padding: 24px 20px 48px; max-width: 960px; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: break-word; print-color-adjust: exact; }
h1 { font-size: 22px; margin: 0 0 4px; } h2 { font-size: 17px; margin: 32px 0 2px; }
p { margin: 0; color: var(--dim); font-size: 13px; }
.summary { margin-top: 16px; padding: 14px 18px; background: var(--panel); border-left: 4px solid var(--mpi); }
.summary strong { font-size: 17px; } ul { margin: 8px 0 0; padding-left: 20px; }
.table { overflow-x: auto; margin-top: 8px; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 18px 3px 0; border-bottom: 1px solid var(--line); text-align: left; }
th { color: var(--dim); font-weight: 500; white-space: nowrap; } .figure { text-align: right; white-space: nowrap; }
.bars { width: 280px; min-width: 120px; padding-right: 0; } .bars div { height: 7px; margin: 1px 0; }
.bars div:only-child { height: 11px; }
i { display: inline-block; width: 9px; height: 9px; margin: 0 4px 0 10px; } i:first-child { margin-left: 0; }
.own { fill: var(--own); background: var(--own); } .mpi { fill: var(--mpi); background: var(--mpi); }
.late { fill: var(--late); background: var(--late); } .ground { fill: var(--panel); }
summary { margin-top: 6px; color: var(--dim); font-size: 13px; cursor: pointer; }
figure { margin: 10px 0 0; } figcaption { font-weight: 600; font-size: 13px; }
svg { display: block; max-width: 100%; height: auto; } svg text { fill: var(--dim); font-size: 12px; }
svg line { stroke: var(--line); } svg rect { shape-rendering: crispEdges; }
</style>
)";

std::string element(std::string_view tag, std::string_view text, bool is_figure = false) {
  return concat("<", tag, is_figure ? R"( class="figure">)" : ">", escaped(text), "</", tag, ">");
}

/// The last bar is the one to look at.
const char* colour_of(std::size_t bar, std::size_t bars) { return bar + 1 == bars ? "mpi" : "own"; }

std::string html_table(const Page::Section& section, std::size_t begin, std::size_t end) {
  const std::size_t bars = section.bar_names.size();
  double longest = 0;
  for (const Page::Row& row : section.rows) {
    for (const double length : row.bars) longest = std::max(longest, length);
  }
  std::string html = R"(<div class="table"><table><tr>)";
  for (const Page::Column& column : section.columns) html += element("th", column.title, column.is_figure);
  if (bars != 0) html += R"(<th class="bars">)";
  for (std::size_t bar = 0; bar < bars; ++bar) {
    html += concat(R"(<i class=")", colour_of(bar, bars), R"("></i>)", escaped(section.bar_names[bar]));
  }
  html += bars != 0 ? "</th></tr>\n" : "</tr>\n";
  for (std::size_t place = begin; place < end; ++place) {
    const Page::Row& row = section.rows[place];
    html += "<tr>";
    for (std::size_t i = 0; i < row.cells.size(); ++i)
      html += element("td", row.cells[i], section.columns[i].is_figure);
    if (bars != 0) html += R"(<td class="bars">)";
    for (std::size_t bar = 0; bar < bars; ++bar) {
      html += concat(R"(<div class=")", colour_of(bar, bars), R"(" style="width:)",
                     decimal(100 * share(row.bars[bar], longest), 1), R"(%"></div>)");
    }
    html += bars != 0 ? "</td></tr>\n" : "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string html_section(const Page::Section& section) {
  std::string html = element("h2", section.title) + element("p", section.note) + "\n";
  for (const auto& [caption, draw] : section.charts) {
    html += concat("<figure>", caption.empty() ? "" : element("figcaption", caption), draw(), "</figure>\n");
  }
  const std::size_t rows = section.rows.size();
  const std::size_t shown = std::min(rows, section.most_rows);
  const std::size_t folded = std::min(rows - shown, kMostFoldedRows);
  if (shown != 0) html += html_table(section, 0, shown);
  if (folded == 0) return html;
  const std::string of_all = folded < rows - shown ? " of " + whole_number(rows - shown) : "";
  return concat(html, "<details>", element("summary", concat(folded, of_all, " more")),
                html_table(section, shown, shown + folded), "</details>\n");
}

}  // namespace

std::string html_of(const Page& page) {
  std::string html = concat(kHead, element("title", page.title), "</head><body>\n", element("h1", page.title), "\n");
  for (const std::string& subject : page.subjects) html += element("p", subject) + "\n";
  html += concat(R"(<div class="summary">)", element("strong", page.verdict), "<ul>\n");
  for (const std::string& finding : page.findings) html += element("li", finding) + "\n";
  html += "</ul></div>\n";
  for (const Page::Section& section : page.sections) html += html_section(section);
  return html + "</body></html>\n";
}

}  // namespace fairlead::report
