#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace fairlead::hwloc {

inline constexpr std::size_t kDeepestXml = 64;

/// Writes XML the way hwloc does, without comments or other spellings. Inside a plugin, hwloc often cannot use libxml2,
/// and its own parser reads nothing else. Throws Error, with the line, if the XML is malformed or not a topology.
std::string plain_xml(std::string_view xml);

}  // namespace fairlead::hwloc
