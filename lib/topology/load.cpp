#include "topology/load.h"

#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/settings_file.h"
#include "base/words.h"
#include "topology/description.h"
#include "topology/document.h"

namespace fairlead::topology {
namespace {

namespace fs = std::filesystem;

bool is_xml(const std::string& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  if (lower_case(fs::path(path).extension().string()) == ".xml") return true;
  std::string start(256, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), static_cast<std::streamsize>(start.size()));
  const std::size_t first = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string::npos && start[first] == '<';
}

Graph load_description(const std::string& path) {
  std::optional<std::string> text;
  try {
    text = read_text_file(path);
  } catch (const Error& error) {
    throw Error("cannot read ", path, ": ", error.what());
  }
  if (!text) throw Error("cannot read ", path, ": there is no such file");
  return parse_description(*text, path);
}

Graph load_discovered(const std::string& xml_path, const Discover& discover) {
  try {
    Graph graph = discover(xml_path);
    graph.name = xml_path.empty() ? "this machine" : fs::path(xml_path).stem().string();
    return graph;
  } catch (const Error& error) {
    throw Error("cannot read ", xml_path.empty() ? "this machine's topology" : xml_path, ": ", error.what());
  }
}

/// "DGX A100" is dgx-a100, and "dgx2" is dgx-2.
std::string comparable(std::string_view name) { return lower_case(join(split(name, " \t-_"), "")); }

std::optional<std::string> find_machine(std::string_view name, const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    for (const std::string& machine : machine_names({folder})) {
      if (comparable(machine) == comparable(name)) return concat(folder, "/", machine, ".toml");
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> machine_names(const std::vector<std::string>& folders) {
  std::set<std::string> names;
  for (const std::string& folder : folders) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      if (entry->path().extension() == ".toml") names.insert(entry->path().stem());
    }
  }
  return {names.begin(), names.end()};
}

Graph load(std::string_view source, const std::vector<std::string>& folders, const Discover& discover) {
  if (comparable(source) == "local" || source.empty()) return load_discovered("", discover);
  // Names come first, so that they mean the same in every folder; "./NAME" is the file.
  if (const std::optional<std::string> machine = find_machine(source, folders)) return load_description(*machine);
  const std::string path(source);
  std::error_code ignored;
  if (path.find_first_of("/.") == std::string::npos && !fs::exists(path, ignored)) {
    std::vector<std::string> names = machine_names(folders);
    names.emplace_back("local");
    throw Error("there is no machine or file called ", in_quotes(source), suggestion(source, names));
  }
  return is_xml(path) ? load_discovered(path, discover) : load_description(path);
}

}  // namespace fairlead::topology
