#include "vulkan/bound_plan.h"

#include <cstring>

#include "gpu/bound_values.h"

#include "base/arithmetic.h"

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

uint64_t count_result_bytes(const std::vector<const PlanValue*>& dense_outputs) {
  uint64_t bytes = sizeof(uint32_t);
  for (const PlanValue* value : dense_outputs) bytes += dense_bytes(*value);
  return bytes;
}

}  // namespace

BoundPlan::BoundPlan(const Services& services, std::shared_ptr<const Plan> plan,
                     const gpu::Abilities& abilities)
    : context_(services.context),
      counted_(context_->account(), Resource::kPlans),
      plan_(std::move(plan)),
      program_(gpu::make_program(*plan_, abilities)),
      dispatchers_(services.context, services.pipelines, kernels_of(program_)),
      hazards_(*plan_),
      addresses_(plan_->steps.size()),
      repairs_(services.context, program_.repair_bytes, Memory::Location::kDevice),
      dense_outputs_(find_dense_outputs(*plan_)),
      results_(services.context, count_result_bytes(dense_outputs_), Memory::Location::kHost) {
  if (services.workspace) {
    shared_serials_.resize(plan_->buffer_bytes.size());
    places_.resize(plan_->values.size());
  } else {
    place_values(services);
  }
  upload_weights(services);
  if (shared_serials_.empty()) bind_own_steps();
}

bool BoundPlan::work_in(Workspace& workspace) {
  const size_t count = shared_serials_.size();
  auto& buffers = workspace.buffers;
  if (buffers.size() < count) buffers = decltype(workspace.buffers)(count);
  for (size_t i = 0; i < count; ++i) {
    if (!buffers[i] || buffers[i]->bytes() < plan_->buffer_bytes[i])
      buffers[i].emplace(context_, plan_->buffer_bytes[i], Memory::Location::kWorking);
  }
  bool has_moved = false;
  for (size_t i = 0; i < count; ++i)
    has_moved |= std::exchange(shared_serials_[i], buffers[i]->serial()) != buffers[i]->serial();
  if (!has_moved) return false;
  for (size_t id = 0; id < places_.size(); ++id) {
    const Place& place = plan_->values[id].place;
    if (place.buffer >= 0) places_[id] = buffers[place.buffer]->reach().part(place.offset, place.bytes);
  }
  bind_own_steps();
  return true;
}

void BoundPlan::bind_own_steps() {
  for (size_t step = 0; step < plan_->steps.size(); ++step) {
    if (!gpu::touches_bound_value(*plan_, plan_->steps[step])) bind(step, {});
  }
}

void BoundPlan::place_values(const Services& services) {
  const auto allocate = [&](uint64_t bytes) {
    return working_.emplace_back(services.context, bytes, Memory::Location::kWorking).reach();
  };
  std::vector<Reach> buffers;
  uint64_t end = 0;
  for (const uint64_t bytes : plan_->buffer_bytes) {
    const uint64_t start = round_up(end, plan_->target.value_alignment);
    if (services.scratch) buffers.push_back(services.scratch->reach.part(start, bytes));
    end = start + bytes;
  }
  if (services.scratch && plan_->may_use_scratch && end <= services.scratch->reach.range.range) {
    scratch_ = services.scratch;
  } else {
    buffers.clear();
    for (const uint64_t bytes : plan_->buffer_bytes) buffers.push_back(allocate(bytes));
  }
  places_.resize(plan_->values.size());
  for (size_t id = 0; id < places_.size(); ++id) {
    const PlanValue& value = plan_->values[id];
    if (value.place.buffer < 0) continue;
    // These carry a sliced job from one frame to the next.
    const bool is_kept = scratch_ && (value.kind == ValueKind::kDense || value.kind == ValueKind::kImage);
    places_[id] = is_kept ? allocate(value.place.bytes)
                          : buffers[value.place.buffer].part(value.place.offset, value.place.bytes);
  }
}

void BoundPlan::upload_weights(const Services& services) {
  for (int buffer = 0; buffer < std::ssize(program_.weight_buffer_bytes); ++buffer) {
    const Memory& memory = weights_.emplace_back(services.context, program_.weight_buffer_bytes[buffer],
                                                 Memory::Location::kDevice);
    if (services.context->has_queue()) services.transfers->upload(memory, 0, take_weights(buffer));
  }
}

uint64_t BoundPlan::memory_bytes() const { return plan_->working_bytes() + program_.fixed_bytes(); }

Reach BoundPlan::reach_of(int value, std::span<const Reach> bound) const {
  const PlanValue& planned = plan_->values[value];
  if (planned.is_bound_image() || planned.is_bound_tensor()) return bound[planned.binding];
  const Place& constant = program_.constant_places[value];
  return constant.buffer >= 0 ? weights_[constant.buffer].reach().part(constant.offset, constant.bytes)
                              : places_[value];
}

StepSlots BoundPlan::slots_of(size_t step, std::span<const Reach> bound) const {
  StepSlots slots;
  const auto put = [&](size_t slot, const Reach& reach) {
    slots.ranges.at(slot) = reach.range;
    slots.addresses.at(slot) = reach.address;
  };
  const Step& planned = plan_->steps[step];
  put(gpu::kOutputSlot, reach_of(planned.output, bound));
  for (size_t i = 0; i < planned.inputs.size(); ++i)
    put(gpu::kFirstInputSlot + i, reach_of(planned.inputs[i], bound));
  const Place& weights = program_.weight_places[step];
  put(gpu::kWeightsSlot,
      weights.buffer >= 0 ? weights_[weights.buffer].reach().part(weights.offset, weights.bytes) : repairs());
  return slots;
}

void BoundPlan::bind(size_t step, std::span<const Reach> bound) {
  const StepSlots slots = slots_of(step, bound);
  dispatchers_.bind(step, slots.ranges);
  addresses_[step] = slots.addresses;
}

void BoundPlan::bind_images(const BoundImages& images) {
  for (size_t step = 0; step < plan_->steps.size(); ++step) {
    if (gpu::touches_bound_value(*plan_, plan_->steps[step])) bind(step, images.reaches());
  }
}

void BoundPlan::record_start(const CommandWriter& commands, bool poison_memory) {
  constexpr uint32_t kNan = 0xFFFFFFFF;  // As a float and as two halves.
  if (poison_memory) {
    for (const Memory& memory : working_) commands.fill(memory.whole(), kNan);
  }
  // Repairs are rare, so the map is cleared only after a run that may have marked it.
  const bool clears = !repairs_are_clear_;
  if (clears) commands.fill(repairs_.whole(), 0);
  if (clears || poison_memory) commands.barrier();
}

void BoundPlan::record(const CommandWriter& commands, const Launch& launch, std::span<const Binding> bindings,
                       bool follows_barrier, const Dispatch& dispatch, const gpu::SlotAddresses& addresses) {
  if (follows_barrier) hazards_.note_barrier();
  if (hazards_.needs_barrier(launch.step)) commands.compute_barrier();
  const gpu::StepKernel& kernel = program_.steps[launch.step];
  gpu::Parameters parameters = gpu::make_parameters(*plan_, kernel, launch, bindings);
  gpu::add_addresses(parameters, kernel.addresses, addresses);
  dispatchers_.record(commands.handle(), dispatch, parameters, gpu::workgroups(*plan_, program_, launch));
}

void BoundPlan::record_range(const CommandWriter& commands, const Launch& launch,
                             std::span<const Binding> bindings, bool follows_barrier,
                             const gpu::GroupRange& range) {
  record(commands, launch, bindings, follows_barrier,
         dispatchers_.dispatch_range(launch.step, program_.steps[launch.step].kernel, range),
         addresses_[launch.step]);
}

void BoundPlan::record_end(const CommandWriter& commands, const VkDescriptorBufferInfo& results) const {
  commands.barrier();
  commands.copy(repairs_.handle(), 0, results.buffer, results.offset, sizeof(uint32_t));
  uint64_t offset = results.offset + sizeof(uint32_t);
  for (const PlanValue* value : dense_outputs_) {
    const VkDescriptorBufferInfo& place = places_[value - plan_->values.data()].range;
    commands.copy(place.buffer, place.offset, results.buffer, offset, dense_bytes(*value));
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
