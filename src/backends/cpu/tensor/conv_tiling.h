// A convolution as products. The rows are the pixels of a tile, the columns are a panel of output channels,
// and the depth runs over the filter. A tile's input is read in place, or from a patch: a padded, converted
// copy.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "backends/cpu/tensor/panels.h"

namespace mf::cpu {

// How the product wants its input.
struct ConvInput {
  // Shorts are less their zero point, and bytes are unsigned.
  enum Form { kFloats, kShorts, kBytes } form = kFloats;
  bool is_depthwise = false;
  bool is_sparse = false;  // For Primitives::multiply_sparse.
  bool upsamples = false;
  int zero = 0;  // In the source's type. It is also the padding.
  // Where set, a row is one of Winograd's tiles, and the depth runs over the channels alone.
  std::optional<TileForm> tiles;
  // Words that a product reads side by side.
  int lanes = 1;

  [[nodiscard]] int element_bytes() const { return form == kFloats ? 4 : form == kShorts ? 2 : 1; }
  // Those that a product takes at each step.
  [[nodiscard]] int step_elements() const { return lanes * 4 / element_bytes(); }
};

// With one input channel for each output channel, and more than one of them.
bool is_depthwise(const work::Filter& filter);

struct ConvPanel : Panel {
  int first_channel = 0;  // Of the input's that it reads.
  int channels = 0;
  size_t padded_first = 0;  // The widths of the panels before.
};

// One panel of one tile.
struct ConvItem {
  int panel = 0;
  int height = 0;  // In the output's pixels.
  int width = 0;
  bool is_new_patch = false;  // To this worker.
  const std::byte* input = nullptr;
  const int32_t* rows = nullptr;
  Rows output;
  Rows residual;
  Fetcher* fetcher = nullptr;  // Where anything is worth fetching meanwhile.
};

// The depth in steps that each take several neighbouring elements.
struct WideSteps {
  struct Place {
    int step;
    int element;
  };
  std::vector<int32_t> offsets;
  std::vector<Place> places;  // For each position of the depth.
};

class ConvTiling {
 public:
  // Any second input of the step is a residual.
  ConvTiling(const work::Filter& filter, const ConvInput& input, const KernelSetup& setup, Layout& scratch);

  [[nodiscard]] const std::vector<ConvPanel>& panels() const { return panels_; }
  // Where each position of the depth is, from a row's first input.
  [[nodiscard]] const std::vector<int32_t>& steps() const { return steps_; }
  [[nodiscard]] WideSteps wide_steps() const;
  // The steps are for Primitives::multiply_pairs. A run of odd length has its last but one twice.
  [[nodiscard]] bool has_pairs() const { return has_pairs_; }
  [[nodiscard]] bool repeats_steps() const { return has_pairs_ && x_.taps * group_channels_ % 2 != 0; }
  // Where one of the filter's taps is, from a row's first input.
  [[nodiscard]] ptrdiff_t tap_offset(int y, int x) const {
    return y * (y_.is_unrolled ? 1 : ptrdiff_t{y_.dilation}) * row_pitch_ +
           x * (x_.is_unrolled ? 1 : ptrdiff_t{x_.dilation}) * pixel_pitch_;
  }
  [[nodiscard]] int most_rows() const { return y_.tile * (x_.tile / fold_); }
  [[nodiscard]] int most_pixels() const { return most_rows() * side_ * side_; }
  [[nodiscard]] TilePatch patch_of(const ConvItem& item) const {
    return {item.input, item.rows, row_pitch_, pixel_pitch_};
  }
  // The number of pixels that a row holds side by side. With few output channels, that fills the vectors.
  [[nodiscard]] int fold() const { return fold_; }
  [[nodiscard]] size_t padded_columns() const { return panels_.back().padded_first + panels_.back().width; }
  // Rows times padded columns.
  [[nodiscard]] double sums() const;

  [[nodiscard]] int channel_of(int column) const { return column % output_channels_; }
  // The index in the filter's weights for a column, at each position of the depth; -1 stands for zero.
  void list_weights(int column, std::vector<int32_t>& indices) const;

  // Calls visit(item, scratch) for each, on the run's threads.
  template <class Visit>
  void for_each_item(const TensorRun& run, double cycles, const Visit& visit) const {
    const int panels = static_cast<int>(panels_.size());
    run.set_for_all(staged_, {});
    run.spread(items(), cycles + copy_cycles(), Subnormals::kFlush,
               [&](const Batch& batch, std::byte* scratch) {
                 for (int item = batch.first; item < batch.end; ++item)
                   visit(prepare(run, item / panels, item % panels, scratch), scratch);
               });
  }

 private:
  struct Axis {
    int extent = 1;  // Of the output, in pixels or in Winograd's tiles.
    int source_extent = 1;
    int taps = 1;
    int stride = 1;
    int dilation = 1;
    int pad = 0;
    int tile = 1;
    // The patch has each output's taps side by side, which is smaller where strides or dilations skip much.
    bool is_unrolled = false;
    // Where not empty, what each of the source_extent positions stands for in the tensor.
    std::vector<int32_t> picks;

    [[nodiscard]] int tiles() const { return ceil_div(extent, tile); }
    [[nodiscard]] int64_t window(int outputs) const {
      return int64_t{outputs - 1} * stride + int64_t{taps - 1} * dilation + 1;
    }
    [[nodiscard]] bool is_padded() const { return pad != 0 || window(extent) > source_extent; }
    [[nodiscard]] bool is_plain() const { return !is_padded() && picks.empty(); }
    [[nodiscard]] int patch(int outputs) const {
      return is_unrolled ? outputs * taps : static_cast<int>(window(outputs));
    }
    [[nodiscard]] bool has(int64_t position) const { return position >= 0 && position < source_extent; }
    [[nodiscard]] int64_t picked(int64_t position) const {
      return picks.empty() ? position : picks[position];
    }
    // Of position `index` of the patch whose first output is `first`.
    [[nodiscard]] int64_t source(int first, int index) const {
      return int64_t{first} * stride - pad +
             (is_unrolled ? int64_t{index / taps} * stride + int64_t{index % taps} * dilation : index);
    }
  };

  // Batch, row and column.
  using Strides = std::array<ptrdiff_t, 3>;

  struct Tile {
    int batch = 0;
    int y = 0;
    int x = 0;
    int height = 0;
    int width = 0;
  };

  // What a worker's scratch holds.
  struct Staged {
    int index = -1;
    int first_channel = -1;
    Tile tile;
    Tile next;
    Fetcher fetcher;
  };

  [[nodiscard]] int items() const {
    return batches_ * y_.tiles() * x_.tiles() * static_cast<int>(panels_.size());
  }
  [[nodiscard]] double copy_cycles() const;

  void merge_axes();
  void choose_fold();
  void cut_for_workers(int groups, int workers);
  void cut_into_panels(int groups, int most_vectors);
  [[nodiscard]] int patch_channels() const;
  [[nodiscard]] bool has_cached_weights() const;
  [[nodiscard]] int64_t wanted_rows() const;
  void choose_tiles(int64_t rows);
  void lay_out_patch();
  void choose_fetches(const work::Filter& filter);
  void list_steps();
  [[nodiscard]] bool suits_pairs(int groups) const;
  [[nodiscard]] int folded_taps() const { return x_.taps + (fold_ - 1) * x_.stride; }

  ConvItem prepare(const TensorRun& run, int index, int panel, std::byte* scratch) const;
  void list_rows(const Tile& tile, ptrdiff_t row_stride, ptrdiff_t pixel_stride, int32_t* offsets) const;
  Fetcher* plan_fetches(const TensorRun& run, int panel, Staged& staged) const;
  [[nodiscard]] Tile source_of(const Tile& tile) const;
  [[nodiscard]] Tile locate(int index) const;
  [[nodiscard]] Tile in_pixels(const Tile& tile) const;
  void copy_line(const Rows& from, std::byte* to) const;
  void stage(const Rows& source, const Tile& tile, std::byte* scratch) const;
  void pad(std::byte* pixels, int count) const;

  const TensorStep& step_;
  const Primitives& primitives_;
  ConvInput input_;
  int batches_;
  Axis y_;
  Axis x_;
  int group_channels_;
  int output_channels_;
  ptrdiff_t channel_stride_;  // Of the source. It is 1 unless that is in planes.
  Strides source_strides_;
  Strides output_strides_;
  Strides residual_strides_;
  int side_ = 1;  // Of a Winograd tile.
  int fold_ = 1;
  bool has_pairs_ = false;
  bool reads_in_place_ = false;
  bool fetches_source_ = false;
  bool fetches_output_ = false;  // And the residual.
  // In elements of the patch, or of the source where it is read in place.
  ptrdiff_t pixel_pitch_ = 0;
  ptrdiff_t row_pitch_ = 0;
  std::vector<ConvPanel> panels_;
  std::vector<int32_t> steps_;
  Slot<Staged> staged_;
  Slot<int32_t> input_rows_;
  Slot<int32_t> output_rows_;
  Slot<int32_t> residual_rows_;
  Slot<int32_t> source_columns_;
  Slot<std::byte> patch_;
};

}  // namespace mf::cpu
