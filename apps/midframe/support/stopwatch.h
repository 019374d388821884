#pragma once

#include <chrono>

#include "base/steady_clock.h"

namespace midframe::tool {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(mf::SteadyClock::now() - start_).count();
  }

 private:
  mf::SteadyClock::time_point start_ = mf::SteadyClock::now();
};

}  // namespace midframe::tool
