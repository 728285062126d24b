#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace fairlead::report {

using Json = nlohmann::json;

inline std::string text_of(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace fairlead::report
