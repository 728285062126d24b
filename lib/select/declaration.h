#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/cost.h"
#include "fairlead/plugin.h"

namespace fairlead {

/// What a transport serves, from its file transport-NAME.conf. With it a transport is priced without its plugin.
struct Declaration {
  enum class Peers : std::uint8_t { kAll, kOnNode, kOffNode };

  std::string name;
  std::vector<std::string> links;
  std::vector<std::string> read_links;  ///< Those of `links` over which it reads in place.
  std::uint32_t carries = 0;            ///< Bit N: its fragments go from and to fairlead_memory_kind N.
  std::uint32_t reads = 0;
  std::uint32_t stages = 0;  ///< The kinds that it copies to and from host memory for other transports.
  Peers peers = Peers::kAll;
  bool uses_pipe = false;  ///< As FAIRLEAD_USES_PIPE. It then has one rail.
  std::size_t max_fragment = std::size_t{64} << 10;
  /// What its software allows, however fast the links.
  Cost best_wire;
  Cost best_read;
};

/// Throws Error that starts with "FILE:LINE: ", or "FILE: " for what is missing.
Declaration parse_declaration(const std::string& name, std::string_view text, const std::string& file);

/// By name. Of several files with one name the first that is sound holds; the others before it add to `warnings`.
std::vector<Declaration> find_declarations(const std::vector<std::string>& folders, std::vector<std::string>& warnings);

}  // namespace fairlead
