#pragma once

#include <optional>

#include "runtime/recorder.h"

namespace mf {

// How fast a GPU has lately run one object's recordings.
class SpeedEstimate {
 public:
  void note(const Load& load, double seconds);
  // Unset until some work has been timed.
  [[nodiscard]] std::optional<double> expected_seconds(const Load& load) const;

 private:
  // Their ratio is a moving average weighted by cost, so that a job's small last slice counts for little.
  double cost_ = 0;
  double cost_seconds_ = 0;
};

}  // namespace mf
