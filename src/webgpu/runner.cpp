#include "webgpu/runner.h"

#include <chrono>
#include <cstring>

#include "base/error.h"
#include "gpu/pacer.h"
#include "webgpu/reached_bindings.h"
#include "webgpu/readback.h"

namespace mf::webgpu {
namespace {

class QueueRunner final : public Runner {
 public:
  explicit QueueRunner(std::shared_ptr<BoundPlan> bound)
      : bound_(std::move(bound)),
        context_(bound_->context()),
        plan_(bound_->plan()),
        reached_(bound_->services().context, plan_),
        scheduler_(plan_),
        results_(context_, bound_->account(), sizeof(Results)) {}

  RunReport run(std::span<const Binding> bindings, const RunControl& control) override {
    context_.require_blocking();
    const auto unbind = [](BoundPlan* bound) { bound->unbind_changing_steps(); };
    const std::unique_ptr<BoundPlan, decltype(unbind)> unbinder(bound_.get(), unbind);
    reached_.take(bindings);
    context_.checked("bind the job", [&] {
      for (const int step : bound_->changing_steps()) bound_->bind_step(step, reached_.reaches());
    });
    if (control.poison_memory) bound_->poison_memory();
    const double seconds = run_launches(control);
    read_dense_outputs(bindings);
    reached_.give_back(bindings);
    return {latest_.repaired_pixels, seconds};
  }

  [[nodiscard]] uint64_t memory_bytes() const override {
    return plan_.working_bytes() + bound_->program().fixed_bytes();
  }
  [[nodiscard]] std::string kernel_name(int step) const override {
    return bound_->program().steps[step].label;
  }
  [[nodiscard]] double executed_flops(const Launch& launch) const override {
    return gpu::executed_flops(plan_, bound_->program(), launch);
  }

 private:
  double run_launches(const RunControl& control) {
    const std::vector<Tile> tiles = list_tiles(plan_);
    double total_effort = 0;
    for (const Tile& tile : tiles)
      for (const Launch& launch : scheduler_.launches(tile)) total_effort += gpu::paced_effort(plan_, launch);

    Dispatches& dispatches = bound_->dispatches();
    const bool profiles = !control.step_seconds.empty();
    double seconds = 0;
    double done = 0;
    double effort = 0;
    int step = -1;
    bool starts_job = true;
    const auto flush = [&] {
      const double taken = run_pass(std::exchange(starts_job, false));
      seconds += taken;
      pacer_.note(effort, taken);
      if (profiles && step >= 0) control.step_seconds[step] += taken;
      done += std::exchange(effort, 0);
      dispatches.clear();
      if (!control.keep_going(done < total_effort ? done / total_effort : 1))
        fail(Fault::kCancelled, "the job was cancelled");
    };
    const auto add = [&](const Launch& launch, double added) {
      // Timestamps belong to passes, so a profiled launch has one of its own.
      if (step >= 0 && (dispatches.is_full() || profiles || effort + added > pacer_.budget())) flush();
      bound_->add(launch, reached_.bindings());
      step = launch.step;
      effort += added;
    };
    dispatches.clear();
    for (const Tile& tile : tiles) {
      for (const Launch& launch : scheduler_.launches(tile)) gpu::for_each_band(plan_, launch, pacer_, add);
    }
    flush();
    return seconds;
  }

  // Returns its time on the device, or where timestamps do not tell it the time until it had finished.
  double run_pass(bool starts_job) {
    const auto start = std::chrono::steady_clock::now();
    results_.close();
    context_.submit("run the job", [&](WGPUCommandEncoder encoder) {
      bound_->encode({encoder}, 0, starts_job, results_.handle());
    });
    std::memcpy(&latest_, results_.wait_for_content(), sizeof(latest_));
    if (const double seconds = bound_->seconds_of(latest_); seconds > 0) return seconds;
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  void read_dense_outputs(std::span<const Binding> bindings) const {
    for (int id = 0; id < std::ssize(plan_.values); ++id) {
      const PlanValue& value = plan_.values[id];
      if (value.kind != ValueKind::kDense || value.binding < 0) continue;
      const std::span floats(bindings[value.binding].dense, value.extent.area());
      if (&value == bound_->first_scalar_output()) {
        floats[0] = latest_.first_scalar_output;
      } else {
        const Reach reach = bound_->reach_of(id, {});
        read_buffer(context_, reach.buffer, reach.offset, std::as_writable_bytes(floats));
      }
    }
  }

  std::shared_ptr<BoundPlan> bound_;
  Context& context_;
  const Plan& plan_;
  ReachedBindings reached_;
  Scheduler scheduler_;
  gpu::Pacer pacer_;
  Readback results_;
  Results latest_{};
};

}  // namespace

std::unique_ptr<Runner> make_runner(std::shared_ptr<BoundPlan> bound) {
  return std::make_unique<QueueRunner>(std::move(bound));
}

}  // namespace mf::webgpu
