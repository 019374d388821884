#pragma once

#include <array>

#include "cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// The transforms do little arithmetic for the memory that they touch, and the products do much. So the
// products fetch the transforms' rows into L2, a few cache lines at each step.
class Prefetcher {
 public:
  // Rows past the capacity are left to the hardware.
  void add(const FeatureMap& features, int blocks, const Rect& rect) {
    if (rect.empty()) return;
    for (int block = 0; block < blocks; ++block) {
      for (int y = rect.y0; y < rect.y1 && count_ < kCapacity; ++y) {
        const float* first = features.at(block, rect.x0, y);
        rows_[count_++] = {first, first + rect.width() * kBlock};
        lines_ += rect.width();
      }
    }
  }

  void spread_over(int steps) { lines_per_step_ = lines_ / std::max(steps - count_, 1) + 1; }

  HWY_INLINE void step() {
    if (taken_ == count_) return;
    Row& row = rows_[taken_];
    const float* end = std::min(row.end, row.next + lines_per_step_ * kBlock);
    for (const float* line = row.next; line != end; line += kBlock) __builtin_prefetch(line, 0, 2);
    row.next = end;
    taken_ += end == row.end ? 1 : 0;
  }

 private:
  struct Row {
    const float* next;
    const float* end;
  };
  // Two runs of tiles, of 256 channels in and out.
  static constexpr int kCapacity = 320;

  std::array<Row, kCapacity> rows_;
  int count_ = 0;
  int taken_ = 0;
  int lines_ = 0;
  int lines_per_step_ = 0;
};

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
