// Copies and transforms wait on memory, and products do not. So the products fetch what the others will need
// into L2, a few cache lines with each group of rows.
#pragma once

#include <array>
#include <cstddef>

#include "backends/cpu/memory.h"

namespace mf::cpu {

class Fetcher {
 public:
  // Evenly spaced stretches of memory.
  struct Stretches {
    const std::byte* data = nullptr;
    int count = 0;
    ptrdiff_t bytes = 0;
    ptrdiff_t pitch = 0;
  };

  // At most three times.
  void add(const Stretches& stretches) {
    if (stretches.count <= 0 || stretches.bytes <= 0) return;
    left_[count_++] = stretches;
    lines_ += stretches.count * (stretches.bytes / kLine + 2);
  }

  // All is fetched by the time that this many rows have been announced.
  void spread_over(ptrdiff_t rows) { share_ = lines_ * kWhole / rows + 1; }

  void announce_rows(int rows) {
    for (owed_ += rows * share_; owed_ >= kWhole; owed_ -= kWhole, offset_ += kLine) {
      if (offset_ >= bytes_ && !start_stretch()) return;
      __builtin_prefetch(data_ + offset_, 0, 2);
    }
  }

 private:
  static constexpr ptrdiff_t kLine = kCacheLineBytes;
  static constexpr ptrdiff_t kWhole = 256;  // Shares of a line.

  bool start_stretch() {
    if (count_ == 0) {
      share_ = owed_ = 0;
      return false;
    }
    Stretches& stretches = left_[count_ - 1];
    data_ = stretches.data;
    bytes_ = stretches.bytes + kLine - 1;
    offset_ = 0;
    stretches.data += stretches.pitch;
    if (--stretches.count == 0) --count_;
    return true;
  }

  std::array<Stretches, 3> left_;
  int count_ = 0;
  ptrdiff_t lines_ = 0;
  ptrdiff_t share_ = 0;
  ptrdiff_t owed_ = 0;
  const std::byte* data_ = nullptr;
  ptrdiff_t bytes_ = 0;
  ptrdiff_t offset_ = 0;
};

}  // namespace mf::cpu
