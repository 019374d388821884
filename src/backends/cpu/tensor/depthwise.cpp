#include "backends/cpu/tensor/depthwise.h"

#include <algorithm>

#include "backends/cpu/tensor/conv_tiling.h"

namespace mf::cpu {
namespace {

// An item is a block of channels in a few lines of the output. Weights are held as DepthwiseLine wants them.
class DepthwiseKernel final : public TensorKernel {
 public:
  DepthwiseKernel(const work::Conv& conv, const KernelSetup& setup)
      : TensorKernel(setup),
        conv_(conv),
        height_(static_cast<int>(step_.shape[1])),
        width_(static_cast<int>(step_.shape[2])),
        channels_(static_cast<int>(step_.shape[3])),
        tap_rows_(static_cast<int>(conv.filter.weights->shape[1])),
        taps_(static_cast<int>(conv.filter.weights->shape[2])),
        blocks_(std::max(channels_ / kBlockChannels, 1)),
        vectors_(ceil_div(channels_, primitives_.lanes)),
        weight_pitch_(ptrdiff_t{1 + tap_rows_ * taps_} * primitives_.lanes),
        weights_(held_.add<float>(vectors_ * weight_pitch_)),
        band_rows_(std::clamp(height_ / (4 * setup.workers), 1, kMostBandRows)) {}

  void pack(std::byte* held, Team& /*team*/) const override {
    const std::vector<float> weights = conv_.filter.weights->to_floats();
    const ptrdiff_t lanes = primitives_.lanes;
    const ptrdiff_t taps = ptrdiff_t{tap_rows_} * taps_;
    for (ptrdiff_t vector = 0; vector < vectors_; ++vector) {
      for (int lane = 0; lane < lanes; ++lane) {
        const ptrdiff_t channel = std::min(vector * lanes, channels_ - lanes) + lane;
        float* to = weights_.in(held) + vector * weight_pitch_ + lane;
        *to = conv_.bias.empty() ? 0 : conv_.bias[channel];
        for (ptrdiff_t tap = 0; tap < taps; ++tap) to[(1 + tap) * lanes] = weights[channel * taps + tap];
      }
    }
  }

  void run(const TensorRun& run) const override {
    const int bands = ceil_div(height_, band_rows_);
    const double cycles = flops() / (2 * primitives_.lanes) * (0.5 + 5.0 / (tap_rows_ * taps_));
    run.spread(static_cast<int>(step_.shape[0]) * bands * blocks_, cycles, Subnormals::kFlush,
               [&](const Batch& batch, std::byte* /*scratch*/) {
                 for (int item = batch.first; item < batch.end; ++item)
                   convolve_band(run, item / blocks_ / bands, item / blocks_ % bands * band_rows_,
                                 item % blocks_);
               });
  }

  [[nodiscard]] std::string name() const override { return "depthwise+strips"; }
  [[nodiscard]] double flops() const override {
    return 2.0 * static_cast<double>(element_count(step_.shape)) * tap_rows_ * taps_;
  }

 private:
  // Their weights stay in L1 along a line. The last block also takes what is left over.
  static constexpr int kBlockChannels = 64;

  // Lines are cut into pieces this large, so that the next line finds most of its inputs in L1.
  static constexpr int kPieceFloats = 2048;
  static constexpr int kMostBandRows = 4;

  void convolve_band(const TensorRun& run, int image, int top, int block) const {
    for (int x = 0, end = 0; x < width_; x = end) {
      end = width_ - x < piece_width_ + DepthwiseLine::kLeastWidth ? width_ : x + piece_width_;
      for (int y = top; y < std::min(top + band_rows_, height_); ++y) convolve(run, image, y, x, end, block);
    }
  }

  void convolve(const TensorRun& run, int image, int y, int x, int end, int block) const {
    const work::Filter& filter = conv_.filter;
    const std::vector<int64_t>& from = step_.inputs[0].strides;
    const std::vector<int64_t>& to = step_.output.strides;
    const int channel = block * kBlockChannels;
    const int64_t top = int64_t{y} * filter.geometry.stride[0] - filter.geometry.pad[0];
    const int64_t first_row = std::max<int64_t>(-top, 0);
    const op::Elementwise& activation = conv_.epilogue.activation;
    const bool activates_later = !is_register_activation(activation.function);
    const DepthwiseLine line{
        .input = reinterpret_cast<const float*>(run.inputs[0]) + image * from[0] +
                 (top + first_row) * from[1] + channel,
        .row_stride = from[1],
        .input_stride = from[2],
        .first_row = static_cast<int>(first_row),
        .rows = static_cast<int>(std::min<int64_t>(tap_rows_, filter.source[1] - top) - first_row),
        .source_width = static_cast<int>(filter.source[2]),
        .taps = taps_,
        .stride = filter.geometry.stride[1],
        .pad = filter.geometry.pad[1] - x * filter.geometry.stride[1],
        .weights = weights_.in(run.held) + channel / primitives_.lanes * weight_pitch_,
        .weight_pitch = weight_pitch_,
        .activation = activates_later ? op::Elementwise{} : activation,
        .output = reinterpret_cast<float*>(run.output) + image * to[0] + y * to[1] + x * to[2] + channel,
        .output_stride = to[2],
        .width = end - x,
        .channels = block + 1 < blocks_ ? kBlockChannels : channels_ - channel};
    primitives_.convolve_line(line);
    if (!activates_later) return;
    const int joined = line.output_stride == line.channels ? line.width : 1;
    for (int pixel = 0; pixel < line.width; pixel += joined) {
      float* sums = line.output + pixel * line.output_stride;
      primitives_.apply(activation, sums, nullptr, nullptr, sums, joined * line.channels);
    }
  }

  const work::Conv& conv_;
  int height_;
  int width_;
  int channels_;
  int tap_rows_;
  int taps_;
  int blocks_;
  int vectors_;
  ptrdiff_t weight_pitch_;
  Slot<float> weights_;
  // In whole strips.
  int piece_width_ =
      round_up(kPieceFloats / std::min(channels_, kBlockChannels) / conv_.filter.geometry.stride[1],
               DepthwiseLine::kLeastWidth + 1);
  int band_rows_;
};

bool fits_strips(const work::Filter& filter, const Shape& result, int lanes) {
  const op::Conv& geometry = filter.geometry;
  const Shape& weights = filter.weights->shape;
  for (const int axis : {0, 1}) {
    const int64_t taps = weights[1 + axis];
    const int64_t end = (result[1 + axis] - 1) * geometry.stride[axis] - geometry.pad[axis] + taps;
    if (geometry.dilation[axis] != 1 || !filter.picks[axis].empty() || geometry.pad[axis] < 0 ||
        std::max<int64_t>(geometry.pad[axis], end - filter.source[1 + axis]) > taps / 2)
      return false;
  }
  return (weights[2] == 3 || weights[2] == 5 || weights[2] == 7) && geometry.stride[1] <= 2 &&
         result[2] >= DepthwiseLine::kLeastWidth && result[3] >= lanes;
}

}  // namespace

KernelPointer make_depthwise_kernel(const work::Conv& conv, const KernelSetup& setup) {
  const TensorStep& step = setup.step;
  const bool suits = is_depthwise(conv.filter) && step.inputs.size() == 1 &&
                     step.inputs[0].type == ElementType::kFloat32 &&
                     step.output.type == ElementType::kFloat32 &&
                     fits_strips(conv.filter, step.shape, setup.primitives.lanes);
  return suits ? std::make_unique<DepthwiseKernel>(conv, setup) : nullptr;
}

}  // namespace mf::cpu
