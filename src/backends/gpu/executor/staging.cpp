#include "backends/gpu/executor/staging.h"

#include <algorithm>

#include "backends/gpu/executor/device_buffer.h"
#include "backends/gpu/executor/job_bindings.h"
#include "base/arithmetic.h"
#include "runtime/image_overlap.h"

namespace mf::gpu {
namespace {

const BufferView& whole(const std::shared_ptr<Buffer>& buffer) {
  return DeviceBuffer::memory_of(*buffer).view();
}

// Of a step's output image. The others must stay as the host has them.
int written_channels(const Plan& plan, const Step& step, std::span<const Binding> bindings) {
  const auto channels = [&](int id) {
    const PlanValue& value = plan.values[id];
    if (value.kind != ValueKind::kImage) return 0;
    return value.binding >= 0 ? bindings[value.binding].image.channels : value.channels;
  };
  const auto* conv = std::get_if<ConvStep>(&step.operation);
  const op::Image& writer = conv != nullptr ? *conv->epilogue : std::get<op::Image>(step.operation);
  return writer->written_channels(channels(step.output), channels(step.inputs.back()));
}

}  // namespace

Staging::Staging(const Services& services, const Plan& plan, std::span<const Binding> given,
                 Workspace& workspace)
    : services_(services),
      transfers_(services.transfers()),
      plan_(plan),
      given_(given),
      copies_(workspace.copies),
      staged_(given.begin(), given.end()) {
  copies_.resize(std::max(copies_.size(), given.size()));
  for (const PlanValue& value : plan.values) {
    if (value.is_bound_image() && !given[value.binding].image.buffer) stage_image(value);
    if (value.is_bound_tensor() && value.elements > 0 && !given[value.binding].tensor.buffer)
      stage_tensor(value);
    if (value.binding >= 0 && !plan.target.may_read_and_write_one_buffer) part_from_later_outputs(value);
  }
}

const std::shared_ptr<Buffer>& Staging::copy_for(int binding, uint64_t bytes) {
  std::shared_ptr<Buffer>& copy = copies_[binding];
  if (copy && copy->size() < bytes) copy = nullptr;
  if (!copy) copy = std::make_shared<DeviceBuffer>(services_.shared_from_this(), bytes);
  return copy;
}

void Staging::stage_image(const PlanValue& value) {
  const Image& image = given_[value.binding].image;
  Image& dense = staged_[value.binding].image = dense_image(image.extent, image.channels, image.type);
  dense.buffer = copy_for(value.binding, range_of(dense, plan_.target, value.name).second);
  if (value.binding < plan_.input_count) transfers_.upload_image(whole(dense.buffer), image);
}

void Staging::stage_tensor(const PlanValue& value) {
  const TensorMemory& copy =
      staged_[value.binding].tensor = {.buffer = copy_for(value.binding, value.tensor_bytes())};
  if (value.binding < plan_.input_count)
    transfers_.upload(whole(copy.buffer),
                      {given_[value.binding].tensor.host, static_cast<size_t>(value.tensor_bytes())});
}

// One dispatch may not read and write a buffer, even at disjoint offsets, and a step may read an output.
void Staging::part_from_later_outputs(const PlanValue& value) {
  const std::shared_ptr<Buffer>& shared = given_[value.binding].buffer();
  const std::span later = given_.subspan(std::max(plan_.input_count, value.binding + 1));
  if (!shared || std::ranges::count(later, shared, &Binding::buffer) == 0) return;
  Binding& binding = staged_[value.binding];
  const auto [start, bytes] =
      value.is_bound_image()
          ? range_of(binding.image, plan_.target, value.name)
          : std::pair{binding.tensor.offset, round_up(value.tensor_bytes(), sizeof(uint32_t))};
  if (bytes == 0) return;
  const std::shared_ptr<Buffer>& copy = copy_for(value.binding, bytes);
  if (value.is_bound_image()) {
    binding.image.buffer = copy;
    binding.image.offset -= static_cast<int64_t>(start);
  } else {
    binding.tensor = {.buffer = copy};
  }
  // An output is copied too, since its range may hold bytes that are not its own.
  const BufferView place = whole(shared).part(start, bytes);
  transfers_.copy(place, whole(copy));
  if (value.binding >= plan_.input_count) moved_outputs_.emplace_back(whole(copy).part(0, bytes), place);
}

bool Staging::give_back() const {
  for (const auto& [copy, place] : moved_outputs_) transfers_.copy(copy, place);
  for (const PlanValue& value : plan_.values) {
    if (!value.is_bound_tensor() || value.binding < plan_.input_count || value.elements == 0) continue;
    const TensorMemory& tensor = given_[value.binding].tensor;
    if (!tensor.buffer)
      transfers_.download(whole(copies_[value.binding]),
                          {tensor.host, static_cast<size_t>(value.tensor_bytes())});
  }
  bool is_saturated = false;
  for (const Step& step : plan_.steps) {
    const PlanValue& value = plan_.values[step.output];
    if (value.is_bound_image() && !given_[value.binding].image.buffer) is_saturated |= give_back_image(step);
  }
  return is_saturated;
}

bool Staging::give_back_image(const Step& writer) const {
  const int binding = plan_.values[writer.output].binding;
  const Image& image = given_[binding].image;
  const bool is_in_place = std::ranges::any_of(given_.first(plan_.input_count), [&](const Binding& input) {
    return input.image.host != nullptr && overlaps(input.image, image);
  });
  return transfers_.download_image(whole(copies_[binding]), image, written_channels(plan_, writer, given_),
                                   is_in_place && services_.hal->traits().may_fall_back);
}

}  // namespace mf::gpu
