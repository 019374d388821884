#include "backends/gpu/tensor/conv_launch.h"

#include <algorithm>
#include <numeric>

namespace mf::gpu {
namespace {

constexpr int kChannelAxis = 3;

// The stride from each pixel to the next, if that is always the same.
std::optional<int64_t> even_stride(const Operand& operand, const Shape& shape) {
  std::optional<int64_t> stride;
  int64_t pixels = 1;
  for (int axis = kChannelAxis - 1; axis >= 0; pixels *= shape[axis--]) {
    if (shape[axis] == 1) continue;
    if (!stride) stride = operand.strides[axis];
    if (operand.strides[axis] != *stride * pixels) return std::nullopt;
  }
  return stride.value_or(0);
}

ConvParameters::Layout layout_of(const Operand& operand) {
  return {narrow(operand.offset), narrow(operand.strides[0]), narrow(operand.strides[1]),
          narrow(operand.strides[2])};
}

}  // namespace

ConvLaunch::ConvLaunch(const TensorStep& step, const work::Filter& filter, bool upsamples)
    : LaunchWriter(step, ""), groups_(filter.geometry.groups), geometry_(filter.geometry) {
  const Shape& weights = filter.weights->shape;
  const int factor = upsamples ? 2 : 1;
  taps_across_ = narrow(weights[2]);
  taps_ = narrow(weights[1] * weights[2]);
  group_columns_ = narrow(weights[0]) / groups_;
  is_depthwise_ = groups_ > 1 && std::min<int64_t>(weights[3], group_columns_) < kQuad;
  parameters = {.rows = narrow(element_count(step.shape) / weights[0]),
                .columns = is_depthwise_ ? narrow(weights[0]) : group_columns_,
                .channels = narrow(weights[3]),
                .size = {narrow(step.shape[2]), narrow(step.shape[1])},
                .source_size = {factor * narrow(filter.source[2]), factor * narrow(filter.source[1])}};
  has_padding_ = geometry_.pad != std::array<int, 4>{};
  describe_layouts(step, filter.source, upsamples);
  describe_geometry(upsamples);
}

void ConvLaunch::describe_layouts(const TensorStep& step, const Shape& source_shape, bool upsamples) {
  const int columns_alignment = groups_ > 1 && !is_depthwise_ ? group_columns_ : kQuad;
  // Without a residual, the output stands in for it.
  const Operand& residual = step.inputs.size() > 1 ? step.inputs[1] : step.output;
  parameters.output = layout_of(step.output);
  parameters.residual = layout_of(residual);
  set_aligned(0,
              std::gcd(alignment_of(step.output, step.shape, kChannelAxis), columns_alignment) % kQuad == 0);
  set_aligned(2, std::gcd(alignment_of(residual, step.shape, kChannelAxis), columns_alignment) % kQuad == 0);
  const auto output_stride = even_stride(step.output, step.shape);
  const auto residual_stride = even_stride(residual, step.shape);
  if (output_stride && residual_stride) {
    set(id::kWritesInOrder, true);
    parameters.output[3] = narrow(*output_stride);
    parameters.residual[3] = narrow(*residual_stride);
  }
  set(id::kIsRagged, parameters.columns % kQuad != 0);

  Operand source = step.inputs[0];
  parameters.source = layout_of(source);
  const auto source_stride = even_stride(source, source_shape);
  const bool is_plain = !upsamples && !is_depthwise_;
  if (is_plain && source_stride && taps_ == 1 && !has_padding_ && geometry_.stride == std::array{1, 1}) {
    set(id::kReadsInOrder, true);
    parameters.source[3] = narrow(*source_stride);
  }
  // Where a row of taps is one stretch of memory, it counts as a single tap. A first layer's three channels
  // then fill whole loads.
  if (is_plain && is_float(source.type) && groups_ == 1 && source.strides[2] == parameters.channels &&
      geometry_.dilation[1] == 1 && geometry_.pad[1] == 0 && geometry_.pad[3] == 0) {
    parameters.channels *= taps_across_;
    taps_ /= std::exchange(taps_across_, 1);
    source.strides[2] *= geometry_.stride[1];
  }
  source_alignment_ = alignment_of(source, source_shape, kChannelAxis);
  const bool has_quads = is_depthwise_ ? parameters.channels == 1 && group_columns_ == 1
                                       : groups_ == 1 || parameters.channels % kQuad == 0;
  set_aligned(1, has_quads && source_alignment_ >= kQuad);
}

void ConvLaunch::describe_geometry(bool upsamples) {
  int constant = id::kFirstGeometry;
  for (const int value : {taps_ / taps_across_, taps_across_, geometry_.stride[0], geometry_.stride[1],
                          geometry_.dilation[0], geometry_.dilation[1], geometry_.pad[0], geometry_.pad[1]})
    set(constant++, value);
  set(id::kHasPadding, has_padding_);
  set(id::kUpsamples, upsamples);
}

std::vector<int> ConvLaunch::column_channels() const {
  std::vector<int> channels;
  for (int group = 0; group < (is_depthwise_ ? 1 : groups_); ++group) {
    for (int column = 0; column < round_up(parameters.columns, kQuad); ++column)
      channels.push_back(column < parameters.columns ? group * parameters.columns + column : -1);
  }
  return channels;
}

int ConvLaunch::piece_bytes(int element_bytes) const {
  return std::gcd(std::gcd(source_alignment_, parameters.channels) * element_bytes, kRunBytes);
}

void ConvLaunch::pack_later(const ConvFactors& factors, int64_t count, std::vector<int> layout,
                            std::function<void(WeightWriter&)> order) {
  constexpr size_t kCacheLineBytes = 128;
  stored().resize(round_up(stored().size() + kRunBytes, kCacheLineBytes), outside);
  parameters.weights_start = narrow(stored().size());
  layout.insert(layout.end(), {groups_, taps_, taps_across_, parameters.channels, parameters.columns});
  layout.insert(layout.end(), factors.padding.begin(), factors.padding.end());
  set_weights({.sources = {factors.bytes},
               .layout = std::move(layout),
               .bytes = static_cast<uint64_t>(count) * factors.element_bytes,
               .pack = [factors, depth = depth(), order = std::move(order)](std::byte* zeros) {
                 WeightWriter writer(factors, depth, zeros);
                 order(writer);
               }});
}

void WeightWriter::put(int channel, int at_depth) {
  const int bytes = factors_.element_bytes;
  if (channel >= 0 && at_depth >= 0 && at_depth < depth_) {
    const std::byte* from = &factors_.bytes[(int64_t{channel} * depth_ + at_depth) * bytes];
    for (int i = 0; i < bytes; ++i) next_[i] = from[i];
  } else if (channel >= 0 && !factors_.padding.empty()) {
    *next_ = static_cast<std::byte>(factors_.padding[channel]);
  }
  next_ += bytes;
}

StepKernel ConvLaunch::finish_tiling(const Tiling& tiling) {
  parameters.workgroups = narrow(tiling.workgroups);
  return finish(parameters, tiling.workgroups, 2.0 * static_cast<double>(tiling.sums) * depth());
}

StepKernel ConvLaunch::finish_depthwise(const std::string& suffix, const ConvFactors& factors) {
  constexpr int kThreads = 128;
  // Wider filters are rare, and would make long code.
  constexpr int kMostKnownTaps = 7;
  constexpr int kMostUnrolledTaps = 25;
  const std::vector<int> channels = column_channels();
  const int64_t quads = std::ssize(channels) / kQuad;
  const int pixels = quads * parameters.rows >= 2 * kEnoughThreads ? 4 : 1;
  use("depthwise" + suffix);
  describe(pixels, " pixels");
  set(id::kPixels, pixels);
  set(id::kGroupColumns, group_columns_);
  set(id::kKnownWidth, taps_across_ <= kMostKnownTaps ? taps_across_ : 0);
  set(id::kKnownHeight, parameters.channels == 1 &&
                                std::max(taps_across_, taps_ / taps_across_) <= kMostKnownTaps &&
                                taps_ <= kMostUnrolledTaps
                            ? taps_ / taps_across_
                            : 0);
  // The pixels that a thread has past the end of a row must not read outside either.
  set(id::kHasPadding, has_padding_ || parameters.size.width % pixels != 0);

  pack_later(factors, std::ssize(channels) * depth(), {kDepthwiseOrder},
             [channels, inputs = parameters.channels, taps = taps_](WeightWriter& writer) {
               for (int input = 0; input < inputs; ++input) {
                 for (int tap = 0; tap < taps; ++tap) {
                   for (const int channel : channels) writer.put(channel, tap * inputs + input);
                 }
               }
             });
  const int64_t threads =
      quads * (parameters.rows / parameters.size.width) * ceil_div(parameters.size.width, pixels);
  return finish_tiling({ceil_div<int64_t>(threads, kThreads), threads * kQuad * pixels});
}

StepKernel ConvLaunch::finish_product(const std::string& suffix, const ConvFactors& factors,
                                      const DeviceCaps& caps, const std::optional<StandardShape>& matrices) {
  constexpr int kStagedWords = 16;
  const int word_channels = factors.element_bytes == 1 ? 4 : 1;
  const int tap_words = kQuad * ceil_div(parameters.channels, kQuad * word_channels);
  const int words = round_up(taps_ * tap_words, kStagedWords);
  set(id::kHasRaggedDepth, parameters.channels % kQuad != 0);
  if (word_channels > 1) set(id::kPieceBytes, piece_bytes(1));

  const std::vector<int> channels = column_channels();
  const auto columns = static_cast<size_t>(round_up(parameters.columns, kQuad));
  const auto order = [=, inputs = parameters.channels](WeightWriter& writer) {
    for (size_t first = 0; first < channels.size(); first += columns) {
      for (int word = 0; word < words; ++word) {
        const int tap_start = word / tap_words * inputs;
        const int start = word % tap_words * word_channels;
        for (const int channel : std::span(channels).subspan(first, columns)) {
          for (int input = start; input < start + word_channels; ++input)
            writer.put(channel, input < inputs ? tap_start + input : -1);
        }
      }
    }
  };
  pack_later(factors, std::ssize(channels) * words * word_channels, {kPortableOrder}, order);
  const ProductSize product = size(taps_ * tap_words / kQuad);
  if (matrices) {
    if (const auto tiling = use_standard_product(*this, "conv", product, *matrices))
      return finish_tiling(*tiling);
  }
  if (auto kernel = finish_patches(suffix, tap_words / kQuad, caps)) return std::move(*kernel);
  return finish_tiling(use_portable_product(*this, "conv" + suffix, product, caps));
}

StepKernel ConvLaunch::finish_matrices(const ConvFactors& factors, const LaneGrid& grid) {
  const int run = kRunBytes / factors.element_bytes;
  const int piece = piece_bytes(factors.element_bytes) / factors.element_bytes;
  const MatrixTiling tiling = use_matrix_product(*this, "conv", size(ceil_div(depth(), run)), grid);
  set(id::kPieceBytes, piece * factors.element_bytes);
  set(id::kTapPieces, parameters.channels / piece);
  set(id::kChunks, tiling.chunks);
  set(id::kOverruns, tiling.chunks * grid.across * run > depth());
  set(id::kTurnsFitTaps, piece == run && parameters.channels % (tiling.slices * grid.across * run) == 0);
  take_addresses(grid.lanes, {1, kWeightsSlot});

  // What a lane's runs hold: the inverse of weight_position and lane_column in the kernels.
  struct Element {
    int column = 0;
    int depth = 0;
  };
  const int count = tiling.tiles * grid.lane_rows();
  const int share = grid.lane_rows() * grid.lane_depth();
  std::vector<Element> order(static_cast<size_t>(count) * run * grid.lanes);
  for (int lane = 0; lane < grid.lanes; ++lane) {
    const int down = lane / grid.across;
    for (int i = 0; i < count * run; ++i) {
      const auto [index, at] = std::div(i, run);
      const int position =
          (index / grid.lane_rows() * (run / grid.lane_depth()) + at / grid.lane_depth()) * share +
          grid.register_order(index % grid.lane_rows(), at % grid.lane_depth());
      order[(position / run * grid.lanes + lane) * run + position % run] = {
          count < kQuad ? down * count + index : (index / kQuad * grid.down() + down) * kQuad + index % kQuad,
          lane % grid.across * run + at};
    }
  }

  const int block = tiling.tiles * grid.rows;
  const auto walk = [=, groups = groups_, columns = parameters.columns](WeightWriter& writer) {
    for (int group = 0; group < groups; ++group) {
      for (int first = 0; first < columns; first += block) {
        for (int chunk = 0; chunk < tiling.chunks; ++chunk) {
          for (const Element element : order) {
            const int column = first + element.column;
            writer.put(column < columns ? group * columns + column : -1,
                       chunk * grid.across * run + element.depth);
          }
        }
      }
    }
  };
  pack_later(factors,
             int64_t{groups_} * ceil_div(parameters.columns, block) * tiling.chunks * std::ssize(order),
             {kMatrixOrder, tiling.tiles, tiling.chunks}, walk);
  return finish_tiling(tiling);
}

}  // namespace mf::gpu
