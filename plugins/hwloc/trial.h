#pragma once

#include <functional>

namespace fairlead::hwloc {

inline constexpr unsigned kLongestTrialSeconds = 10;

/// Runs `load` in a child process, as hwloc crashes on some damaged files and explains others only on standard error.
/// Throws Error, with what hwloc said, unless `load` returns in time.
void try_in_child(const std::function<void()>& load);

}  // namespace fairlead::hwloc
