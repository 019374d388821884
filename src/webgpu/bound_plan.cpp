#include "webgpu/bound_plan.h"

#include "base/arithmetic.h"
#include "gpu/bound_values.h"
#include "runtime/slicer.h"

namespace mf::webgpu {
namespace {

size_t most_dispatches(const Plan& plan, size_t copies) {
  // Submitting this many costs far more than the wait between two submissions.
  constexpr size_t kInBlockingPass = 256;
  // 4 MB of parameters. Only a huge image in the smallest tiles has more.
  constexpr size_t kInRecording = 16384;
  // The default limit on a buffer.
  constexpr size_t kInAllCopies = 1 << 20;
  // A slice's tiles may straddle the blocks of a whole job, on both axes.
  constexpr size_t kStraddled = 4;
  if (copies == 1) return kInBlockingPass;
  Scheduler scheduler(plan);
  size_t count = 0;
  for (const Tile& tile : list_tiles(plan)) count += scheduler.launches(tile).size();
  const auto is_encode = [](const Step& step) { return std::holds_alternative<op::Encode>(step.operation); };
  if (std::ranges::any_of(plan.steps, is_encode))
    count = kStraddled * count + kMostSliceTiles * plan.steps.size();
  // Each binding may have a conversion.
  return std::min({count + plan.binding_count + 1, kInRecording, kInAllCopies / copies});
}

Reach reach_in(const std::vector<Owned<WGPUBuffer>>& buffers, const Place& place) {
  if (place.buffer < 0 || place.bytes == 0) return {};
  return {buffers[place.buffer].get(), place.offset, round_up(place.bytes, kWidestElement)};
}

}  // namespace

BoundPlan::BoundPlan(Services services, std::shared_ptr<const Plan> plan, size_t copies)
    : services_(std::move(services)),
      account_(context().ledger(), false),
      counted_(account_, Resource::kPlans),
      plan_(std::move(plan)),
      program_(gpu::make_program(*plan_, context().abilities())),
      repairs_(context().create_storage(account_, program_.repair_bytes)),
      dispatches_(services_, account_, most_dispatches(*plan_, copies), copies) {
  for (const uint64_t bytes : plan_->buffer_bytes)
    working_.push_back(context().create_storage(account_, bytes));
  // On a host's device this may be another thread, where a submission could break its resizing of a surface.
  upload_weights(copies == 1);
  if (context().timestamp_period() != 0) create_timestamps();
  for (const gpu::StepKernel& step : program_.steps)
    kernels_.push_back({&services_.pipelines->get(step.kernel)});
  context().checked("bind the steps", [&] {
    for (int step = 0; step < std::ssize(plan_->steps); ++step) {
      if (gpu::touches_bound_value(*plan_, plan_->steps[step])) {
        changing_steps_.push_back(step);
      } else {
        bind_step(step, {});
      }
    }
  });
}

void BoundPlan::upload_weights(bool flushes) {
  for (int buffer = 0; buffer < std::ssize(program_.weight_buffer_bytes); ++buffer) {
    weights_.push_back(context().create_storage(account_, program_.weight_buffer_bytes[buffer]));
    context().write(weights_.back().get(), 0, gpu::take_weights(program_, *plan_, buffer), flushes);
  }
}

void BoundPlan::create_timestamps() {
  const Functions& wgpu = context().wgpu();
  const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp, .count = 2};
  context().checked("make timestamps", [&] {
    queries_ = wgpu.own(wgpu.wgpuDeviceCreateQuerySet(context().device(), &descriptor),
                        {account_, Resource::kQueryPools});
  });
  resolved_ = context().create_buffer(account_, sizeof(Results::timestamps),
                                      WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
}

const PlanValue* BoundPlan::first_scalar_output() const {
  const auto found = std::ranges::find_if(plan_->values, [](const PlanValue& value) {
    return value.kind == ValueKind::kDense && value.binding >= 0 && value.extent.area() == 1;
  });
  return found != plan_->values.end() ? &*found : nullptr;
}

Reach BoundPlan::reach_of(int value, std::span<const Reach> given) const {
  const PlanValue& planned = plan_->values[value];
  if (planned.constant) return reach_in(weights_, program_.constant_places[value]);
  return planned.is_bound_image() || planned.is_bound_tensor() ? given[planned.binding]
                                                               : reach_in(working_, planned.place);
}

Slots BoundPlan::slots_of(int step, std::span<const Reach> given) const {
  const Step& planned = plan_->steps[step];
  Slots slots{reach_of(planned.output, given)};
  for (size_t i = 0; i < planned.inputs.size(); ++i)
    slots.at(gpu::kFirstInputSlot + i) = reach_of(planned.inputs[i], given);
  slots[gpu::kWeightsSlot] = std::holds_alternative<op::Encode>(planned.operation)
                                 ? Reach{repairs_.get(), 0, program_.repair_bytes}
                                 : reach_in(weights_, program_.weight_places[step]);
  return slots;
}

void BoundPlan::bind_step(int step, std::span<const Reach> given) {
  kernels_[step] = dispatches_.bind(pipeline(step), slots_of(step, given));
}

void BoundPlan::unbind_changing_steps() {
  for (const int step : changing_steps_) kernels_[step] = {kernels_[step].pipeline};
}

void BoundPlan::add(const Launch& launch, std::span<const Binding> bindings) {
  dispatches_.add(kernels_[launch.step],
                  gpu::make_parameters(*plan_, program_.steps[launch.step], launch, bindings),
                  gpu::workgroups(*plan_, program_, launch));
}

void BoundPlan::encode(const Pass& pass, size_t copy, bool starts_job, WGPUBuffer results) {
  const Functions& wgpu = context().wgpu();
  if (starts_job) wgpu.wgpuCommandEncoderClearBuffer(pass.encoder, repairs_.get(), 0, program_.repair_bytes);
  const bool is_timed = queries_ && pass.timestamps == nullptr;
  const WGPUComputePassTimestampWrites timestamps{queries_.get(), 0, 1};
  dispatches_.encode(pass.encoder, copy, is_timed ? &timestamps : pass.timestamps);

  const auto copy_out = [&](WGPUBuffer from, uint64_t offset, uint64_t to, uint64_t bytes) {
    wgpu.wgpuCommandEncoderCopyBufferToBuffer(pass.encoder, from, offset, results, to, bytes);
  };
  copy_out(repairs_.get(), 0, offsetof(Results, repaired_pixels), sizeof(uint32_t));
  if (const PlanValue* value = first_scalar_output())
    copy_out(working_[value->place.buffer].get(), value->place.offset, offsetof(Results, first_scalar_output),
             sizeof(float));
  if (!is_timed) return;
  wgpu.wgpuCommandEncoderResolveQuerySet(pass.encoder, queries_.get(), 0, 2, resolved_.get(), 0);
  copy_out(resolved_.get(), 0, offsetof(Results, timestamps), sizeof(Results::timestamps));
}

// WebGPU lets a timestamp counter start again at any moment.
double BoundPlan::seconds_of(const Results& results) const {
  const auto [start, end] = results.timestamps;
  return end > start ? static_cast<double>(end - start) * context().timestamp_period() : 0;
}

void BoundPlan::poison_memory() {
  for (size_t i = 0; i < working_.size(); ++i) {
    const auto bytes = static_cast<size_t>(round_up(plan_->buffer_bytes[i], kWidestElement));
    context().write(working_[i].get(), 0, std::vector(bytes, std::byte{0xFF}));
  }
}

}  // namespace mf::webgpu
