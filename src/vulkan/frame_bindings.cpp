#include "vulkan/frame_bindings.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "gpu/bound_values.h"
#include "gpu/conversions.h"

namespace mf::vulkan {
namespace {

template <class Handle>
Handle handle_of(const Borrowed& borrowed) {
  return reinterpret_cast<Handle>(borrowed.handle);  // NOLINT(performance-no-int-to-ptr)
}

VkDescriptorImageInfo texture_of(const Image& image, bool is_output) {
  return {VK_NULL_HANDLE, handle_of<VkImageView>(image.borrowed),
          is_output ? VK_IMAGE_LAYOUT_GENERAL : static_cast<VkImageLayout>(image.borrowed.layout)};
}

}  // namespace

bool reaches_textures(const Adapter& adapter) {
  return has_all(adapter.offered & adapter.allowed, kImageWriteFeature);
}

FrameBindings::FrameBindings(const Services& services, const BoundPlan& bound, size_t slot_count)
    : context_(*services.context),
      bound_(bound),
      plan_(bound.plan()),
      bindings_(plan_.binding_count),
      reaches_(plan_.binding_count),
      uses_(plan_.steps.size(), -1),
      conversions_(std::ranges::count_if(plan_.values, gpu::may_be_converted)) {
  for (size_t step = 0; step < plan_.steps.size(); ++step) {
    if (!gpu::touches_bound_value(plan_, plan_.steps[step])) continue;
    uses_[step] = static_cast<int>(steps_.size());
    steps_.push_back({static_cast<int>(step)});
  }
  const size_t count = slot_count * (steps_.size() + conversions_.size());
  buffer_sets_.emplace(context_, *services.pipelines, DescriptorSets::Kind::kBuffers, count);
  if (!reaches_textures(context_.adapter())) return;
  compile(*services.pipelines);
  stand_in_.emplace(context_);
  texture_sets_.emplace(context_, *services.pipelines, DescriptorSets::Kind::kTextures, count);
}

void FrameBindings::compile(Pipelines& pipelines) {
  std::vector<gpu::Kernel> kernels;
  std::vector<VkPipeline*> places;
  const auto want = [&](gpu::Kernel kernel, VkPipeline& place) {
    kernels.push_back(std::move(kernel));
    places.push_back(&place);
  };
  const auto is_image = [&](int id) { return plan_.values[id].is_bound_image(); };
  for (ChangingStep& changing : steps_) {
    const Step& step = plan_.steps[changing.index];
    if (is_image(step.output) || std::ranges::any_of(step.inputs, is_image))
      want(gpu::with_textures(bound_.program().steps[changing.index].kernel), changing.with_textures);
  }
  if (!conversions_.empty()) want(gpu::conversion_kernel(true), to_tensor_);
  if (std::ranges::any_of(plan_.values, &PlanValue::is_bound_tensor))
    want(gpu::conversion_kernel(false), to_image_);
  const std::vector<VkPipeline> compiled = pipelines.get(kernels);
  for (size_t i = 0; i < places.size(); ++i) *places[i] = compiled[i];
}

// Vulkan cannot be asked a buffer's size, but the memory that it needs is never less.
Reach FrameBindings::take_buffer(const Borrowed& buffer, uint64_t offset, uint64_t bytes,
                                 const std::string& name) const {
  auto* handle = handle_of<VkBuffer>(buffer);
  VkMemoryRequirements requirements{};
  context_.vk().vkGetBufferMemoryRequirements(context_.device(), handle, &requirements);
  if (offset > requirements.size || bytes > requirements.size - offset) {
    fail(Fault::kInvalidArgument, "'", name, "' takes ", bytes, " bytes at offset ", offset,
         ", but its buffer has at most ", requirements.size);
  }
  return {{handle, offset, bytes}};
}

Reach FrameBindings::take_image(Image& image, const std::string& name) const {
  if (!image.borrowed.is_texture) {
    const auto [start, bytes] = gpu::narrow_to_range(image, plan_.target, name);
    return take_buffer(image.borrowed, start, bytes, name);
  }
  if (!stand_in_)
    fail(Fault::kUnsupported, "'", name, "' is a VkImage, but the device lacks the capability \"images\"");
  return bound_.repairs();  // The kernel names a buffer in this slot, and never touches it.
}

Reach FrameBindings::take_tensor(const TensorMemory& tensor, const PlanValue& value) const {
  const uint64_t bytes = round_up(value.tensor_bytes(), sizeof(uint32_t));
  if (bytes == 0) return {};
  if (tensor.buffer)
    return static_cast<const DeviceBuffer&>(*tensor.buffer).memory().reach().part(tensor.offset, bytes);
  Reach reach = take_buffer(tensor.borrowed, tensor.offset, bytes, value.name);
  reach.address = context_.address_of(reach.range.buffer) + tensor.offset;
  return reach;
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
  for (size_t i = 0; i < recording.conversions.size(); ++i) {
    const Conversion& conversion = recording.conversions[i];
    const std::string& name = plan_.values[conversion.value].name;
    if (!stand_in_)
      fail(Fault::kUnsupported, "'", name, "' is an image, but the device lacks the capability \"images\"");
    TakenConversion& taken = conversions_.at(i);
    taken.image = conversion.image;
    taken.reach = take_image(taken.image, name);
  }
}

TextureSlots FrameBindings::stand_ins() const {
  TextureSlots slots;
  slots.fill({VK_NULL_HANDLE, stand_in_->view(), VK_IMAGE_LAYOUT_GENERAL});
  return slots;
}

void FrameBindings::write_step(size_t set, ChangingStep& step) {
  const StepSlots slots = bound_.slots_of(step.index, reaches_);
  buffer_sets_->write(set, slots.ranges);
  step.bound = {{bound_.dispatchers().dispatch(step.index).pipeline, {(*buffer_sets_)[set]}},
                slots.addresses};
  if (step.with_textures == VK_NULL_HANDLE) return;

  TextureSlots textures = stand_ins();
  bool has_texture = false;
  const auto put = [&](size_t slot, int id) {
    const PlanValue& value = plan_.values[id];
    if (!value.is_bound_image() || !bindings_[value.binding].image.borrowed.is_texture) return;
    textures.at(slot) = texture_of(bindings_[value.binding].image, value.binding >= plan_.input_count);
    has_texture = true;
  };
  const Step& planned = plan_.steps[step.index];
  put(gpu::kOutputSlot, planned.output);
  for (size_t i = 0; i < planned.inputs.size(); ++i) put(gpu::kFirstInputSlot + i, planned.inputs[i]);
  if (!has_texture) return;
  texture_sets_->write_textures(set, textures);
  step.bound.dispatch = {step.with_textures, {(*buffer_sets_)[set], (*texture_sets_)[set]}};
}

void FrameBindings::write_conversion(size_t set, const Conversion& conversion, TakenConversion& taken) {
  const bool fills_tensor = gpu::fills_tensor(plan_, conversion);
  const VkDescriptorBufferInfo tensor = bound_.reach_of(conversion.value, reaches_).range;
  buffer_sets_->write(set,
                      fills_tensor ? Slots{tensor, taken.reach.range} : Slots{taken.reach.range, tensor});
  TextureSlots textures = stand_ins();
  if (taken.image.borrowed.is_texture)
    textures[fills_tensor ? gpu::kFirstInputSlot : gpu::kOutputSlot] = texture_of(taken.image, !fills_tensor);
  texture_sets_->write_textures(set, textures);
  const gpu::ConversionLaunch launch =
      gpu::conversion_launch(conversion, taken.image, plan_.values[conversion.value].type, fills_tensor);
  taken.bound = {{fills_tensor ? to_tensor_ : to_image_, {(*buffer_sets_)[set], (*texture_sets_)[set]}},
                 launch.parameters,
                 launch.groups};
}

void FrameBindings::write(size_t slot, const Recording& recording, uint64_t frame) {
  size_t set = slot * (steps_.size() + conversions_.size());
  for (ChangingStep& step : steps_) {
    if (step.index >= recording.first_step && step.index < recording.end_step) write_step(set, step);
    ++set;
  }
  for (size_t i = 0; i < recording.conversions.size(); ++i)
    write_conversion(set + i, recording.conversions[i], conversions_[i]);
  for (const Binding& binding : recording.bindings) {
    if (binding.tensor.buffer) static_cast<const DeviceBuffer&>(*binding.tensor.buffer).use_in(frame);
  }
}

}  // namespace mf::vulkan
