// The transforms do little arithmetic for the memory that they touch, and the matrix products do much. So
// the products fetch the transforms' rows into L2, a few cache lines at each step.
#pragma once

#include <algorithm>
#include <array>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

class RowList {
 public:
  struct Row {
    const float* next;
    const float* end;
  };
  // Lines are fetched this many at a time, to save on counting them.
  static constexpr int kBurst = 4;

  // Rows past the capacity are left to the hardware.
  void add(const BlockedView& blocked, int blocks, const Rect& rect) {
    if (rect.empty()) return;
    for (int block = 0; block < blocks; ++block) {
      for (int y = rect.y0; y < rect.y1 && count_ < kCapacity; ++y) {
        const float* first = blocked.at(block, rect.x0, y);
        rows_[count_++] = {first, first + rect.width() * kBlock};
        bursts_ += ceil_div(rect.width(), kBurst);
      }
    }
  }

  [[nodiscard]] const Row* begin() const { return rows_.data(); }
  [[nodiscard]] const Row* end() const { return rows_.data() + count_; }
  [[nodiscard]] int bursts() const { return bursts_; }

 private:
  // Two runs of tiles, of 256 channels in and out.
  static constexpr int kCapacity = 320;

  std::array<Row, kCapacity> rows_;
  int count_ = 0;
  int bursts_ = 0;
};

// Walks a list in about the given number of steps. Small, so that it can stay in registers.
class Prefetcher {
 public:
  Prefetcher(const RowList& rows, int steps)
      : later_(rows.begin()), end_(rows.end()), bursts_per_step_(ceil_div(rows.bursts(), steps)) {}

  HWY_INLINE void step() {
    for (int burst = 0; burst < bursts_per_step_; ++burst) {
      if (HWY_UNLIKELY(row_.next >= row_.end)) {
        if (later_ == end_) {
          bursts_per_step_ = 0;
          return;
        }
        row_ = *later_++;
      }
      for (int line = 0; line < RowList::kBurst; ++line) prefetch_to_l2(row_.next + line * kBlock);
      row_.next += RowList::kBurst * kBlock;
    }
  }

 private:
  RowList::Row row_{};
  const RowList::Row* later_;
  const RowList::Row* end_;
  int bursts_per_step_;
};

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
