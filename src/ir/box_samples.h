// Where op::RoiAlign samples. The arithmetic is fp32 by definition, since a rounding can add a row of
// samples. backends/gpu/kernels/tensor/roi_align.slang does the same.
#pragma once

#include <algorithm>
#include <cmath>

#include "ir/operators.h"

namespace mf {

// One of the two axes of a box.
class BoxSamples {
 public:
  BoxSamples(const op::RoiAlign& align, float from, float to, int bins, int extent) : extent_(extent) {
    const float shift = align.has_half_pixels ? 0.5F : 0;
    from = from * align.scale;
    to = to * align.scale;
    const bool is_sound = std::abs(from) <= op::kMaxSampledExtent && std::abs(to) <= op::kMaxSampledExtent;
    if (!is_sound) return;
    start_ = from - shift;
    const float length = align.has_half_pixels ? to - shift - start_ : std::max(to - start_, 1.0F);
    bin_length_ = length / static_cast<float>(bins);
    is_adaptive_ = align.samples == 0;
    count_ = is_adaptive_ ? std::max(static_cast<int>(std::ceil(bin_length_)), 0) : align.samples;
  }

  // In each bin. 0 for a box that gives zeros.
  [[nodiscard]] int count() const { return count_; }
  // The most that visit() finds in a bin: adaptive samples are over half a pixel apart.
  static constexpr int most_inside(int extent) { return std::max(2 * extent + 8, op::RoiAlign::kMaxSamples); }

  // Calls take(low, high, share) for each of a bin's samples that lies within a pixel of the map. `share` is
  // the weight of the pixel `high`. The time is bounded by the map's extent, however large the box is.
  template <class Take>
  void visit(int bin, const Take& take) const {
    const float origin = start_ + static_cast<float>(bin) * bin_length_;
    const auto count = static_cast<float>(count_);
    int first = 0;
    if (is_adaptive_ && count_ > 2)
      first = static_cast<int>(std::clamp((-1 - origin) / (bin_length_ / count) - 2, 0.0F, count));
    for (int i = first; i < std::min(count_, first + most_inside(extent_)); ++i) {
      const float place = origin + (static_cast<float>(i) + 0.5F) * bin_length_ / count;
      if (is_adaptive_ && place > static_cast<float>(extent_)) break;
      if (place < -1 || place > static_cast<float>(extent_)) continue;
      const float inside = std::clamp(place, 0.0F, static_cast<float>(extent_ - 1));
      const int low = static_cast<int>(inside);
      take(low, std::min(low + 1, extent_ - 1), inside - static_cast<float>(low));
    }
  }

 private:
  int extent_;
  int count_ = 0;
  bool is_adaptive_ = false;
  float start_ = 0;
  float bin_length_ = 0;
};

}  // namespace mf
