// The host's side of kernels/tensor/roi_align.slang and deformed_windows.slang.
#include "backends/gpu/tensor/launches.h"
#include "backends/gpu/tensor/tensor_kernels.h"

namespace mf::gpu {
namespace {

constexpr int kSamplingThreads = 256;

using Quad = std::array<int32_t, 4>;

// The offset, and the strides of the first three axes.
Quad placement_of(const Operand& operand) {
  Quad words{narrow(operand.offset)};
  for (size_t axis = 0; axis < std::min<size_t>(operand.strides.size(), 3); ++axis)
    words.at(1 + axis) = narrow(operand.strides[axis]);
  return words;
}

bool has_aligned_channels(const Operand& operand, const Shape& shape) {
  return alignment_of(operand, shape, narrow(shape.size()) - 1) >= kQuad;
}

struct RoiAlignParameters {
  Quad source, source_extents, boxes, images, output;
  int32_t count, height, width, samples;
  float scale;
};

struct DeformedWindowsParameters {
  Quad source, offsets, mask, output;
  int32_t offsets_x_stride, mask_x_stride, tap_stride, count;
  int32_t height, width, source_height, source_width;
  int32_t taps, taps_across, groups, group_channels;
  int32_t top, left;
};

}  // namespace

StepKernel kernel_for(const TensorStep& step, const work::RoiAlign& align, const DeviceCaps& /*caps*/) {
  const op::RoiAlign& operation = align.operation;
  const Shape& source = align.source;
  LaunchWriter launch(step, "roi_align");
  launch.set_aligned(0, has_aligned_channels(step.output, step.shape));
  launch.set_aligned(1, has_aligned_channels(step.inputs[0], source));
  launch.set(id::kIsRagged, source[3] % kQuad != 0);
  launch.set(id::kTakesMaximum, operation.takes_maximum);
  launch.set(id::kHasHalfPixels, operation.has_half_pixels);
  const int64_t count = step.shape[0] * step.shape[1] * ceil_div(source[3], kQuad);
  const RoiAlignParameters parameters{
      .source = placement_of(step.inputs[0]),
      .source_extents = {narrow(source[0]), narrow(source[1]), narrow(source[2]), narrow(source[3])},
      .boxes = placement_of(step.inputs[1]),
      .images = placement_of(step.inputs[2]),
      .output = placement_of(step.output),
      .count = narrow(count),
      .height = operation.height,
      .width = operation.width,
      .samples = operation.samples,
      .scale = operation.scale};
  return launch.finish(parameters, ceil_div(count, kSamplingThreads));
}

StepKernel kernel_for(const TensorStep& step, const work::DeformedWindows& windows,
                      const DeviceCaps& /*caps*/) {
  const op::Conv& conv = windows.operation.geometry;
  const int64_t channels = windows.source[3] / conv.groups;
  LaunchWriter launch(step, "deformed_windows");
  const bool starts_on_quads = conv.groups == 1 || channels % kQuad == 0;
  launch.set_aligned(0, starts_on_quads && has_aligned_channels(step.output, step.shape));
  launch.set_aligned(1, starts_on_quads && has_aligned_channels(step.inputs[0], windows.source));
  launch.set(id::kIsRagged, channels % kQuad != 0);
  launch.set(id::kInputCount, step.inputs.size());
  int constant = id::kFirstGeometry;
  for (const int value : {conv.stride[0], conv.stride[1], conv.dilation[0], conv.dilation[1]})
    launch.set(constant++, value);
  const int64_t count = element_count(step.shape) / channels * ceil_div(channels, kQuad);
  const DeformedWindowsParameters parameters{.source = placement_of(step.inputs[0]),
                                             .offsets = placement_of(step.inputs[1]),
                                             .mask = placement_of(step.inputs.back()),
                                             .output = placement_of(step.output),
                                             .offsets_x_stride = narrow(step.inputs[1].strides[3]),
                                             .mask_x_stride = narrow(step.inputs.back().strides[3]),
                                             .tap_stride = narrow(step.output.strides[3]),
                                             .count = narrow(count),
                                             .height = narrow(step.shape[1]),
                                             .width = narrow(step.shape[2]),
                                             .source_height = narrow(windows.source[1]),
                                             .source_width = narrow(windows.source[2]),
                                             .taps = windows.operation.taps(),
                                             .taps_across = windows.operation.size[1],
                                             .groups = conv.groups,
                                             .group_channels = narrow(channels),
                                             .top = conv.pad[0],
                                             .left = conv.pad[1]};
  return launch.finish(parameters, ceil_div(count, kSamplingThreads));
}

}  // namespace mf::gpu
