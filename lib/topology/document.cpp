#include "topology/document.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdio>
#include <numeric>
#include <set>

#include "base/words.h"

namespace fairlead::topology {
namespace {

/// toml++ 3.3 meets some malformed text with an assertion, where it should give an error.
struct FailedAssertion {};

constexpr void expect_in_toml(bool holds) {
  if (!holds) throw FailedAssertion{};
}

}  // namespace
}  // namespace fairlead::topology

#undef NDEBUG  // Or its assertions become assumptions.
#define TOML_ASSERT(condition) fairlead::topology::expect_in_toml(static_cast<bool>(condition))
#define TOML_HEADER_ONLY 1
#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES 16
#include <toml++/toml.h>

namespace fairlead::topology {
namespace {

constexpr std::size_t kMostDotsInLine = 200;
constexpr std::size_t kMostChoicesShown = 20;

/// toml++ recurses once for each part of a dotted key, with no limit of its own.
void check_dots(std::string_view text) {
  std::size_t line = 1;
  std::size_t dots = 0;
  for (const char c : text) {
    if (c == '\n') {
      ++line;
      dots = 0;
    }
    if (c == '.' && ++dots > kMostDotsInLine) {
      throw Mistake(line, "the line has more dots than the limit of ", kMostDotsInLine);
    }
  }
}

/// Takes one letter off `text`. A byte that is not UTF-8 is read as Latin-1.
unsigned take_letter(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<std::size_t>(std::countl_one(first));
  const std::string_view tail = text.substr(1, bytes - 1);
  const bool is_utf8 = bytes >= 2 && bytes <= 4 && tail.size() == bytes - 1 &&
                       std::ranges::all_of(tail, [](char c) { return (c & 0xC0) == 0x80; });
  text.remove_prefix(is_utf8 ? bytes : 1);
  if (!is_utf8) return first;
  unsigned letter = first & 0x7FU >> bytes;
  for (const char c : tail) letter = letter << 6 | (c & 0x3FU);
  return letter;
}

/// Writes other letters as escapes, since some lead toml++ 3.3 into code that it marks as unreachable.
std::string in_ascii(std::string_view text) {
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  std::string ascii;
  while (!text.empty()) {
    const unsigned letter = take_letter(text);
    if (letter < 0x80) {
      ascii += static_cast<char>(letter);
    } else {
      char escape[16];
      std::snprintf(escape, sizeof escape, "\\U%08X", letter);
      ascii += escape;
    }
  }
  return ascii;
}

/// An assertion names no line, so this looks for the shortest start of `text` that fails one.
std::size_t line_of_failed_assertion(std::string_view text) {
  const auto passes = [text](std::size_t bytes) {
    try {
      static_cast<void>(toml::parse(text.substr(0, bytes)));
    } catch (const FailedAssertion&) {
      return false;
    } catch (const toml::parse_error&) {
      return true;
    }
    return true;
  };
  std::size_t good = 0;
  for (std::size_t bad = text.size(); bad - good > 1;) {
    const std::size_t middle = std::midpoint(good, bad);
    (passes(middle) ? good : bad) = middle;
  }
  return 1 + std::ranges::count(text.substr(0, good), '\n');
}

/// In 'literal' strings, the escapes that `in_ascii` wrote are still there. Of their letters, units need only micro.
std::string with_micro_signs(std::string text) {
  for (const std::string_view escape : {"\\U000000B5", "\\U000003BC"}) {
    for (std::size_t at = 0; (at = text.find(escape, at)) != std::string::npos;)
      text.replace(at, escape.size(), "\u00B5");
  }
  return text;
}

std::string scalar_of(const toml::node& node, const Value& value) {
  if (const auto* text = node.as_string()) return with_micro_signs(text->get());
  if (const auto* integer = node.as_integer()) return concat(integer->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  const auto* real = node.as_floating_point();
  if (real == nullptr) throw Mistake(value.line, in_quotes(value.key), " cannot be a date or a time");
  char digits[32];
  return {digits, std::to_chars(digits, digits + sizeof digits, real->get()).ptr};
}

Value convert(const toml::node& node, const std::string& key, std::size_t line);

void convert_table(const toml::table& table, Value& value) {
  std::vector<std::pair<const toml::key*, const toml::node*>> entries;
  for (const auto& [key, node] : table) entries.emplace_back(&key, &node);
  std::sort(entries.begin(), entries.end(),
            [](const auto& a, const auto& b) { return a.first->source().begin < b.first->source().begin; });
  std::set<std::string> seen;
  for (const auto& [key, node] : entries) {
    const std::size_t line = key->source().begin.line;
    const std::string name = plain_name(key->str());
    if (name.size() > kLongestName)
      throw Mistake(line, in_quotes(name), " is past the limit of ", kLongestName, " letters");
    if (!seen.insert(name).second) throw Mistake(line, in_quotes(name), " is given twice");
    value.items.push_back(convert(*node, name, line));
  }
}

Value convert(const toml::node& node, const std::string& key, std::size_t line) {
  Value value{Value::Shape::scalar, line, key};
  if (const auto* table = node.as_table()) {
    value.shape = Value::Shape::table;
    convert_table(*table, value);
  } else if (const auto* list = node.as_array()) {
    value.shape = Value::Shape::list;
    for (const toml::node& item : *list) value.items.push_back(convert(item, key, item.source().begin.line));
  } else {
    value.scalar = scalar_of(node, value);
  }
  return value;
}

/// The commonest slip is text without quotes, which toml++ reports as a faulty number or boolean.
std::string_view hint_for(std::string_view complaint) {
  for (const std::string_view sign : {"parsing value", "integer", "floating-point", "boolean", "key-value pair"}) {
    if (complaint.find(sign) != std::string_view::npos) return "; write NAME = VALUE, with quotes around text";
  }
  return "";
}

}  // namespace

std::string plain_name(std::string_view typed) { return lower_case(join(split(typed, " \t-_"), "_")); }

std::string suggestion(std::string_view typed, const std::vector<std::string>& choices) {
  if (choices.size() <= kMostChoicesShown) return "; the choices are " + join(choices, ", ");
  return concat("; did you mean ", nearest(typed, choices), "?");
}

const std::string& Value::text() const {
  if (shape != Shape::scalar) throw Mistake(line, in_quotes(key), " takes one value, not a list or a table");
  return scalar;
}

unsigned Value::count(std::size_t most) const {
  const std::string_view digits = trim(text());
  if (digits.find_first_not_of("0123456789") != std::string_view::npos ||
      digits.find_first_not_of('0') == std::string_view::npos) {
    throw Mistake(line, in_quotes(key), " takes a whole number from 1 up, not ", in_quotes(digits));
  }
  std::size_t number = SIZE_MAX;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (number > most) throw Mistake(line, in_quotes(key), " is past the limit of ", most);
  return static_cast<unsigned>(number);
}

const std::vector<Value>& Value::list() const {
  if (shape != Shape::list) throw Mistake(line, in_quotes(key), " takes a list: [ ... ]");
  return items;
}

const std::vector<Value>& Value::table() const {
  if (shape != Shape::table) throw Mistake(line, "a table, { NAME = VALUE, ... }, is expected for ", in_quotes(key));
  return items;
}

const Value* Value::find(std::string_view name) const {
  const auto found = std::ranges::find(table(), name, &Value::key);
  return found == items.end() ? nullptr : &*found;
}

const Value& Value::at(std::string_view name) const {
  const Value* value = find(name);
  if (value == nullptr) throw Mistake(line, in_quotes(name), " is missing from ", in_quotes(key));
  return *value;
}

void Value::allow_only(std::initializer_list<std::string_view> names) const {
  for (const Value& item : table()) {
    if (std::ranges::find(names, item.key) != names.end()) continue;
    throw Mistake(item.line, "unknown key ", in_quotes(item.key),
                  suggestion(item.key, std::vector<std::string>(names.begin(), names.end())));
  }
}

Value parse_toml(std::string_view text) {
  check_dots(text);
  const std::string ascii = in_ascii(text);
  try {
    return convert(toml::parse(ascii), "the file", 1);
  } catch (const FailedAssertion&) {
    throw Mistake(line_of_failed_assertion(ascii), "not valid TOML: a name or a value is malformed");
  } catch (const toml::parse_error& error) {
    throw Mistake(std::max<std::size_t>(error.source().begin.line, 1), "not valid TOML: ", error.description(),
                  hint_for(error.description()));
  }
}

}  // namespace fairlead::topology
