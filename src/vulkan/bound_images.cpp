#include "vulkan/bound_images.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "gpu/bound_values.h"
#include "runtime/image_overlap.h"

namespace mf::vulkan {

BoundImages::BoundImages(Services services, const Plan& plan)
    : services_(std::move(services)),
      plan_(plan),
      bindings_(plan.binding_count),
      reaches_(plan.binding_count),
      memories_(plan.binding_count),
      signatures_(plan.binding_count) {}

void BoundImages::copy_into(Workspace& workspace) {
  if (workspace.copies.size() < bindings_.size())
    workspace.copies = decltype(workspace.copies)(bindings_.size());
  copies_ = workspace.copies;
}

bool BoundImages::is_output(const PlanValue& value) const {
  return std::ranges::any_of(plan_.steps,
                             [&](const Step& step) { return &plan_.values[step.output] == &value; });
}

bool BoundImages::take(std::span<const Binding> bindings, bool exposes_guards) {
  bool has_changed = false;
  for (size_t i = 0; i < bindings_.size(); ++i)
    has_changed |= std::exchange(bindings_[i].frame, bindings[i].frame) != bindings[i].frame;
  for (const PlanValue& value : plan_.values) {
    if (value.kind == ValueKind::kParameter)
      bindings_[value.binding].parameter = bindings[value.binding].parameter;
    if (value.is_bound_image()) take_image(value, bindings[value.binding].image);
    if (value.is_bound_tensor() && value.elements > 0) take_tensor(value, bindings[value.binding].tensor);
  }
  for (size_t i = 0; i < bindings_.size(); ++i) {
    if (VkDescriptorBufferInfo& range = reaches_[i].range; exposes_guards && memories_[i] != nullptr)
      range.range = std::min(range.range + kTensorAlignment, memories_[i]->bytes() - range.offset);
    const Image& image = bindings_[i].image;
    const Signature now{memories_[i] != nullptr ? memories_[i]->serial() : 0,
                        reaches_[i].range.offset,
                        image.offset,
                        image.pixel_stride,
                        image.row_stride,
                        image.channels,
                        image.type,
                        bindings_[i].parameter};
    has_changed |= std::exchange(signatures_[i], now) != now;
  }
  return has_changed;
}

void BoundImages::take_image(const PlanValue& value, const Image& image) {
  Image& reachable = bindings_[value.binding].image;
  reachable = image.buffer ? image : dense_image(image.extent, image.channels, image.type);
  reachable.buffer = nullptr;
  const auto [start, bytes] = gpu::narrow_to_range(reachable, plan_.target, value.name);
  if (image.buffer) {
    memories_[value.binding] = &static_cast<const DeviceBuffer&>(*image.buffer).memory();
    reaches_[value.binding] = memories_[value.binding]->reach().part(start, bytes);
    return;
  }

  std::optional<Memory>& copy = copies_[value.binding];
  if (!copy || copy->bytes() < bytes) copy.emplace(services_.context, bytes, Memory::Location::kDevice);
  memories_[value.binding] = &*copy;
  reaches_[value.binding] = copy->reach().part(0, bytes);
  if (is_output(value)) return;
  services_.transfers->upload(*copy, 0, reachable.end_byte(), reachable.row_stride,
                              [&](uint64_t done, std::span<std::byte> staged) {
                                gather_rows(image, static_cast<int>(done / reachable.row_stride), staged);
                              });
}

void BoundImages::take_tensor(const PlanValue& value, const TensorMemory& tensor) {
  const uint64_t bytes = round_up(value.tensor_bytes(), sizeof(uint32_t));
  const Memory*& memory = memories_[value.binding];
  if (tensor.buffer) {
    memory = &static_cast<const DeviceBuffer&>(*tensor.buffer).memory();
    reaches_[value.binding] = memory->reach().part(tensor.offset, bytes);
    return;
  }
  std::optional<Memory>& copy = copies_[value.binding];
  if (!copy || copy->bytes() < bytes) copy.emplace(services_.context, bytes, Memory::Location::kDevice);
  memory = &*copy;
  reaches_[value.binding] = copy->reach().part(0, bytes);
  if (value.binding < plan_.input_count)
    services_.transfers->upload(*copy, 0, {tensor.host, value.tensor_bytes()});
}

void BoundImages::give_back(std::span<const Binding> bindings) {
  for (const PlanValue& value : plan_.values) {
    if (!value.is_bound_tensor() || value.binding < plan_.input_count || value.elements == 0) continue;
    const TensorMemory& tensor = bindings[value.binding].tensor;
    if (!tensor.buffer)
      services_.transfers->download(*copies_[value.binding], 0, {tensor.host, value.tensor_bytes()});
  }
  for (const Step& step : plan_.steps) {
    const PlanValue& value = plan_.values[step.output];
    if (!value.is_bound_image() || bindings[value.binding].image.buffer) continue;
    const Image& image = bindings[value.binding].image;
    const bool is_in_place = std::ranges::any_of(
        bindings.first(plan_.input_count),
        [&](const Binding& input) { return input.image.host != nullptr && overlaps(input.image, image); });
    services_.transfers->download_image(*copies_[value.binding], image,
                                        gpu::written_channels(plan_, step, bindings),
                                        is_in_place && services_.context->adapter().may_fall_back);
  }
}

}  // namespace mf::vulkan
