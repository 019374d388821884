#include "backends/cpu/direct_conv.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace mf::cpu {
namespace {

constexpr int kFilterTaps = 9;

// Appends [channel][3][3] around (x, y). The source's pixels are 2^shift times as large as those.
float* gather_window(const BlockedView& source, int channels, int shift, int x, int y, float* window) {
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

float largest_magnitude(std::span<const float> values) {
  // Compared as integers, which the compiler may do with vectors.
  int32_t largest = 0;
  for (const float value : values) largest = std::max(largest, std::bit_cast<int32_t>(value) & INT32_MAX);
  return std::bit_cast<float>(largest);
}

float peak_at(const BlockedView& source, int channels, int x, int y) {
  float peak = 0;
  for (int first = 0; first < channels && source.holds(x, y); first += kBlock) {
    const auto count = static_cast<size_t>(std::min(kBlock, channels - first));
    peak = std::max(peak, largest_magnitude({source.at(first / kBlock, x, y), count}));
  }
  return peak;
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

bool has_outlier(const ConvJob& job, const Rect& area) {
  // A tile's error follows its largest input, so at this ratio an output has lost six more bits.
  constexpr float kDwarfs = 0x1p6F;
  const Rect part = intersection(area, job.grid.area);
  std::array<std::array<float, kPatch>, kPatch> peaks{};
  for (int y = part.y0 - 1; y <= part.y1; ++y) {
    for (int x = part.x0 - 1; x <= part.x1; ++x) {
      peaks[y + 1 - part.y0][x + 1 - part.x0] =
          std::max(peak_at(job.fine, job.step->fine_channels, x, y),
                   peak_at(job.coarse, job.step->coarse_channels, x >> 1, y >> 1));
    }
  }
  float largest = 0;
  float least = kInfinity;
  for (int y = 0; y < part.height(); ++y) {
    for (int x = 0; x < part.width(); ++x) {
      float own = 0;
      for (int tap = 0; tap < kFilterTaps; ++tap) own = std::max(own, peaks[y + tap / 3][x + tap % 3]);
      largest = std::max(largest, own);
      least = std::min(least, own);
    }
  }
  return largest > kDwarfs * least;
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
