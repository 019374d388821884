#include <bit>

#include "backends/gpu/image_kernel.h"
#include "effects/upscale/operators.h"

namespace mf::op {
namespace {

// All of this is as in kernels/frame.slang. A size is two numbers of 16 bits.
constexpr Extent kNssThreads{32, 4};
constexpr int kHistoryWords = 21;

struct NssParameters {
  gpu::Parameters::Operand color;
  gpu::Parameters::Operand motion;
  gpu::Parameters::Operand depth_or_output;
  Extent image_size;
  std::array<float, 2> motion_scale;
  int32_t render_size;
  int32_t output_size;
  int32_t old_render_size;
  int32_t network_size;
  int32_t history_size;
  int32_t old_history_size;
  int32_t flags;
  float exposure;
  std::array<float, 2> old_jitter;
  std::array<int32_t, 2> sample_shift;
  float depth_tolerance;
  float depth_power;
  float closeness_at_far;
  float closeness_range;
};

int32_t pair(int x, int y) { return x | y << 16; }

gpu::StepKernel kernel_over(const std::string& name, ElementType history, Extent threads) {
  gpu::StepKernel result{.kernel = {name}, .label = name};
  result.kernel.constants[kHistoryWords] = nss::StateLayout({}, history).history_words;
  result.whole =
      gpu::WholeLaunch{.groups = {static_cast<uint32_t>(ceil_div(threads.width, kNssThreads.width)),
                                  static_cast<uint32_t>(ceil_div(threads.height, kNssThreads.height)), 1}};
  return result;
}

gpu::ParameterWords nss_parameters(const gpu::LaunchContext& launch,
                                   const gpu::Parameters::Operand& depth_or_output, int32_t network_size) {
  const auto frame = launch.input(nss::kState).constants.as<nss::Frame>();
  const auto& [x, y] = frame.axes;
  const auto& [old_x, old_y] = frame.previous;
  return std::bit_cast<gpu::ParameterWords>(
      NssParameters{.color = launch.input_image(nss::kColor),
                    .motion = launch.input_image(nss::kMotion),
                    .depth_or_output = depth_or_output,
                    .image_size = {x.render, y.render},
                    .motion_scale = frame.motion_scale,
                    .render_size = pair(x.render, y.render),
                    .output_size = pair(x.output, y.output),
                    .old_render_size = pair(old_x.render, old_y.render),
                    .network_size = network_size,
                    .history_size = pair(x.history(), y.history()),
                    .old_history_size = pair(old_x.history(), old_y.history()),
                    .flags = (frame.is_reset ? 1 : 0) | (frame.is_reversed ? 2 : 0) |
                             (frame.doubles() ? 4 : 0) | static_cast<int>(frame.view) << 3,
                    .exposure = frame.exposure,
                    .old_jitter = {old_x.jitter, old_y.jitter},
                    .sample_shift = {frame.sample_shift(0), frame.sample_shift(1)},
                    .depth_tolerance = static_cast<float>(frame.depth_tolerance()),
                    .depth_power = static_cast<float>(frame.depth_power()),
                    .closeness_at_far = frame.closeness_at_far,
                    .closeness_range = frame.closeness_range});
}

}  // namespace

void NssPrepare::choose_kernel(const gpu::KernelContext& /*context*/, gpu::StepKernel& kernel) const {
  kernel = kernel_over(traits().name, history, {width, height});
}

gpu::ParameterWords NssPrepare::parameters(const gpu::LaunchContext& launch) const {
  return nss_parameters(launch, launch.input_image(nss::kDepthOrHeads), pair(width, height));
}

void NssResolve::choose_kernel(const gpu::KernelContext& /*context*/, gpu::StepKernel& kernel) const {
  // No frame's padding takes more output pixels than twice this.
  constexpr int kPadding = nss::kSizeMultiple + 4;
  kernel = kernel_over(traits().name, history, {width / 2 + kPadding, height / 2 + kPadding});
}

gpu::ParameterWords NssResolve::parameters(const gpu::LaunchContext& launch) const {
  return nss_parameters(launch, launch.output_image(), network_width);
}

}  // namespace mf::op
