#pragma once

#include <chrono>

namespace fairlead {

using Seconds = std::chrono::duration<double>;
using Clock = std::chrono::steady_clock;

inline Seconds since(Clock::time_point start) { return Clock::now() - start; }

}  // namespace fairlead
