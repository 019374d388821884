#include "backends/gpu/nss_stages.h"

#include <bit>

namespace mf::gpu {
namespace {

// As in kernels/nss.
constexpr Extent kNssThreads{32, 4};
constexpr int kHistoryWords = 21;

StepKernel kernel_over(const std::string& name, ElementType history, Extent threads) {
  StepKernel result{.kernel = {name}, .label = name};
  result.kernel.constants[kHistoryWords] = nss::StateLayout({}, history).history_words;
  result.whole =
      WholeLaunch{.groups = {static_cast<uint32_t>(ceil_div(threads.width, kNssThreads.width)),
                             static_cast<uint32_t>(ceil_div(threads.height, kNssThreads.height)), 1}};
  return result;
}

int32_t pair(int x, int y) { return x | y << 16; }
int32_t bits(double value) { return std::bit_cast<int32_t>(static_cast<float>(value)); }

}  // namespace

StepKernel nss_kernel(const op::NssPrepare& stage) {
  return kernel_over("nss_prepare", stage.history, {stage.width, stage.height});
}

StepKernel nss_kernel(const op::NssResolve& stage) {
  // No frame's padding takes more output pixels than twice this.
  constexpr int kPadding = nss::kSizeMultiple + 4;
  return kernel_over("nss_resolve", stage.history, {stage.width / 2 + kPadding, stage.height / 2 + kPadding});
}

// The image modules need the common block, so the fields that these kernels have no use for carry the frame.
Parameters nss_parameters(const Plan& plan, const Step& step, std::span<const Binding> bindings) {
  const auto bound = [&](int id) -> const Binding& { return bindings[plan.values[id].binding]; };
  const nss::Frame& frame = bound(step.inputs[nss::kState]).frame;
  const auto& [x, y] = frame.axes;
  const auto& [old_x, old_y] = frame.previous;
  Parameters parameters{
      .region = {pair(x.render, y.render), pair(x.output, y.output), pair(old_x.render, old_y.render)},
      .inputs = {image_operand(bound(step.inputs[nss::kColor]).image),
                 image_operand(bound(step.inputs[nss::kMotion]).image)},
      .image_size = {x.render, y.render},
      .requested_scale = frame.exposure,
      .channel_counts = {pair(x.history(), y.history()), pair(old_x.history(), old_y.history()),
                         (frame.is_reset ? 1 : 0) | (frame.is_reversed ? 2 : 0) | (frame.doubles() ? 4 : 0) |
                             static_cast<int>(frame.view) << 3}};
  const int32_t scale_x = bits(frame.motion_scale[0]);
  const int32_t scale_y = bits(frame.motion_scale[1]);
  if (const auto* prepare = std::get_if<op::NssPrepare>(&step.operation)) {
    parameters.region.y1 = pair(prepare->width, prepare->height);
    parameters.output = {bits(old_x.jitter), bits(old_y.jitter), bits(frame.depth_tolerance()),
                         bits(frame.depth_power())};
    parameters.inputs[2] = image_operand(bound(step.inputs[nss::kDepthOrHeads]).image);
    parameters.inputs[3] = {scale_x, scale_y, bits(frame.closeness_at_far), bits(frame.closeness_range)};
  } else {
    parameters.region.y1 = std::get<op::NssResolve>(step.operation).network_width;
    parameters.output = image_operand(bound(step.output).image);
    parameters.inputs[3] = {scale_x, scale_y, frame.sample_shift(0), frame.sample_shift(1)};
  }
  return parameters;
}

}  // namespace mf::gpu
