#include "backends/gpu/executor/job_bindings.h"

#include "backends/gpu/executor/device_buffer.h"
#include "base/arithmetic.h"

namespace mf::gpu {
namespace {

bool are_one_resource(const Descriptor& a, const Descriptor& b) {
  if (a.buffer.handle != 0) return a.buffer.handle == b.buffer.handle;
  return a.texture.is_texture && a.texture.handle == b.texture.handle &&
         a.texture.mip_level == b.texture.mip_level && a.texture.array_layer == b.texture.array_layer;
}

}  // namespace

std::pair<uint64_t, uint64_t> range_of(const Image& image, const Target& target, const std::string& name) {
  const auto alignment = static_cast<int64_t>(target.value_alignment);
  const int64_t start = image.first_byte() / alignment * alignment;
  const uint64_t bytes = round_up<uint64_t>(image.end_byte() - start, sizeof(uint32_t));
  if (bytes > target.max_value_bytes) {
    fail(Fault::kUnsupported, "the image '", name, "' spans ", bytes,
         " bytes, but the device can bind at most ", target.max_value_bytes);
  }
  return {start, bytes};
}

JobBindings::JobBindings(const Hal& hal, const Plan& plan, size_t most_conversions)
    : hal_(hal),
      plan_(plan),
      bindings_(plan.binding_count),
      descriptors_(plan.binding_count),
      converted_(most_conversions) {
  for (const PlanValue& value : plan.values) {
    if (value.binding >= 0) bound_values_.push_back(&value);
  }
  for (const Step& step : plan.steps) {
    if (!plan.target.may_read_and_write_one_buffer && plan.values[step.output].binding >= 0)
      writers_.push_back(&step);
  }
}

Descriptor JobBindings::take_image(Image& image, const std::string& name) const {
  if (image.external.is_texture) {
    if (!hal_.traits().binds_textures)
      fail(Fault::kUnsupported, "'", name, "' is a VkImage, but the device lacks the capability \"images\"");
    return {.texture = image.external};
  }
  const std::shared_ptr<Buffer> buffer = std::move(image.buffer);
  const auto [start, bytes] = range_of(image, plan_.target, name);
  image.offset -= static_cast<int64_t>(start);
  return {buffer ? DeviceBuffer::memory_of(*buffer).view().part(start, bytes)
                 : hal_.borrow({image.external.handle, start, bytes}, name, false)};
}

Descriptor JobBindings::take_tensor(TensorMemory& tensor, const PlanValue& value) const {
  const std::shared_ptr<Buffer> buffer = std::move(tensor.buffer);
  // The job before may have had a plan of another size.
  const uint64_t held =
      value.state == StateRole::kPrevious ? buffer->size() - tensor.offset : value.tensor_bytes();
  const uint64_t bytes = round_up(held, sizeof(uint32_t));
  if (bytes == 0) return {};
  return {buffer ? DeviceBuffer::memory_of(*buffer).view().part(tensor.offset, bytes)
                 : hal_.borrow({tensor.external.handle, tensor.offset, bytes}, value.name, true)};
}

void JobBindings::check_apart(const Step& step) const {
  const PlanValue& output = plan_.values[step.output];
  const Descriptor& written = descriptors_[output.binding];
  for (const int id : step.inputs) {
    const PlanValue& input = plan_.values[id];
    if (input.binding < 0 || !are_one_resource(written, descriptors_[input.binding])) continue;
    fail(Fault::kInvalidArgument, "the output '", output.name, "' shares a ",
         written.buffer.handle != 0 ? "buffer" : "texture", " with '", input.name,
         "', and WebGPU lets no dispatch both read and write one");
  }
}

void JobBindings::take(std::span<const Binding> bindings, std::span<const Conversion> conversions) {
  for (const PlanValue* value : bound_values_) {
    Binding& binding = bindings_[value->binding] = bindings[value->binding];
    if (value->is_bound_image()) descriptors_[value->binding] = take_image(binding.image, value->name);
    if (value->is_bound_tensor()) descriptors_[value->binding] = take_tensor(binding.tensor, *value);
  }
  for (const Step* step : writers_) check_apart(*step);
  for (size_t i = 0; i < conversions.size(); ++i) {
    const std::string& name = plan_.values[conversions[i].value].name;
    if (!hal_.traits().binds_textures)
      fail(Fault::kUnsupported, "'", name, "' is an image, but the device lacks the capability \"images\"");
    Converted& converted = converted_.at(i);
    converted.image = conversions[i].image;
    converted.descriptor = take_image(converted.image, name);
  }
}

void JobBindings::clear(Encoder& encoder, std::span<const int> bindings) const {
  for (const int binding : bindings) encoder.clear(descriptors_[binding].buffer);
  if (!bindings.empty()) encoder.barrier();
}

BufferView JobBindings::target_of(const TensorCopy& copy) const {
  const PlanValue& value = plan_.values[copy.value];
  return hal_.borrow(
      {copy.target.external.handle, copy.target.offset, descriptors_[value.binding].buffer.bytes}, value.name,
      false);
}

void JobBindings::copy(Encoder& encoder, std::span<const TensorCopy> copies) const {
  for (const TensorCopy& one : copies)
    encoder.copy(descriptors_[plan_.values[one.value].binding].buffer, target_of(one));
  // The host's own barrier waits only for the compute stage.
  if (!copies.empty()) encoder.barrier();
}

void JobBindings::expose_guards(std::span<const Binding> bindings) {
  for (size_t i = 0; i < descriptors_.size(); ++i) {
    const auto& buffer = bindings[i].buffer();
    BufferView& range = descriptors_[i].buffer;
    if (buffer && range.handle != 0)
      range.bytes = std::min(range.bytes + kTensorAlignment,
                             DeviceBuffer::memory_of(*buffer).view().bytes - range.offset);
  }
}

}  // namespace mf::gpu
