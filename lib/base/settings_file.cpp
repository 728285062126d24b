#include "base/settings_file.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/words.h"

namespace fairlead {
namespace {

constexpr std::pair<std::string_view, std::string_view> kPlainForms[] = {
    {"\r\n", "\n"},  {"\r", "\n"},    {"\uFEFF", ""},   {"\u200B", ""},   {"\u00A0", " "}, {"\u202F", " "},
    {"\u2018", "'"}, {"\u2019", "'"}, {"\u201C", "\""}, {"\u201D", "\""}, {"\x1A", ""}};

void append_utf8(std::string& text, std::uint32_t code) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::uint32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLeads[tail] | code >> 6 * tail);
  for (int left = tail - 1; left >= 0; --left) text += static_cast<char>(0x80 | (code >> 6 * left & 0x3F));
}

/// `bytes` starts with a byte-order mark.
std::string from_utf16(std::string_view bytes) {
  const std::size_t high = bytes.front() == '\xFE' ? 0 : 1;
  std::string text;
  std::uint32_t leading = 0;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    const std::uint32_t unit =
        static_cast<unsigned char>(bytes[at + high]) << 8 | static_cast<unsigned char>(bytes[at + 1 - high]);
    if (unit >> 10 == 0xD800 >> 10) {
      leading = unit & 0x3FF;
    } else {
      append_utf8(text, unit >> 10 == 0xDC00 >> 10 ? 0x10000 + (leading << 10 | (unit & 0x3FF)) : unit);
    }
  }
  return text;
}

std::string made_plain(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto* form = std::ranges::find_if(kPlainForms, [&](const auto& one) { return text.starts_with(one.first); });
    const bool found = form != std::end(kPlainForms);
    plain += found ? form->second : text.substr(0, 1);
    text.remove_prefix(found ? form->first.size() : 1);
  }
  return plain;
}

bool is_quote(char c) { return c == '"' || c == '\''; }

std::string_view without_comment(std::string_view line) {
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char before = at == 0 ? ' ' : line[at - 1];
    const bool starts_word = before == ' ' || before == '\t';
    if (line[at] == '#' && (starts_word || is_quote(before))) return line.substr(0, at);
    if (is_quote(line[at]) && (starts_word || before == '=' || before == ':')) {
      at = std::min(line.find(line[at], at + 1), line.size());
    }
  }
  return line;
}

std::string_view unquoted(std::string_view value) {
  if (value.empty() || !is_quote(value.front())) return value;
  if (value.size() < 2 || value.back() != value.front()) throw Error("the value does not end with its closing quote");
  return value.substr(1, value.size() - 2);
}

}  // namespace

std::optional<std::string> read_text_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    // A folder that cannot be entered is common: HOME often stays as it was after a change of user.
    if (errno == ENOENT || errno == ENOTDIR || errno == EACCES) return std::nullopt;
    throw Error(std::strerror(errno));
  }
  if (!S_ISREG(status.st_mode)) throw Error("it is not a regular file");
  const std::size_t bytes = status.st_size;
  if (bytes > kLargestTextFile) throw Error("it is larger than the limit of ", kLargestTextFile >> 10, " KiB");
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  if (file == nullptr) throw Error(std::strerror(errno));
  std::string text(bytes, '\0');
  text.resize(std::fread(text.data(), 1, bytes, file.get()));
  if (std::ferror(file.get()) != 0) throw Error(std::strerror(errno));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = from_utf16(text);
  if (text.find('\0') != std::string::npos) throw Error("it is not text; save it as UTF-8");
  return made_plain(text);
}

std::vector<Line> meaningful_lines(std::string_view text) {
  std::vector<Line> lines;
  for (std::size_t start = 0, number = 1; start < text.size(); ++number) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = trim(without_comment(text.substr(start, end - start)));
    if (!line.empty()) lines.push_back({number, std::string(line)});
    start = end + 1;
  }
  return lines;
}

Assignment parse_assignment(std::string_view line) {
  const std::size_t sign = line.find_first_of("=:");
  std::vector<std::string> words = split(line.substr(0, sign), " \t");
  if (words.size() > 1 && lower_case(words.front()) == "export") words.erase(words.begin());
  if (sign == std::string_view::npos || words.empty()) throw Error("it is not of the form NAME = VALUE");
  return {join(words, "_"), std::string(unquoted(trim(line.substr(sign + 1))))};
}

}  // namespace fairlead
