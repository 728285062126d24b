#include "report/command.h"

#include <filesystem>
#include <fstream>
#include <iostream>

#include "base/error.h"
#include "report/comparison.h"
#include "report/figures.h"
#include "report/json.h"
#include "report/output.h"
#include "report/page.h"

namespace fairlead::report {
namespace {

void write_html(const std::string& path, const Page& page) {
  try {
    // `--html a.json b.json` is an easy slip, and a run may have taken days.
    if (std::error_code none; std::filesystem::is_regular_file(path, none) && std::ifstream(path).get() == '{') {
      throw Error("it holds JSON, such as a report; give --html a file of its own");
    }
    write_whole(path, html_of(page));
  } catch (const Error& error) {
    throw Error("cannot write ", printable(path), ": ", error.what());
  }
}

template <typename Subject>
void present(const Subject& subject, const Arguments& arguments) {
  const Page page = page_of(subject);
  if (arguments.html) write_html(*arguments.html, page);
  if (arguments.json) std::cout << json_of(subject, page);
  if (!arguments.json && !arguments.html) std::cout << plain_text_of(page);
}

}  // namespace

void run(const Arguments& arguments) {
  const Run first = read_run(arguments.file);
  if (!arguments.second) return present(first, arguments);
  const Run second = read_run(*arguments.second);
  present(compare(first, second), arguments);
}

}  // namespace fairlead::report
