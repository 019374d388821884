#include "runtime/executable.h"

#include "compiler/cost.h"

namespace mf {

Executable::Executable(Device& device, Plan plan, Extent size, std::vector<Shape> shapes,
                       const Executable* sibling)
    : device_(device),
      plan_(std::make_shared<const Plan>(std::move(plan))),
      size_(size),
      shapes_(std::move(shapes)),
      values_(plan_->binding_count),
      spares_(plan_->binding_count),
      scheduler_(*plan_),
      slicer_(scheduler_),
      executor_(device.create_executor(plan_, sibling != nullptr ? &sibling->executor() : nullptr)) {
  for (int id = 0; id < std::ssize(plan_->values); ++id) {
    if (const int binding = plan_->values[id].binding; binding >= 0) values_[binding] = id;
  }
  steps_.reserve(plan_->steps.size());
  for (const Step& step : plan_->steps)
    steps_.push_back({step.name, executor_->kernel_name(static_cast<int>(steps_.size()))});
  for (const Tile& tile : scheduler_.tiles()) {
    for (const Launch& launch : scheduler_.launches(tile)) {
      StepProfile& step = steps_[launch.step];
      step.flops += written_flops(*plan_, launch);
      step.executed_flops += executor_->executed_flops(launch);
      step.bytes += moved_bytes(*plan_, launch);
    }
  }
}

const std::shared_ptr<Buffer>& Executable::spare(int binding) {
  if (!spares_[binding])
    spares_[binding] =
        device_.create_buffer(std::max<uint64_t>(plan_->values[values_[binding]].tensor_bytes(), 1));
  return spares_[binding];
}

uint64_t Executable::state_bytes() const {
  uint64_t bytes = 0;
  for (const PlanValue& value : plan_->values)
    bytes += value.state != StateRole::kNone ? value.tensor_bytes() : 0;
  return bytes;
}

void Executable::allocate_state() {
  for (const PlanValue& value : plan_->values) {
    if (value.state != StateRole::kNone) spare(value.binding);
  }
  has_own_state_ = true;
}

void Executable::note_pending() noexcept {
  executor_->recorder()->note_pending();
  for (const std::shared_ptr<Buffer>& spare : spares_) {
    if (spare) spare->note_pending();
  }
}

void Executable::wait_for_gpu() noexcept { executor_->recorder()->wait_for_gpu(); }

}  // namespace mf
