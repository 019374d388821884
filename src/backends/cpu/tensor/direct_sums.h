// Finds the sums of a convolution between tensors that a fast form has spoilt, and takes them again one by
// one; see backends/cpu/direct_conv.h. Which those are does not depend on how the work was cut into items.
#pragma once

#include <array>

#include "backends/cpu/tensor/conv_tiling.h"

namespace mf::cpu {

// What Product::probe points to.
struct alignas(kCacheLineBytes) Probe {
  std::array<float, kMaxLanes> totals{};

  [[nodiscard]] bool is_finite() const;
};

// Whether the filter has weights of -0, which stand for taps that an output lacks and so carry no NaN.
bool has_gaps(const work::Filter& filter);

// For a convolution of floats with one group. `sums` is before the epilogue, in rows of the panel's width.
class DirectSums {
 public:
  DirectSums(const work::Conv& conv, const ConvTiling& tiling, const Primitives& primitives, Layout& scratch);

  // For products whose weights are padded with zeros, which turn what they should pass over into NaN.
  void mend_rows(const ConvItem& item, float* sums, std::byte* scratch) const;
  // For Winograd's tiles. It costs one pass over the sums unless some are spoilt.
  void mend_tiles(const ConvItem& item, float* sums, std::byte* scratch) const;

 private:
  using Columns = std::array<bool, kMaxPanelColumns>;

  // Over the channels, and summed over the pixels.
  [[nodiscard]] float mean_square(const float* sums, int pixels, const ConvPanel& panel) const;
  void mend_tile(const ConvItem& item, int tile, const Rect& pixels, float* sums, std::byte* scratch) const;
  // Takes the sums of the marked columns, for the pixel that starts at tap (x, y) of the item's row.
  void sum_pixel(const ConvItem& item, int row, int y, int x, const Columns& marks, float* sums,
                 std::byte* scratch) const;

  const work::Conv& conv_;
  const ConvTiling& tiling_;
  const Primitives& primitives_;
  int depth_;
  bool has_gaps_;
  Slot<float> window_;
  Slot<float> weights_;
};

}  // namespace mf::cpu
