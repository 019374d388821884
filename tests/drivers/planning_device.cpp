#include "planning_device.h"

#include "backends/gpu/executor/conversions.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/program.h"
#include "base/error.h"

namespace mf::drivers {
namespace {

class IdleExecutor final : public Executor {
 public:
  RunReport run(std::span<const Binding> /*bindings*/, const RunControl& /*control*/) override {
    fail(Fault::kUnsupported, "this device only plans");
  }
  [[nodiscard]] uint64_t memory_bytes() const override { return 0; }
  [[nodiscard]] std::string kernel_name(int /*step*/) const override { return ""; }
  [[nodiscard]] double executed_flops(const Launch& /*launch*/) const override { return 0; }
};

class PlanningDevice final : public Device {
 public:
  PlanningDevice(std::shared_ptr<gpu::Hal> hal, const gpu::DeviceCaps& caps, KernelVisitor visit)
      : real_(gpu::make_device(std::move(hal), caps, {.threads = 1})),
        caps_(caps),
        visit_(std::move(visit)) {}

  [[nodiscard]] DeviceInfo info() const override { return real_->info(); }
  [[nodiscard]] Target target(ElementType precision) const override { return real_->target(precision); }
  [[nodiscard]] uint64_t fixed_bytes(const Plan& plan) const override { return real_->fixed_bytes(plan); }
  std::shared_ptr<Buffer> create_buffer(size_t bytes) override { return real_->create_buffer(bytes); }
  double measure_peak(ElementType precision) override { return real_->measure_peak(precision); }

  std::unique_ptr<Executor> create_executor(std::shared_ptr<const Plan> plan,
                                            const Executor* /*sibling*/) override {
    const gpu::Program program = gpu::make_program(*plan, caps_);
    const auto is_image = [&](int value) { return plan->values[value].is_bound_image(); };
    for (size_t index = 0; index < plan->steps.size(); ++index) {
      const Step& step = plan->steps[index];
      gpu::Kernel kernel = program.steps[index].kernel;
      visit_(step.name, kernel);
      if (!is_image(step.output) && std::ranges::none_of(step.inputs, is_image)) continue;
      kernel.code += "_textures";
      kernel.has_textures = true;
      visit_(step.name, kernel);
    }
    for (const bool is_input : {true, false}) visit_("conversion", gpu::conversion_kernel(is_input));
    return std::make_unique<IdleExecutor>();
  }

 private:
  std::shared_ptr<Device> real_;
  gpu::DeviceCaps caps_;
  KernelVisitor visit_;
};

}  // namespace

std::shared_ptr<Device> make_planning_device(std::shared_ptr<gpu::Hal> hal, const gpu::DeviceCaps& caps,
                                             KernelVisitor visit) {
  return std::make_shared<PlanningDevice>(std::move(hal), caps, std::move(visit));
}

}  // namespace mf::drivers
