#include "webgpu/reached_bindings.h"

#include "base/arithmetic.h"
#include "gpu/bound_values.h"

namespace mf::webgpu {
namespace {

WGPUBuffer buffer_of(const Buffer& buffer) { return static_cast<const DeviceBuffer&>(buffer).handle(); }

}  // namespace

ReachedBindings::ReachedBindings(std::shared_ptr<Context> context, const Plan& plan)
    : context_(std::move(context)),
      plan_(plan),
      bindings_(plan.binding_count),
      ranges_(plan.binding_count),
      copies_(plan.binding_count) {}

DeviceBuffer& ReachedBindings::copy_for(int binding, uint64_t bytes) {
  std::unique_ptr<DeviceBuffer>& kept = copies_[binding];
  if (!kept || kept->size() < bytes) kept = std::make_unique<DeviceBuffer>(context_, bytes);
  ranges_[binding] = {kept->handle(), 0, bytes};
  return *kept;
}

void ReachedBindings::take(std::span<const Binding> bindings) {
  moved_outputs_.clear();
  for (const PlanValue& value : plan_.values) {
    if (value.binding < 0) continue;
    const Binding& given = bindings[value.binding];
    bindings_[value.binding] = {.parameter = given.parameter, .frame = given.frame};
    if (value.is_bound_image()) take_image(value, given.image);
    if (value.is_bound_tensor() && value.elements > 0) take_tensor(value, given.tensor);
  }
  for (int binding = 0; binding < plan_.binding_count; ++binding) part_from_later_outputs(binding);
}

void ReachedBindings::take_image(const PlanValue& value, const Image& image) {
  Image& reached = bindings_[value.binding].image;
  reached = image.buffer ? image : dense_image(image.extent, image.channels, image.type);
  reached.buffer = nullptr;
  const auto [start, bytes] = gpu::narrow_to_range(reached, plan_.target, value.name);
  if (image.buffer) {
    ranges_[value.binding] = {buffer_of(*image.buffer), start, bytes};
    return;
  }
  DeviceBuffer& staged = copy_for(value.binding, bytes);
  if (value.binding >= plan_.input_count) return;
  rows_.resize(bytes);
  gather_rows(image, 0, std::span(rows_).first(reached.end_byte()));
  staged.write(0, rows_);
}

void ReachedBindings::take_tensor(const PlanValue& value, const TensorMemory& tensor) {
  const uint64_t bytes = round_up(value.tensor_bytes(), sizeof(uint32_t));
  if (tensor.buffer) {
    ranges_[value.binding] = {buffer_of(*tensor.buffer), tensor.offset, bytes};
    return;
  }
  DeviceBuffer& staged = copy_for(value.binding, bytes);
  if (value.binding >= plan_.input_count) return;
  // An odd number of halves, or of bytes, ends in part of a word, which is padded.
  const std::span<const std::byte> elements(tensor.host, value.tensor_bytes());
  std::array<std::byte, sizeof(uint32_t)> last{};
  const size_t whole = elements.size() / last.size() * last.size();
  std::ranges::copy(elements.subspan(whole), last.begin());
  staged.write(0, elements.first(whole));
  if (whole != elements.size()) staged.write(whole, last);
}

void ReachedBindings::copy(const Reach& from, const Reach& to) {
  context_->submit("copy within a buffer", [&](WGPUCommandEncoder encoder) {
    context_->wgpu().wgpuCommandEncoderCopyBufferToBuffer(encoder, from.buffer, from.offset, to.buffer,
                                                          to.offset, from.bytes);
  });
}

// One dispatch may not read and write a buffer, even at disjoint offsets, and a step may read an output.
void ReachedBindings::part_from_later_outputs(int binding) {
  const Reach shared = ranges_[binding];
  const std::span later = std::span(ranges_).subspan(std::max(plan_.input_count, binding + 1));
  if (shared.buffer == nullptr || std::ranges::count(later, shared.buffer, &Reach::buffer) == 0) return;
  copy_for(binding, shared.bytes);
  copy(shared, ranges_[binding]);  // An output's last word may end in bytes that are not its own.
  if (binding >= plan_.input_count) moved_outputs_.emplace_back(binding, shared);
}

void ReachedBindings::give_back(std::span<const Binding> bindings) {
  for (const auto& [binding, place] : moved_outputs_) copy(ranges_[binding], place);
  for (const PlanValue& value : plan_.values) {
    if (!value.is_bound_tensor() || value.binding < plan_.input_count || value.elements == 0) continue;
    const TensorMemory& tensor = bindings[value.binding].tensor;
    if (!tensor.buffer) copies_[value.binding]->read(0, std::span(tensor.host, value.tensor_bytes()));
  }
  for (const Step& step : plan_.steps) {
    const PlanValue& value = plan_.values[step.output];
    if (!value.is_bound_image() || bindings[value.binding].image.buffer) continue;
    rows_.resize(bindings_[value.binding].image.end_byte());
    copies_[value.binding]->read(0, rows_);
    scatter_rows(bindings[value.binding].image, 0, rows_, gpu::written_channels(plan_, step, bindings));
  }
}

}  // namespace mf::webgpu
