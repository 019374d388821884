#include "runtime/speed_estimate.h"

#include <algorithm>

namespace mf {
namespace {

// A launch and the barrier before it, however little it does. An H100 takes about this long.
constexpr double kLaunchSeconds = 4e-6;

}  // namespace

void SpeedEstimate::note(const Load& load, double seconds) {
  if (seconds <= 0 || load.cost <= 0) return;
  // Follows a change of the GPU's clock within a few frames, while one odd frame moves it only partly.
  constexpr double kMemory = 0.6;
  // For a GPU whose launches are quicker than assumed.
  constexpr double kLeastShare = 0.25;
  cost_ = kMemory * cost_ + load.cost;
  cost_seconds_ =
      kMemory * cost_seconds_ + std::max(seconds - load.launches * kLaunchSeconds, kLeastShare * seconds);
}

std::optional<double> SpeedEstimate::expected_seconds(const Load& load) const {
  if (cost_ == 0) return std::nullopt;
  return load.launches * kLaunchSeconds + load.cost * cost_seconds_ / cost_;
}

}  // namespace mf
