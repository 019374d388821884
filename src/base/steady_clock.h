#pragma once

#include <chrono>

namespace mf {

#ifdef _WIN32
// MinGW's steady_clock is the time of day, which can jump and counts whole microseconds.
struct SteadyClock {
  // NOLINTBEGIN(readability-identifier-naming)
  using duration = std::chrono::nanoseconds;
  using time_point = std::chrono::time_point<SteadyClock, duration>;
  // NOLINTEND(readability-identifier-naming)
  static time_point now();
};
#else
using SteadyClock = std::chrono::steady_clock;
#endif

}  // namespace mf
