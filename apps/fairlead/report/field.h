#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/error.h"
#include "report/figures.h"

namespace fairlead::report {

/// A value in a report, which throws an Error with its place if it is not of the kind asked for. One that is absent
/// reads as zero or empty, as reports gain keys without changing their format.
class Field {
 public:
  explicit Field(const nlohmann::json& root) : json_(&root) {}

  bool is_absent() const { return json_ == nullptr || json_->is_null(); }
  /// Its key in an object.
  const std::string& key() const { return key_; }

  Field optional(const std::string& key) const {
    if (is_absent()) return {nullptr, place_of(key), key};
    expect(json_->is_object(), "an object");
    const auto found = json_->find(key);
    return {found == json_->end() ? nullptr : &*found, place_of(key), key};
  }

  Field operator[](const std::string& key) const {
    Field field = optional(key);
    if (field.is_absent()) throw Error(field.place_, " is missing");
    return field;
  }

  std::vector<Field> items() const {
    std::vector<Field> all;
    if (is_absent()) return all;
    expect(json_->is_array(), "a list");
    for (const nlohmann::json& item : *json_) all.push_back(child(item, concat(place_, "[", all.size(), "]"), ""));
    return all;
  }

  std::vector<Field> members() const {
    std::vector<Field> all;
    if (is_absent()) return all;
    expect(json_->is_object(), "an object");
    for (auto member = json_->begin(); member != json_->end(); ++member) {
      const std::string key = printable(member.key());
      all.push_back(child(*member, place_of(key), key));
    }
    return all;
  }

  std::string text() const {
    if (is_absent()) return "";
    expect(json_->is_string(), "text");
    return printable(json_->get_ref<const std::string&>());
  }

  bool flag() const {
    if (is_absent()) return false;
    expect(json_->is_boolean(), "true or false");
    return json_->get<bool>();
  }

  std::uint64_t count() const {
    if (is_absent()) return 0;
    expect(json_->is_number_unsigned(), "a whole number, 0 or more");
    return json_->get<std::uint64_t>();
  }

  std::uint64_t count_within(std::uint64_t least, std::uint64_t most) const {
    const std::uint64_t value = count();
    if (value < least || value > most) throw Error(place_, " is ", value, ", but must be from ", least, " to ", most);
    return value;
  }

  double seconds() const {
    constexpr double kMostSeconds = 1e15;
    if (is_absent()) return 0;
    expect(json_->is_number() && json_->get<double>() >= 0 && json_->get<double>() < kMostSeconds, "a time in seconds");
    return json_->get<double>();
  }

  void expect(bool holds, const char* kind) const {
    if (!holds) throw Error(place_, " must be ", kind);
  }

 private:
  Field(const nlohmann::json* json, std::string place, std::string key)
      : json_(json), place_(std::move(place)), key_(std::move(key)) {}

  static Field child(const nlohmann::json& json, const std::string& place, const std::string& key) {
    if (json.is_null()) throw Error(place, " is missing");
    return {&json, place, key};
  }
  std::string place_of(const std::string& key) const { return place_.empty() ? key : concat(place_, ".", key); }

  const nlohmann::json* json_;
  std::string place_;
  std::string key_;
};

}  // namespace fairlead::report
