#include "webgpu/frame_bindings.h"

#include "base/arithmetic.h"
#include "gpu/bound_values.h"
#include "gpu/conversions.h"
#include "webgpu/buffer.h"

namespace mf::webgpu {
namespace {

bool are_one_resource(const Reach& a, const Reach& b) {
  if (a.buffer != nullptr) return a.buffer == b.buffer;
  return a.texture.is_texture && a.texture.handle == b.texture.handle &&
         a.texture.mip_level == b.texture.mip_level && a.texture.array_layer == b.texture.array_layer;
}

}  // namespace

FrameBindings::FrameBindings(BoundPlan& bound)
    : bound_(bound),
      plan_(bound.plan()),
      bindings_(plan_.binding_count),
      reaches_(plan_.binding_count),
      conversions_(std::ranges::count_if(plan_.values, gpu::may_be_converted)) {
  Pipelines& pipelines = *bound.services().pipelines;
  if (!conversions_.empty()) to_tensor_ = &pipelines.get(gpu::conversion_kernel(true));
  if (std::ranges::any_of(plan_.values, &PlanValue::is_bound_tensor))
    to_image_ = &pipelines.get(gpu::conversion_kernel(false));
}

Reach FrameBindings::take_buffer(const Borrowed& buffer, uint64_t offset, uint64_t bytes,
                                 const std::string& name) const {
  const Functions& wgpu = bound_.context().wgpu();
  auto* handle = handle_of<WGPUBuffer>(buffer);
  if ((wgpu.wgpuBufferGetUsage(handle) & WGPUBufferUsage_Storage) == 0)
    fail(Fault::kInvalidArgument, "the buffer of '", name, "' lacks the usage Storage");
  if (const uint64_t size = wgpu.wgpuBufferGetSize(handle); offset > size || bytes > size - offset) {
    fail(Fault::kInvalidArgument, "'", name, "' takes ", bytes, " bytes at offset ", offset,
         ", but its buffer has ", size);
  }
  return {handle, offset, bytes};
}

Reach FrameBindings::take_image(Image& image, const std::string& name) const {
  if (image.borrowed.is_texture) return {.texture = image.borrowed};
  const auto [start, bytes] = gpu::narrow_to_range(image, plan_.target, name);
  return take_buffer(image.borrowed, start, bytes, name);
}

Reach FrameBindings::take_tensor(const TensorMemory& tensor, const PlanValue& value) const {
  const uint64_t bytes = round_up(value.tensor_bytes(), sizeof(uint32_t));
  if (bytes == 0) return {};
  if (tensor.buffer) return {static_cast<const DeviceBuffer&>(*tensor.buffer).handle(), tensor.offset, bytes};
  return take_buffer(tensor.borrowed, tensor.offset, bytes, value.name);
}

void FrameBindings::take_conversion(const Conversion& conversion, TakenConversion& taken) const {
  taken.image = conversion.image;
  const Reach image = take_image(taken.image, plan_.values[conversion.value].name);
  const Reach tensor = bound_.reach_of(conversion.value, reaches_);
  const bool fills_tensor = gpu::fills_tensor(plan_, conversion);
  taken.slots = fills_tensor ? Slots{tensor, image} : Slots{image, tensor};
  taken.kernel = {fills_tensor ? to_tensor_ : to_image_};
}

void FrameBindings::check_apart(int step) const {
  const Step& planned = plan_.steps[step];
  const Reach output = bound_.reach_of(planned.output, reaches_);
  for (const int input : planned.inputs) {
    if (!are_one_resource(output, bound_.reach_of(input, reaches_))) continue;
    fail(Fault::kInvalidArgument, "the output '", plan_.values[planned.output].name, "' shares a ",
         output.buffer != nullptr ? "buffer" : "texture", " with '", plan_.values[input].name,
         "', and WebGPU lets no dispatch both read and write one");
  }
}

void FrameBindings::take(const Recording& recording) {
  for (const PlanValue& value : plan_.values) {
    if (value.binding < 0) continue;
    const Binding& given = recording.bindings[value.binding];
    Binding& binding = bindings_[value.binding];
    binding = given;
    binding.tensor.buffer = nullptr;  // Holding it would keep it, and through it the frames, alive.
    if (value.is_bound_image()) reaches_[value.binding] = take_image(binding.image, value.name);
    if (value.is_bound_tensor()) reaches_[value.binding] = take_tensor(given.tensor, value);
  }
  for (const int step : bound_.changing_steps()) check_apart(step);
  for (size_t i = 0; i < recording.conversions.size(); ++i)
    take_conversion(recording.conversions[i], conversions_.at(i));
}

void FrameBindings::add_conversions(const Recording& recording, bool of_inputs) {
  for (size_t i = 0; i < recording.conversions.size(); ++i) {
    const Conversion& conversion = recording.conversions[i];
    if (gpu::fills_tensor(plan_, conversion) != of_inputs) continue;
    const gpu::ConversionLaunch launch = gpu::conversion_launch(
        conversion, conversions_[i].image, plan_.values[conversion.value].type, of_inputs);
    bound_.dispatches().add(conversions_[i].kernel, launch.parameters, launch.groups);
  }
}

void FrameBindings::bind(const Recording& recording, uint64_t frame) {
  for (const int step : bound_.changing_steps()) {
    if (step >= recording.first_step && step < recording.end_step) bound_.bind_step(step, reaches_);
  }
  for (TakenConversion& taken : std::span(conversions_).first(recording.conversions.size()))
    taken.kernel = bound_.dispatches().bind(*taken.kernel.pipeline, taken.slots);
  for (const Binding& binding : recording.bindings) {
    if (binding.tensor.buffer) static_cast<const DeviceBuffer&>(*binding.tensor.buffer).use_in(frame);
  }
}

void FrameBindings::unbind() {
  bound_.unbind_changing_steps();
  for (TakenConversion& taken : conversions_) taken.kernel = {};
}

}  // namespace mf::webgpu
