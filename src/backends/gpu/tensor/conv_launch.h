// The host's side of kernels/tensor/conv_launch.slang: what float and integer convolutions share.
#pragma once

#include "backends/gpu/device_caps.h"
#include "backends/gpu/tensor/tiles.h"

namespace mf::gpu {

struct ConvParameters {
  using Layout = std::array<int32_t, 4>;

  int32_t rows = 0;
  int32_t columns = 0;
  int32_t channels = 0;
  int32_t workgroups = 0;
  Extent size;
  Extent source_size;
  int32_t weights_start = 0;
  int32_t tables_start = 0;
  std::array<int32_t, 2> limits{};
  Layout output{};
  Layout source{};
  Layout residual{};
};

// The weights as a kernel multiplies them: [output channel][tap][input channel].
struct ConvFactors {
  std::span<const std::byte> bytes;
  int element_bytes = 0;
  // For integers, what pads each channel's weights so that they add nothing. Empty for zero.
  std::vector<int8_t> padding;
  std::shared_ptr<const void> owner;  // Of `bytes`, unless they are the plan's.
};

// Packs one weight after another.
class WeightWriter {
 public:
  WeightWriter(const ConvFactors& factors, int depth, std::byte* first)
      : factors_(factors), depth_(depth), next_(first) {}

  // The weight at `at_depth` of a channel; or padding, where either is negative or the depth is passed.
  void put(int channel, int at_depth);

 private:
  const ConvFactors& factors_;
  int depth_;
  std::byte* next_;
};

// The first entry of a layout.
enum WeightOrder { kDepthwiseOrder, kPortableOrder, kMatrixOrder, kStagedOrder };

class ConvLaunch : public LaunchWriter {
 public:
  ConvLaunch(const TensorStep& step, const work::Filter& filter, bool upsamples);

  // Whether the groups are too narrow for a product.
  [[nodiscard]] bool is_depthwise() const { return is_depthwise_; }
  // The output channel of each place among the kernel's columns, which are padded to quads; -1 for those.
  [[nodiscard]] std::vector<int> column_channels() const;

  // The largest pieces, up to kRunBytes, in which a tap's channels can be loaded.
  [[nodiscard]] int piece_bytes(int element_bytes) const;

  // Each of these ends the stored data with the weights, after 16 bytes that are all `outside`.
  // `suffix` ends the kernel's name. A depthwise kernel takes integer weights as whole words.
  StepKernel finish_depthwise(const std::string& suffix, const ConvFactors& factors);
  // `matrices` are the standard ones for its factors, where it may use them.
  StepKernel finish_product(const std::string& suffix, const ConvFactors& factors, const DeviceCaps& caps,
                            const std::optional<StandardShape>& matrices);
  StepKernel finish_matrices(const ConvFactors& factors, const LaneGrid& grid);
  // For bytes whose zero point is 0. Nothing, and no change, where a patch does not fit or is mostly empty.
  std::optional<StepKernel> finish_staged(const ConvFactors& factors, const LaneGrid& grid, int table_bytes);

  ConvParameters parameters;
  std::byte outside{};

 private:
  void describe_geometry(bool upsamples);
  void describe_layouts(const TensorStep& step, const Shape& source, bool upsamples);
  [[nodiscard]] int depth() const { return taps_ * parameters.channels; }
  [[nodiscard]] ProductSize size(int depth_runs) const {
    return {groups_, parameters.rows, parameters.columns, depth_runs};
  }
  // `order` may be called later, so it holds copies. `layout` has all that it depends on, beside the filter's
  // shape.
  void pack_later(const ConvFactors& factors, int64_t count, std::vector<int> layout,
                  std::function<void(WeightWriter&)> order);
  // Nothing where a patch does not fit or is mostly empty. A tap's channels are `tap_runs` loads.
  std::optional<StepKernel> finish_patches(const std::string& suffix, int tap_runs, const DeviceCaps& caps);
  StepKernel finish_tiling(const Tiling& tiling);

  int groups_;
  bool is_depthwise_;
  op::Conv geometry_;
  int taps_across_ = 0;
  int taps_ = 0;
  int group_columns_ = 0;
  bool has_padding_ = false;
  int source_alignment_ = 1;  // In elements.
};

}  // namespace mf::gpu
