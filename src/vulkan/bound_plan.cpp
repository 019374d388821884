#include "vulkan/bound_plan.h"

#include <cstring>

#include "base/error.h"

namespace mf::vulkan {
namespace {

std::vector<gpu::Kernel> kernels_of(const gpu::Program& program) {
  std::vector<gpu::Kernel> kernels;
  kernels.reserve(program.steps.size());
  for (const gpu::StepKernel& step : program.steps) kernels.push_back(step.kernel);
  return kernels;
}

uint64_t dense_bytes(const PlanValue& value) { return value.extent.area() * sizeof(float); }

std::vector<const PlanValue*> find_dense_outputs(const Plan& plan) {
  std::vector<const PlanValue*> outputs;
  for (const PlanValue& value : plan.values) {
    if (value.kind == ValueKind::kDense && value.binding >= 0) outputs.push_back(&value);
  }
  return outputs;
}

uint64_t result_bytes(const std::vector<const PlanValue*>& dense_outputs) {
  uint64_t bytes = sizeof(uint32_t);
  for (const PlanValue* value : dense_outputs) bytes += dense_bytes(*value);
  return bytes;
}

// Refuses what no format could fit, before anything is compiled or allocated for it.
gpu::Program checked_program(const Plan& plan, const gpu::Abilities& abilities) {
  for (const PlanValue& value : plan.values) {
    const uint64_t least = value.extent.area() * size_of(ElementType::kFloat16);
    if (value.kind == ValueKind::kImage && least > plan.target.max_value_bytes) {
      fail(Fault::kUnsupported, "an image of ", value.extent.width, "x", value.extent.height,
           " takes at least ", least, " bytes, but the device can bind at most ",
           plan.target.max_value_bytes);
    }
  }
  return gpu::make_program(plan, abilities);
}

}  // namespace

BoundPlan::BoundPlan(const Services& services, std::shared_ptr<const Plan> plan,
                     const gpu::Abilities& abilities)
    : plan_(std::move(plan)),
      program_(checked_program(*plan_, abilities)),
      dispatchers_(services.context, services.pipelines, kernels_of(program_)),
      hazards_(*plan_),
      vk_(services.context->vk()),
      addresses_(plan_->steps.size()),
      repairs_(services.context, program_.repair_bytes, Memory::Location::kDevice),
      dense_outputs_(find_dense_outputs(*plan_)),
      results_(services.context, result_bytes(dense_outputs_), Memory::Location::kHost) {
  for (const uint64_t bytes : plan_->buffer_bytes)
    working_.emplace_back(services.context, bytes, Memory::Location::kDevice);
  upload_weights(services);
  for (size_t step = 0; step < plan_->steps.size(); ++step) {
    if (!touches_bound_image(plan_->steps[step])) bind(step, nullptr);
  }
}

void BoundPlan::upload_weights(const Services& services) {
  for (int buffer = 0; buffer < std::ssize(program_.weight_buffer_bytes); ++buffer) {
    const std::vector<std::byte> all = gpu::take_weights(program_, *plan_, buffer);
    services.transfers->upload(weights_.emplace_back(services.context, all.size(), Memory::Location::kDevice),
                               0, all);
  }
}

uint64_t BoundPlan::memory_bytes() const { return plan_->working_bytes() + program_.fixed_bytes(); }

bool BoundPlan::touches_bound_image(const Step& step) const {
  auto is_bound = [&](int id) {
    return plan_->values[id].is_bound_image() || plan_->values[id].is_bound_tensor();
  };
  return is_bound(step.output) || std::ranges::any_of(step.inputs, is_bound);
}

void BoundPlan::bind(size_t step, const BoundImages* images) {
  Slots slots{};
  const auto put_place = [&](size_t slot, const std::deque<Memory>& buffers, const Place& place) {
    if (place.buffer < 0) return;
    slots.at(slot) = {buffers[place.buffer].handle(), place.offset, place.bytes};
    addresses_[step].at(slot) = buffers[place.buffer].address() + place.offset;
  };
  const auto put_value = [&](size_t slot, int id) {
    const PlanValue& value = plan_->values[id];
    if (value.constant) return put_place(slot, weights_, program_.constant_places[id]);
    if (!value.is_bound_image() && !value.is_bound_tensor()) return put_place(slot, working_, value.place);
    slots.at(slot) = images->range(value.binding);
    addresses_[step].at(slot) = images->address(value.binding);
  };
  const Step& planned = plan_->steps[step];
  put_value(gpu::kOutputSlot, planned.output);
  for (size_t i = 0; i < planned.inputs.size(); ++i) put_value(gpu::kFirstInputSlot + i, planned.inputs[i]);
  slots[gpu::kWeightsSlot] = repairs_.whole();
  put_place(gpu::kWeightsSlot, weights_, program_.weight_places[step]);
  dispatchers_.bind(step, slots);
}

void BoundPlan::bind_images(const BoundImages& images) {
  for (size_t step = 0; step < plan_->steps.size(); ++step) {
    if (touches_bound_image(plan_->steps[step])) bind(step, &images);
  }
}

void BoundPlan::record_start(const Commands& commands, bool poison_memory) {
  constexpr uint32_t kNan = 0xFFFFFFFF;  // As a float and as two halves.
  if (poison_memory) {
    for (const Memory& memory : working_)
      vk_.vkCmdFillBuffer(commands.handle(), memory.handle(), 0, VK_WHOLE_SIZE, kNan);
  }
  // Repairs are rare, so the map is cleared only after a run that may have marked it.
  const bool clears = !repairs_are_clear_;
  if (clears) vk_.vkCmdFillBuffer(commands.handle(), repairs_.handle(), 0, VK_WHOLE_SIZE, 0);
  if (clears || poison_memory) commands.barrier();
}

void BoundPlan::record(const Commands& commands, const Launch& launch, std::span<const Binding> bindings,
                       bool follows_barrier) {
  if (follows_barrier) hazards_.note_barrier();
  if (hazards_.needs_barrier(launch.step)) commands.compute_barrier();
  const gpu::StepKernel& kernel = program_.steps[launch.step];
  gpu::Parameters parameters = gpu::make_parameters(*plan_, kernel, launch, bindings);
  gpu::add_addresses(parameters, kernel.addresses, addresses_[launch.step]);
  dispatchers_.record(commands.handle(), launch.step, parameters, gpu::workgroups(*plan_, program_, launch));
}

void BoundPlan::record_end(const Commands& commands) const {
  commands.barrier();
  commands.copy(repairs_.handle(), 0, results_.handle(), 0, sizeof(uint32_t));
  uint64_t offset = sizeof(uint32_t);
  for (const PlanValue* value : dense_outputs_) {
    commands.copy(working_[value->place.buffer].handle(), value->place.offset, results_.handle(), offset,
                  dense_bytes(*value));
    offset += dense_bytes(*value);
  }
}

uint64_t BoundPlan::read_results(std::span<const Binding> bindings) {
  uint32_t repaired = 0;
  std::memcpy(&repaired, results_.mapped(), sizeof(repaired));
  repairs_are_clear_ = repaired == 0;
  const std::byte* next = results_.mapped() + sizeof(repaired);
  for (const PlanValue* value : dense_outputs_) {
    std::memcpy(bindings[value->binding].dense, next, dense_bytes(*value));
    next += dense_bytes(*value);
  }
  return repaired;
}

}  // namespace mf::vulkan
