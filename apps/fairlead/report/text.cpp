#include <algorithm>

#include "base/text.h"
#include "base/words.h"
#include "report/figures.h"
#include "report/page.h"

namespace fairlead::report {
namespace {

constexpr std::size_t kLineWidth = 100;

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string wrapped(std::string_view text, const std::string& lead = "") {
  std::string lines;
  std::string line;
  for (const std::string& word : split(text, " ")) {
    if (!line.empty() && lead.size() + width_of(line) + 1 + width_of(word) > kLineWidth) {
      lines += concat(line, "\n", std::string(lead.size(), ' '));
      line.clear();
    }
    line += line.empty() ? word : " " + word;
  }
  return concat(lead, lines, line, "\n");
}

std::string plain_table(const Page::Section& section) {
  std::vector<std::vector<std::string>> lines(1);
  for (const Page::Column& column : section.columns) lines[0].push_back(column.title);
  const std::size_t shown = std::min(section.rows.size(), section.most_rows);
  for (std::size_t row = 0; row < shown; ++row) lines.push_back(section.rows[row].cells);
  std::vector<std::size_t> widths(section.columns.size());
  for (const auto& cells : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], width_of(cells[i]));
  }
  std::string text;
  for (const auto& cells : lines) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const std::string padding(widths[i] - width_of(cells[i]), ' ');
      line += section.columns[i].is_figure ? concat("  ", padding, cells[i]) : concat("  ", cells[i], padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  if (shown < section.rows.size()) text += concat("  and ", whole_number(section.rows.size() - shown), " more\n");
  return text;
}

}  // namespace

std::string plain_text_of(const Page& page) {
  std::string text = wrapped(page.verdict);
  for (const std::string& finding : page.findings) text += wrapped(finding, "- ");
  text += concat("\n", page.title, "\n");
  for (const std::string& subject : page.subjects) text += wrapped(subject, "  ");
  for (const Page::Section& section : page.sections) {
    if (section.rows.empty()) continue;
    text += "\n" + wrapped(section.note.empty() ? section.title : concat(section.title, ". ", section.note));
    text += plain_table(section);
  }
  return text;
}

}  // namespace fairlead::report
