#include <bit>

#include "backends/gpu/image_kernel.h"
#include "effects/denoise/operators.h"
#include "effects/denoise/temporal_operators.h"

namespace mf::op {
namespace {

// As in kernels/.
enum DenoiseConstant { kDecodeTransfer = 1, kAlphaChannel, kImageCount, kTransfers, kRepairs };
constexpr int kNormalEncodings = kAlphaChannel;

// As kernels/transfer.slang reads it.
int32_t transfer_bits(const Transfer& transfer, bool is_scaled, bool is_alpha, bool is_desaturated) {
  return static_cast<int32_t>(transfer.curve) | (transfer.is_hdr ? 4 : 0) | (transfer.is_signed ? 8 : 0) |
         (is_scaled ? 16 : 0) | (is_alpha ? 32 : 0) | (is_desaturated ? 64 : 0);
}

// These two are as in kernels/temporal.slang.
enum TemporalConstant { kIsWindow = 1, kRepairsNoisy, kGuideCount, kNormalEncoding };

struct TemporalParameters {
  std::array<gpu::Parameters::Operand, 5> images;
  Extent size;
  Extent previous_size;
  std::array<float, 2> motion_scale;
  std::array<float, 2> jitter_step;
  float depth_offset;
  float ceiling;
  uint32_t links;
  int32_t flags;
};

// A workgroup covers `group` of `whole`.
gpu::StepKernel temporal_kernel(const ImageTraits& traits, const TemporalStage& stage, Extent whole,
                                Extent group) {
  gpu::StepKernel result{.kernel = {traits.name}, .label = traits.name};
  result.kernel.constants[kIsWindow] = stage.is_window ? 1 : 0;
  result.kernel.constants[kRepairsNoisy] = stage.repair ? 1 : 0;
  result.whole = gpu::WholeLaunch{.groups = {static_cast<uint32_t>(ceil_div(whole.width, group.width)),
                                             static_cast<uint32_t>(ceil_div(whole.height, group.height)), 1}};
  return result;
}

}  // namespace

void Encode::choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const {
  kernel = context.blocked_kernel("encode");
  auto& constants = kernel.kernel.constants;
  for (const Source& source : sources) {
    constants[kNormalEncodings] |= static_cast<int32_t>(source.encoding) << (2 * constants[kImageCount]);
    constants[kTransfers] |=
        transfer_bits(source.transfer, source.is_scaled, source.reads_alpha, source.is_desaturated)
        << (8 * constants[kImageCount]++);
  }
  constants[kRepairs] = repair ? 1 : 0;
  constants[gpu::kNarrowChannels] = context.plan.values[context.step.output].narrow_channels;
  kernel.channel_counts[2] = context.output_quads();
}

void Decode::choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const {
  kernel = context.blocked_kernel("decode");
  specialize(kernel.kernel);
}

void Decode::specialize(gpu::Kernel& kernel) const {
  kernel.constants[kDecodeTransfer] =
      transfer_bits(transfer, is_scaled, is_alpha, is_desaturated) | (overflows_halves ? 128 : 0);
  kernel.constants[kAlphaChannel] = alpha_channel;
}

gpu::ParameterWords TemporalStage::parameters(const gpu::LaunchContext& launch) {
  const auto frame = launch.input(1).constants.as<temporal::Frame>();
  TemporalParameters parameters{
      .size = frame.size,
      .previous_size = frame.previous_size,
      .motion_scale = frame.motion_scale,
      .jitter_step = frame.jitter_step,
      .depth_offset = frame.depth_offset,
      .ceiling = frame.ceiling,
      .links = frame.links,
      .flags = frame.has_alpha | static_cast<int>(frame.depth) << 1 | static_cast<int>(frame.view) << 3};
  for (size_t i = 0; i < launch.step.inputs.size(); ++i) {
    const PlanValue& value = launch.plan.values[launch.step.inputs[i]];
    if (value.kind != ValueKind::kImage) continue;
    parameters.images.at(i) =
        value.binding >= 0
            ? launch.input_image(i)
            : gpu::image_operand(dense_image(frame.size, value.channels, ElementType::kFloat32));
  }
  if (launch.plan.values[launch.step.output].is_bound_image()) parameters.images[0] = launch.output_image();
  return std::bit_cast<gpu::ParameterWords>(parameters);
}

void KeepFrame::choose_kernel(const gpu::KernelContext& /*context*/, gpu::StepKernel& kernel) const {
  kernel = temporal_kernel(traits(), *this, size, {32, 8});
}

void KeepSamples::choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const {
  kernel = temporal_kernel(traits(), *this, size, {32, 8});
  kernel.kernel.constants[kGuideCount] = static_cast<int32_t>(context.step.inputs.size()) - 2;
  kernel.kernel.constants[kNormalEncoding] = static_cast<int32_t>(normal_encoding);
}

void Compare::choose_kernel(const gpu::KernelContext& /*context*/, gpu::StepKernel& kernel) const {
  kernel = temporal_kernel(traits(), *this, temporal::cells_of(size), {8, 4});
  if (is_window) kernel.whole->groups[0] *= 2;
}

void Judge::choose_kernel(const gpu::KernelContext& /*context*/, gpu::StepKernel& kernel) const {
  kernel = temporal_kernel(traits(), *this, temporal::cells_of(size), {16, 8});
  kernel.whole->groups[2] = links();
}

void Accumulate::choose_kernel(const gpu::KernelContext& /*context*/, gpu::StepKernel& kernel) const {
  kernel = temporal_kernel(traits(), *this, size, {32, 4});
}

void KeepResult::choose_kernel(const gpu::KernelContext& /*context*/, gpu::StepKernel& kernel) const {
  kernel = temporal_kernel(traits(), *this, size, {32, 8});
}

void Blend::choose_kernel(const gpu::KernelContext& /*context*/, gpu::StepKernel& kernel) const {
  kernel = temporal_kernel(traits(), *this, size, {32, 4});
  kernel.kernel.meets_non_finite = true;
}

}  // namespace mf::op
