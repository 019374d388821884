// How a convolution is cut up. conv_staging.cpp has what happens in a run.
#include "backends/cpu/tensor/conv_tiling.h"

#include <algorithm>

namespace mf::cpu {

bool is_depthwise(const work::Filter& filter) {
  const Shape& weights = filter.weights->shape;
  return filter.geometry.groups > 1 && weights[0] == filter.geometry.groups && weights[3] == 1;
}

ConvTiling::ConvTiling(const work::Filter& filter, const ConvInput& input, const KernelSetup& setup,
                       Layout& scratch)
    : step_(setup.step),
      primitives_(setup.primitives),
      input_(input),
      batches_(static_cast<int>(step_.shape[0])),
      group_channels_(static_cast<int>(filter.weights->shape[3])),
      output_channels_(static_cast<int>(step_.shape[3])),
      channel_stride_(step_.inputs[0].strides[3]) {
  const op::Conv& geometry = filter.geometry;
  if (input.tiles) side_ = tile_side(*input.tiles);
  for (int i = 0; i < 2; ++i) {
    Axis& axis = i == 0 ? y_ : x_;
    axis = {.extent = ceil_div(static_cast<int>(step_.shape[1 + i]), side_),
            .source_extent = static_cast<int>(filter.source[1 + i]),
            .taps = static_cast<int>(filter.weights->shape[1 + i]),
            .stride = geometry.stride[i],
            .dilation = geometry.dilation[i],
            .pad = geometry.pad[i],
            .picks = filter.picks[i]};
    const bool tiles_upsample = input.tiles == TileForm::kUpsampledShorts;
    if (input.upsamples && !tiles_upsample)
      for (int position = 0; position < 2 * axis.source_extent; ++position)
        axis.picks.push_back(position / 2);
    if (!axis.picks.empty()) axis.source_extent = static_cast<int>(axis.picks.size());
    if (!input.tiles) continue;
    // To the patch, Winograd's tiles are the outputs of a larger filter.
    axis.taps = patch_side(*input.tiles);
    axis.stride = tiles_upsample ? 1 : side_;
  }
  std::copy_n(step_.inputs[0].strides.begin(), 3, source_strides_.begin());
  std::copy_n(step_.output.strides.begin(), 3, output_strides_.begin());
  std::copy_n((step_.inputs.size() > 1 ? step_.inputs[1] : step_.output).strides.begin(), 3,
              residual_strides_.begin());

  const bool is_plain = !input.tiles && y_.is_plain() && x_.is_plain();
  const ElementType type = step_.inputs[0].type;
  // The elements of a step must all lie between two of the tensor's own.
  reads_in_place_ = is_plain && channel_stride_ == 1 && !input.is_depthwise &&
                    group_channels_ >= input.step_elements() &&
                    type == (input.form == ConvInput::kBytes ? ElementType::kUint8 : ElementType::kFloat32);
  if (is_plain && y_.taps * x_.taps == 1 && y_.stride == 1 && x_.stride == 1) merge_axes();
  if (geometry.groups == 1 && !input.tiles && input.lanes == 1 && !input.is_sparse) choose_fold();
  has_pairs_ = suits_pairs(geometry.groups);
  cut_for_workers(geometry.groups, setup.workers);
  for (size_t i = 1; i < panels_.size(); ++i)
    panels_[i].padded_first = panels_[i - 1].padded_first + panels_[i - 1].width;
  lay_out_patch();
  choose_fetches(filter);
  if (!input.tiles) list_steps();

  staged_ = scratch.add<Staged>(1);
  input_rows_ = scratch.add<int32_t>(most_rows());
  output_rows_ = scratch.add<int32_t>(most_pixels());
  residual_rows_ = scratch.add<int32_t>(most_pixels());
  if (reads_in_place_) return;
  source_columns_ = scratch.add<int32_t>(x_.patch(x_.tile));
  patch_ = scratch.add<std::byte>(y_.patch(y_.tile) * row_pitch_ * input.element_bytes());
}

// Without neighbours, pixels that are evenly spaced are one long row.
void ConvTiling::merge_axes() {
  const std::array<Strides*, 3> operands{&source_strides_, &output_strides_, &residual_strides_};
  std::array<int, 3> extents{batches_, y_.extent, x_.extent};
  for (int axis = 1, inner = 2; axis >= 0; --axis) {
    if (extents[axis] == 1) continue;
    const bool continues = extents[inner] > 1 && std::ranges::all_of(operands, [&](const Strides* strides) {
                             return (*strides)[axis] == (*strides)[inner] * extents[inner];
                           });
    if (!continues && extents[inner] > 1) --inner;
    if (inner == axis) continue;
    extents[inner] *= std::exchange(extents[axis], 1);
    if (continues) continue;
    for (Strides* strides : operands) (*strides)[inner] = (*strides)[axis];
  }
  batches_ = extents[0];
  y_.extent = y_.source_extent = extents[1];
  x_.extent = x_.source_extent = extents[2];
}

// Folded pixels share a wider filter, in which each has zeros where it does not reach.
void ConvTiling::choose_fold() {
  if (x_.dilation != 1 || x_.stride > x_.taps) return;
  // Without any overlap, the wider filter has as many more products as it has more pixels.
  if (x_.stride == x_.taps && input_.form == ConvInput::kFloats) return;
  if (output_strides_[2] != output_channels_ || residual_strides_[2] != output_channels_) return;
  const auto cost = [&](int fold) {
    const int vectors = ceil_div(fold * output_channels_, primitives_.lanes);
    const double steps =
        1.0 * y_.taps * (x_.taps + (fold - 1) * x_.stride) * group_channels_ / input_.step_elements();
    // In steps. A vector that is not whole is stored in pieces.
    const int ending = fold * output_channels_ % primitives_.lanes == 0 ? 4 : 12;
    // A panel of one vector waits for its loads, and a small gain is not worth the larger weights.
    return (vectors == 1 ? 1.4 : vectors) * (steps + ending) / fold * (fold == 1 ? 0.9 : 1);
  };
  const int most = std::min(x_.extent, primitives_.lanes * primitives_.panel_vectors / output_channels_);
  for (int fold = 2; fold <= most; ++fold)
    if (cost(fold) < cost(fold_)) fold_ = fold;
}

bool ConvTiling::suits_pairs(int groups) const {
  // Adding the halves up takes about as long as this many steps save.
  constexpr int kLeastDepth = 8;
  const bool has_neighbours =
      group_channels_ % 2 == 0 ||
      (x_.taps > 1 && x_.dilation == 1 && (!reads_in_place_ || source_strides_[2] == group_channels_));
  return input_.form == ConvInput::kFloats && !input_.tiles && input_.lanes == 1 && groups == 1 &&
         fold_ == 1 && output_channels_ <= primitives_.lanes &&
         y_.taps * x_.taps * group_channels_ >= kLeastDepth && has_neighbours;
}

// No sum depends on the panel or the tile that it is in, so these may follow the number of workers.
void ConvTiling::cut_for_workers(int groups, int workers) {
  int vectors = primitives_.panel_vectors * (input_.is_sparse ? 2 : 1);
  cut_into_panels(groups, vectors);
  int64_t rows = wanted_rows();
  choose_tiles(rows);
  // Smaller items are less efficient, but a few for each worker even out their ends.
  const int64_t least_rows = input_.tiles ? kMaxTileGroup : kRowUnit;
  while (items() < 3 * (workers - 1)) {
    // Sparse products lose more by it, as each tile draws all its weights into L1 again.
    if (input_.is_sparse && items() % workers == 0) return;
    const bool may_narrow =
        !input_.is_depthwise && !input_.is_sparse && vectors > (input_.tiles && items() < workers ? 1 : 2);
    // Each tile reads all the weights, and each panel all the source.
    if (may_narrow && (!has_cached_weights() || rows < 2 * least_rows)) {
      cut_into_panels(groups, vectors /= 2);
    } else if (rows >= 2 * least_rows) {
      choose_tiles(rows /= 2);
    } else {
      return;
    }
  }
}

void ConvTiling::cut_into_panels(int groups, int most_vectors) {
  panels_.clear();
  if (input_.is_depthwise) {
    // Neighbouring panels share a patch, which is then copied in longer runs.
    const int block =
        round_up(even_part(output_channels_, kMaxPanelColumns, primitives_.lanes * 2), primitives_.lanes);
    for (int first = 0; first < output_channels_; first += block) {
      const int channels = std::min(block, output_channels_ - first);
      for (Panel panel : cut_panels(channels, primitives_.lanes, most_vectors)) {
        panel.first += first;
        panels_.push_back({panel, first, channels});
      }
    }
    return;
  }
  const int columns = output_channels_ / groups * fold_;
  for (int group = 0; group < groups; ++group) {
    for (Panel panel : cut_panels(columns, primitives_.lanes, most_vectors)) {
      panel.first += group * columns;
      panels_.push_back({panel, group * group_channels_, group_channels_});
    }
  }
}

int ConvTiling::patch_channels() const {
  return input_.is_depthwise ? round_up(panels_[0].channels, primitives_.lanes) : group_channels_;
}

bool ConvTiling::has_cached_weights() const {
  constexpr int64_t kCachedWeightBytes = 256 << 10;  // Half of a small L2.
  return int64_t{input_.element_bytes()} * y_.taps * x_.taps * group_channels_ * output_channels_ <=
         kCachedWeightBytes;
}

// Each tile reads all the weights. While those stay in L2, a tile's input is sized for L1. Otherwise it
// takes a good part of L2, so that they are drawn less often from further away.
int64_t ConvTiling::wanted_rows() const {
  constexpr int64_t kSmallTileBytes = 16 << 10;
  constexpr int64_t kLargeTileBytes = 256 << 10;
  constexpr int64_t kSparseTileBytes = 800 << 10;
  if (input_.tiles) return has_cached_weights() && side_ > 2 ? kRowUnit : 2 * kRowUnit;
  const int64_t element_bytes = input_.element_bytes();
  const int64_t channels = patch_channels();
  const int64_t row_bytes =
      element_bytes * channels * fold_ * std::min(y_.stride, y_.taps) * std::min(x_.stride, x_.taps);
  if (input_.is_sparse) return std::clamp<int64_t>(kSparseTileBytes / row_bytes, 4 * kRowUnit, 9 * kRowUnit);
  return std::clamp<int64_t>((has_cached_weights() ? kSmallTileBytes : kLargeTileBytes) / row_bytes,
                             2 * kRowUnit, 12 * kRowUnit);
}

void ConvTiling::choose_tiles(int64_t rows) {
  // A copy's halo costs less in a tile of several rows.
  // Planes are copied faster in long rows.
  const bool is_flat = reads_in_place_ || (channel_stride_ != 1 && !input_.tiles);
  const int least_height = is_flat ? 1 : std::min(y_.extent, input_.tiles ? 2 : 2 * y_.taps - 1);
  const int units = ceil_div(x_.extent, fold_);
  const int unit = input_.tiles ? kRowUnit / 4 : kRowUnit;
  const int64_t widest = std::max<int64_t>(rows / least_height, unit);
  int width = 2 * units <= 3 * widest ? units : even_part(units, widest, unit);
  // A last fold that is not whole moves back over its neighbour, which must be in the same tile.
  while (x_.extent % fold_ != 0 && units % width == 1) ++width;
  x_.tile = width * fold_;
  y_.tile = even_part(y_.extent, std::max<int64_t>(rows / width, std::min(least_height, y_.taps + 1)), 1);
}

void ConvTiling::lay_out_patch() {
  if (reads_in_place_) {
    row_pitch_ = source_strides_[1];
    pixel_pitch_ = source_strides_[2];
    return;
  }
  for (Axis* axis : {&y_, &x_})
    axis->is_unrolled = int64_t{axis->tile} * axis->taps < axis->window(axis->tile);
  pixel_pitch_ = patch_channels();
  row_pitch_ = pixel_pitch_ * x_.patch(x_.tile);
}

void ConvTiling::choose_fetches(const work::Filter& filter) {
  // With more weights, the products take so long that the rest hardly counts, and they need all of L2.
  // Sparse products do their own fetching.
  if (!has_cached_weights() || input_.is_sparse) return;
  const auto is_worth_it = [](const Shape& shape, const Operand& operand, ptrdiff_t pixel_stride) {
    // A smaller tensor is near enough that fetching it costs more than it saves. Whole lines of pixels are
    // fetched, gaps included.
    constexpr size_t kLeastBytes = 2 << 20;
    return element_count(shape) * size_of(operand.type) >= kLeastBytes && pixel_stride > 0 &&
           pixel_stride <= 4 * shape[3];
  };
  fetches_source_ = channel_stride_ == 1 && y_.stride <= y_.taps && y_.dilation == 1 && x_.dilation == 1 &&
                    is_worth_it(filter.source, step_.inputs[0], source_strides_[2]);
  fetches_output_ = is_worth_it(step_.shape, step_.output, output_strides_[2]) &&
                    is_worth_it(step_.shape, step_.output, residual_strides_[2]);
}

void ConvTiling::list_steps() {
  for (int y = 0; y < y_.taps; ++y) {
    for (int x = 0; x < folded_taps(); ++x) {
      for (int channel = 0; channel < group_channels_; ++channel)
        steps_.push_back(static_cast<int32_t>(tap_offset(y, x) + channel));
    }
    if (repeats_steps()) steps_.insert(steps_.end() - 1, steps_.back() - 1);
  }
}

// The last step of a run of elements moves back rather than read past its end.
WideSteps ConvTiling::wide_steps() const {
  const int size = input_.step_elements();
  WideSteps wide;
  for (size_t first = 0, end = 1; first < steps_.size(); first = end++) {
    while (end < steps_.size() && steps_[end] == steps_[end - 1] + 1) ++end;
    const int length = static_cast<int>(end - first);
    for (int i = 0; i < length; ++i) {
      if (i % size == 0) wide.offsets.push_back(steps_[first] + std::max(std::min(i, length - size), 0));
      wide.places.push_back(
          {static_cast<int>(wide.offsets.size()) - 1, steps_[first] + i - wide.offsets.back()});
    }
  }
  return wide;
}

double ConvTiling::copy_cycles() const {
  if (reads_in_place_) return 0;
  constexpr double kCyclesPerVector = 4;
  const double pixels = 1.0 * batches_ * y_.tiles() * x_.tiles() * y_.patch(y_.tile) * x_.patch(x_.tile);
  return pixels * kCyclesPerVector *
         ceil_div(panels_.back().first_channel + panels_.back().channels, primitives_.lanes);
}

double ConvTiling::sums() const {
  return static_cast<double>(padded_columns()) * batches_ * y_.extent * ceil_div(x_.extent, fold_);
}

void ConvTiling::list_weights(int column, std::vector<int32_t>& indices) const {
  indices.assign(steps_.size(), -1);
  const int run = x_.taps * group_channels_;
  const int shift = column / output_channels_ * x_.stride;
  for (int y = 0; y < y_.taps; ++y) {
    const int repeats = repeats_steps() ? 1 : 0;
    int32_t* first = &indices[(y * folded_taps() + shift) * group_channels_ + y * repeats];
    for (int i = 0; i < run; ++i) first[i] = (channel_of(column) * y_.taps + y) * run + i;
    if (repeats_steps()) std::swap(first[run - 1], first[run]);
  }
}

}  // namespace mf::cpu
