#pragma once

#include <optional>
#include <string>

namespace fairlead::explain {

/// The command line, as typed.
struct Arguments {
  using Text = std::optional<std::string>;

  Text topology;
  Text from;
  Text to;
  Text bytes;
  Text collective;
  Text memory;
  Text ranks;
  Text ranks_per_node;
  Text svg;
  bool strided = false;
  bool json = false;
};

/// Prints the answer. Throws Error.
void run(const Arguments& arguments);

}  // namespace fairlead::explain
