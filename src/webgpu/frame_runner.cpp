#include "webgpu/frame_runner.h"

#include "webgpu/frame_bindings.h"
#include "webgpu/frame_slots.h"
#include "webgpu/runner.h"

namespace mf::webgpu {
namespace {

// All that recorded commands use.
struct Parts final : InFrames {
  Parts(const Services& services, std::shared_ptr<const Plan> plan, const Frames& frames)
      : bound(std::make_shared<BoundPlan>(services, std::move(plan), frames.limits().recordings + 1)),
        blocking(make_runner(bound)),
        slots(*bound, frames),
        bindings(*bound) {}

  void note_pending() noexcept override { bound->account().note_pending(); }

  std::shared_ptr<BoundPlan> bound;
  std::unique_ptr<Runner> blocking;
  FrameSlots slots;
  FrameBindings bindings;
};

class FrameRunner final : public Runner, public Recorder {
 public:
  explicit FrameRunner(std::shared_ptr<Parts> parts)
      : parts_(std::move(parts)), bound_(*parts_->bound), scheduler_(bound_.plan()) {}

  RunReport run(std::span<const Binding> bindings, const RunControl& control) override {
    return parts_->blocking->run(bindings, control);
  }
  [[nodiscard]] uint64_t memory_bytes() const override { return parts_->blocking->memory_bytes(); }
  [[nodiscard]] std::string kernel_name(int step) const override {
    return parts_->blocking->kernel_name(step);
  }
  [[nodiscard]] double executed_flops(const Launch& launch) const override {
    return parts_->blocking->executed_flops(launch);
  }
  Recorder* recorder() override { return this; }

  void check(const Recording& recording) override { parts_->bindings.take(recording); }

  void record(void* commands, const Recording& recording) override {
    FrameSlots& slots = parts_->slots;
    FrameBindings& bindings = parts_->bindings;
    bound_.context().check_alive("record");
    slots.check_room();
    bindings.take(recording);
    bound_.dispatches().clear();
    if (recording.starts_job) bindings.add_conversions(recording, true);
    const Load load = for_each_launch(bound_.plan(), scheduler_, recording,
                                      [&](const Launch& launch) { bound_.add(launch, bindings.bindings()); });
    if (recording.ends_job) bindings.add_conversions(recording, false);

    parts_->use_in(slots.current_frame());
    bindings.bind(recording, slots.current_frame());
    slots.encode(*static_cast<const Pass*>(commands), recording.starts_job, load);
    bindings.unbind();
  }

  const Outcome* next_outcome() override { return parts_->slots.next_outcome(); }

 private:
  std::shared_ptr<Parts> parts_;
  BoundPlan& bound_;
  Scheduler scheduler_;
};

}  // namespace

std::unique_ptr<Runner> make_frame_runner(const Services& services, std::shared_ptr<const Plan> plan,
                                          Frames& frames) {
  return std::make_unique<FrameRunner>(
      frames.guard(std::make_unique<Parts>(services, std::move(plan), frames)));
}

}  // namespace mf::webgpu
