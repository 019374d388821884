// The sums of a 3x3 convolution between tensors, by Winograd's tiles.
#pragma once

#include <array>

#include "backends/cpu/tensor/conv_tiling.h"

namespace mf::cpu {

// The filter has the form for tiles, and they are likely to be faster than `direct`.
bool tiles_pay(TileForm form, const work::Filter& filter, const ConvInput& direct, const TensorStep& step,
               const Primitives& primitives);

// The largest integer weight whose transform fits a short.
constexpr int kLargestTileWeight = INT16_MAX / 144;

class TileMultiplier {
 public:
  // One input channel's weights for one output channel, row by row.
  using Taps = std::array<float, 9>;

  TileMultiplier(TileForm form, const ConvTiling& tiling, const Primitives& primitives, Layout& held,
                 Layout& scratch);

  // taps_of(output channel, input channel) gives the Taps.
  template <class TapsOf>
  void pack(const ConvPanel& panel, std::byte* held, const TapsOf& taps_of) const {
    std::fill_n(weights_of(panel, held), static_cast<size_t>(positions_) * depth_ * panel.width, 0.0F);
    for (int input = 0; input < panel.channels; ++input)
      for (int column = 0; column < panel.columns; ++column)
        pack_taps(taps_of(panel.first + column, input), panel, input, column, held);
  }

  // Leaves a row of the panel's width in `sums` for each of the item's pixels. There must be room for the
  // tiling's most.
  void run(const ConvItem& item, const float* bias, float* sums, std::byte* held, std::byte* scratch) const;

  [[nodiscard]] double steps() const { return tiling_.sums() * positions_ * depth_; }

 private:
  [[nodiscard]] float* weights_of(const ConvPanel& panel, std::byte* held) const {
    return weights_.in(held) + panel.padded_first * positions_ * depth_;
  }
  void pack_taps(const Taps& taps, const ConvPanel& panel, int input, int column, std::byte* held) const;

  TileForm form_;
  const ConvTiling& tiling_;
  const Primitives& primitives_;
  int positions_;
  int depth_;
  ptrdiff_t input_pitch_;
  ptrdiff_t product_pitch_;
  Slot<float> weights_;  // [panel][position][depth][the panel's columns]
  Slot<float> inputs_;
  Slot<float> products_;
};

}  // namespace mf::cpu
