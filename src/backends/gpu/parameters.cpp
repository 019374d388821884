#include "backends/gpu/parameters.h"

#include <bit>

#include "backends/gpu/image_kernel.h"
#include "compiler/regions.h"

namespace mf::gpu {
namespace {

Parameters::Operand window_operand(const View& view) {
  const int64_t origin = view.first_pixel - int64_t{view.window.y0} * view.row_pitch - view.window.x0;
  return {static_cast<int32_t>(origin), view.row_pitch, static_cast<int32_t>(view.plane_pitch)};
}

Parameters::Operand tensor_operand(const Step& step) {
  const auto* pack = std::get_if<PackStep>(&step.operation);
  const Operand& tensor = pack != nullptr ? pack->tensor : std::get<UnpackStep>(step.operation).tensor;
  return {static_cast<int32_t>(tensor.offset), static_cast<int32_t>(tensor.strides[0]),
          static_cast<int32_t>(tensor.strides[1]), static_cast<int32_t>(tensor.strides[2])};
}

int32_t border_sides(const Rect& region, const Rect& window) {
  return (region.x0 == window.x0 ? 1 : 0) | (region.y0 == window.y0 ? 2 : 0) |
         (region.x1 == window.x1 ? 4 : 0) | (region.y1 == window.y1 ? 8 : 0);
}

}  // namespace

Parameters::Operand image_operand(const Image& image) {
  const int32_t format = image.channels + (image.type == ElementType::kFloat16 ? 8 : 0);
  if (const ExternalResource& at = image.external; at.is_texture)
    return {at.x, at.y, 0, format + 16 + (at.has_small_floats ? 32 : 0) + (at.has_bytes ? 64 : 0)};
  auto halves = [](int64_t bytes) { return static_cast<int32_t>(bytes / 2); };
  return {halves(image.offset), halves(image.pixel_stride), halves(image.row_stride), format};
}

Parameters make_parameters(const Plan& plan, const StepKernel& kernel, const Launch& launch,
                           std::span<const Binding> bindings) {
  const Step& step = plan.steps[launch.step];
  if (const auto* image = std::get_if<op::Image>(&step.operation)) {
    if (ParameterWords own; (*image)->pack_parameters({plan, step, bindings}, own))
      return std::bit_cast<Parameters>(own);
  }
  if (kernel.whole) return std::bit_cast<Parameters>(kernel.whole->parameters);
  Parameters parameters{.region = launch.region,
                        .border_sides = border_sides(launch.region, launch.output.window),
                        .channel_counts = kernel.channel_counts};
  // Every other step starts where the one before has just ended, and finds that part still in the cache.
  if (launch.step % 2 == 0)
    parameters.flipped_rows = kernel.grid.tiles_down(evaluated_region(step, launch.region));

  auto operand = [&](int id, const View& view) {
    const PlanValue& value = plan.values[id];
    if (value.kind == ValueKind::kParameter) parameters.requested_scale = bindings[value.binding].parameter;
    if (value.kind == ValueKind::kTensor || value.constant) return tensor_operand(step);
    if (value.kind != ValueKind::kImage) return window_operand(view);
    // A job's images may be smaller than its plan's.
    parameters.image_size = value.binding >= 0 ? bindings[value.binding].image.extent
                                               : Extent{view.window.width(), view.window.height()};
    return image_operand(value.binding >= 0
                             ? bindings[value.binding].image
                             : dense_image(parameters.image_size, value.channels, ElementType::kFloat32));
  };
  parameters.output = operand(step.output, launch.output);
  for (size_t i = 0; i < step.inputs.size(); ++i)
    parameters.inputs.at(i) = operand(step.inputs[i], launch.inputs.at(i));
  if (const auto* conv = std::get_if<ConvStep>(&step.operation); conv != nullptr && conv->leader)
    parameters.inputs[1] = std::bit_cast<Parameters::Operand>(launch.inputs[0].window);
  return parameters;
}

void add_addresses(Parameters& parameters, const AddressList& wanted, const SlotAddresses& addresses) {
  auto words = std::bit_cast<std::array<uint64_t, sizeof(Parameters) / sizeof(uint64_t)>>(parameters);
  int next = wanted.first_word / 2;
  for (const int slot : wanted.slots) words.at(next++) = addresses.at(slot);
  parameters = std::bit_cast<Parameters>(words);
}

}  // namespace mf::gpu
