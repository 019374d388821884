// work::DeformedWindows, a run of neighbouring positions at a time.
#include <algorithm>

#include "backends/cpu/tensor/tensor_kernel.h"

namespace mf::cpu {
namespace {

class DeformedWindowsKernel final : public TensorKernel {
 public:
  DeformedWindowsKernel(const work::DeformedWindows& windows, const KernelSetup& setup)
      : TensorKernel(setup),
        windows_(windows.operation),
        source_(windows.source),
        points_(windows_.geometry.groups * windows_.taps()),
        channels_(static_cast<int>(source_[3]) / windows_.geometry.groups),
        writes_in_place_(step_.output.type == ElementType::kFloat32),
        pitch_(round_up<ptrdiff_t>(points_, kMaxLanes)),
        taps_(held_.add<float>(2 * pitch_)),
        starts_(held_.add<int32_t>(points_)),
        places_(held_.add<int32_t>(points_)),
        zeros_(held_.add<float>(channels_)),
        offsets_(scratch_.add<float>(2 * pitch_ * kRunPositions)),
        masks_(scratch_.add<float>(pitch_ * kRunPositions)),
        results_(scratch_.add<float>(writes_in_place_ ? 0 : step_.shape[3] * step_.shape[4])) {}

  void pack(std::byte* held, Team& /*team*/) const override {
    std::fill_n(held, held_bytes(), std::byte{});
    const int64_t tap_stride = writes_in_place_ ? step_.output.strides[3] : step_.shape[4];
    for (int64_t point = 0; point < points_; ++point) {
      const int64_t tap = point % windows_.taps();
      const int64_t row = tap / windows_.size[1];
      taps_.in(held)[2 * point] = static_cast<float>(row * windows_.geometry.dilation[0]);
      taps_.in(held)[2 * point + 1] =
          static_cast<float>(tap % windows_.size[1] * windows_.geometry.dilation[1]);
      starts_.in(held)[point] = static_cast<int32_t>(point / windows_.taps() * channels_);
      places_.in(held)[point] = static_cast<int32_t>(tap * tap_stride + starts_.in(held)[point]);
    }
  }

  void run(const TensorRun& run) const override {
    const auto height = static_cast<int>(step_.shape[1]);
    const auto runs = static_cast<int>(ceil_div(step_.shape[2], kRunPositions));
    run.spread(
        static_cast<int>(step_.shape[0]) * height * runs, static_cast<double>(element_count(step_.shape)),
        Subnormals::kFlush, [&](const Batch& batch, std::byte* scratch) {
          for (int item = batch.first; item < batch.end; ++item)
            sample(run, item / runs / height, item / runs % height, item % runs * kRunPositions, scratch);
        });
  }

  [[nodiscard]] std::string name() const override { return "deformed windows"; }

 private:
  // A cache line of each plane, where the offsets are planar.
  static constexpr int kRunPositions = 16;

  void sample(const TensorRun& run, int64_t image, int64_t y, int64_t first_x, std::byte* scratch) const {
    const auto count = static_cast<int>(std::min<int64_t>(kRunPositions, step_.shape[2] - first_x));
    const auto load = [&](int input, int columns, float* to, ptrdiff_t pitch) {
      const std::vector<int64_t>& strides = step_.inputs[input].strides;
      const Rows rows{run.inputs[input], step_.inputs[input].type, count, columns, strides[3], strides[1]};
      primitives_.load(rows.moved(image * strides[0] + y * strides[2] + first_x * strides[3]), to, pitch);
    };
    const bool has_mask = step_.inputs.size() > 2;
    load(1, 2 * points_, offsets_.in(scratch), 2 * pitch_);
    if (has_mask) load(2, points_, masks_.in(scratch), pitch_);

    const Operand& maps = step_.inputs[0];
    const op::Conv& conv = windows_.geometry;
    DeformedWindow job{.source = Rows{run.inputs[0], maps.type}.moved(image * maps.strides[0]).data,
                       .type = maps.type,
                       .channels = channels_,
                       .extents = {static_cast<int>(source_[1]), static_cast<int>(source_[2])},
                       .strides = {static_cast<int>(maps.strides[1]), static_cast<int>(maps.strides[2])},
                       .points = points_,
                       .taps = taps_.in(run.held),
                       .starts = starts_.in(run.held),
                       .places = places_.in(run.held),
                       .zeros = zeros_.in(run.held)};
    const std::vector<int64_t>& strides = step_.output.strides;
    const Rows window{run.output, step_.output.type, windows_.taps(), static_cast<int>(step_.shape[4]),
                      strides[3]};
    for (int i = 0; i < count; ++i) {
      const int64_t x = first_x + i;
      const Rows output = window.moved(image * strides[0] + y * strides[1] + x * strides[2]);
      job.corner = {static_cast<float>(y * conv.stride[0] - conv.pad[0]),
                    static_cast<float>(x * conv.stride[1] - conv.pad[1])};
      job.offsets = offsets_.in(scratch) + 2 * pitch_ * i;
      job.mask = has_mask ? masks_.in(scratch) + pitch_ * i : nullptr;
      job.result = writes_in_place_ ? output.floats() : results_.in(scratch);
      primitives_.sample_window(job);
      if (!writes_in_place_) primitives_.store(job.result, output.columns, output);
    }
  }

  const op::DeformedWindows& windows_;
  const Shape& source_;
  int points_;
  int channels_;  // Of a group.
  bool writes_in_place_;
  ptrdiff_t pitch_;
  Slot<float> taps_;
  Slot<int32_t> starts_;
  Slot<int32_t> places_;
  Slot<float> zeros_;
  Slot<float> offsets_;
  Slot<float> masks_;
  Slot<float> results_;
};

}  // namespace

KernelPointer make_kernel(const work::DeformedWindows& windows, const KernelSetup& setup) {
  return std::make_unique<DeformedWindowsKernel>(windows, setup);
}

}  // namespace mf::cpu
