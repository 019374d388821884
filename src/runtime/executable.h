// A graph compiled for one device and one size.
#pragma once

#include <string>
#include <vector>

#include "runtime/device.h"
#include "runtime/frame_timeline.h"
#include "runtime/slicer.h"

namespace mf {

// A step's work over a whole run.
struct StepProfile {
  std::string name;
  std::string kernel;
  double flops = 0;
  double executed_flops = 0;
  double bytes = 0;
};

// For one thread at a time, apart from what is const. The device outlives it.
class Executable final : public InFrames {
 public:
  // `shapes` are those of the graph's inputs and then its outputs. `sibling` is as for
  // Device::create_executor.
  Executable(Device& device, Plan plan, Extent size, std::vector<Shape> shapes, const Executable* sibling);

  // The size that it was made for.
  [[nodiscard]] Extent size() const { return size_; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] Executor& executor() const { return *executor_; }
  [[nodiscard]] const std::vector<StepProfile>& steps() const { return steps_; }
  [[nodiscard]] const Shape& shape_of(int binding) const { return shapes_[binding]; }
  [[nodiscard]] int value_of(int binding) const { return values_[binding]; }
  // For recordings.
  [[nodiscard]] Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] Slicer& slicer() { return slicer_; }

  // Holds a tensor for which jobs bring no memory. The first call for a binding allocates.
  const std::shared_ptr<Buffer>& spare(int binding);

  // A plan that has allocated no state uses that of the first of its siblings.
  [[nodiscard]] uint64_t state_bytes() const;
  void allocate_state();
  [[nodiscard]] bool has_own_state() const { return has_own_state_; }

  void note_pending() noexcept override;
  void wait_for_gpu() noexcept override;

 private:
  Device& device_;
  std::shared_ptr<const Plan> plan_;
  Extent size_;
  std::vector<Shape> shapes_;
  std::vector<int> values_;
  std::vector<std::shared_ptr<Buffer>> spares_;
  bool has_own_state_ = false;
  Scheduler scheduler_;
  Slicer slicer_;
  std::unique_ptr<Executor> executor_;
  std::vector<StepProfile> steps_;
};

}  // namespace mf
