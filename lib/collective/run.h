#pragma once

#include <cstddef>

namespace fairlead::collective {

/// A collective call under way. The caller keeps it in place, and makes the engine progress, until it is done.
struct Run {
  bool done = false;
  // Members disagreed on a size. Only those that met the difference know.
  bool truncated = false;   ///< Some data did not fit, and the excess was dropped.
  bool fell_short = false;  ///< There was less data than expected.

  void check_fit(std::size_t offered, std::size_t room) {
    if (offered != room) [[unlikely]] {
      (offered > room ? truncated : fell_short) = true;
    }
  }
};

}  // namespace fairlead::collective
