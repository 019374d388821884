#include "cpu/direct_conv.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace mf::cpu {
namespace {

constexpr int kFilterTaps = 9;

// Appends [channel][3][3] around (x, y). The source's pixels are 2^shift times as large as those.
float* gather_window(const FeatureMap& source, int channels, int shift, int x, int y, float* window) {
  for (int tap = 0; tap < kFilterTaps; ++tap) {
    const int column = (x + tap % 3 - 1) >> shift;
    const int row = (y + tap / 3 - 1) >> shift;
    const bool is_inside = source.holds(column, row);
    for (int channel = 0; channel < channels; ++channel) {
      window[channel * kFilterTaps + tap] =
          is_inside ? source.at(channel / kBlock, column, row)[channel % kBlock] : 0;
    }
  }
  return window + channels * kFilterTaps;
}

}  // namespace

float dot_product(std::span<const float> window, const float* weights) {
  // Separate totals let the compiler use vectors.
  std::array<float, kMaxLanes> totals{};
  size_t first = 0;
  for (; first + totals.size() <= window.size(); first += totals.size())
    for (size_t i = 0; i < totals.size(); ++i) totals[i] += window[first + i] * weights[first + i];
  for (size_t i = first; i < window.size(); ++i) totals[0] += window[i] * weights[i];
  return std::accumulate(totals.begin(), totals.end(), 0.0F);
}

bool has_nan(std::span<const float> values) {
  return std::ranges::any_of(values, [](float value) { return std::isnan(value); });
}

void convolve_directly(const ConvJob& job, const Rect& area, float* scratch) {
  const ConvStep& step = *job.step;
  const Rect part = intersection(area, job.grid.area);
  const int scale = job.pool ? 2 : 1;
  for (int y = part.y0; y < part.y1; ++y) {
    for (int x = part.x0; x < part.x1; ++x) {
      float* fine = gather_window(job.coarse, step.coarse_channels, 1, x, y, scratch);
      const std::span window(scratch, gather_window(job.fine, step.fine_channels, 0, x, y, fine));
      // A NaN soon fills a network's later layers, where this spares all the products.
      const bool is_spoilt = has_nan(window);
      const bool is_first = x % scale == 0 && y % scale == 0;
      for (int channel = 0; channel < job.layout->columns(); ++channel) {
        float sum = 0;
        if (channel < step.output_channels)
          sum = is_spoilt ? NAN
                          : step.bias[channel] + dot_product(window, &step.weights[channel * window.size()]);
        if (job.relu && sum < 0) sum = 0;
        float& result = job.output.at(channel / kBlock, x / scale, y / scale)[channel % kBlock];
        if (is_first || sum > result || std::isnan(sum)) result = sum;
      }
    }
  }
}

}  // namespace mf::cpu
