#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace midframe::tool {

// Interpolates between the two nearest samples, of which there must be at least one.
inline double quantile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  const double position = fraction * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<size_t>(position);
  const size_t above = std::min(below + 1, samples.size() - 1);
  return samples[below] + (samples[above] - samples[below]) * (position - static_cast<double>(below));
}

inline double median(const std::vector<double>& samples) { return quantile(samples, 0.5); }

}  // namespace midframe::tool
