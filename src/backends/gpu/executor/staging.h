// Brings what a blocking job has in host memory to the device, and its results back.
#pragma once

#include "backends/gpu/executor/services.h"
#include "runtime/device.h"

namespace mf::gpu {

// For one job.
class Staging {
 public:
  // Uploads the inputs into the workspace's copies.
  Staging(const Services& services, const Plan& plan, std::span<const Binding> given, Workspace& workspace);

  // As given, but all in the device's buffers.
  [[nodiscard]] std::span<const Binding> bindings() const { return staged_; }
  // Where the job may be repeated on the CPU, a failure here spares its inputs.
  // Returns RunReport::may_have_saturated.
  [[nodiscard]] bool give_back() const;

 private:
  const std::shared_ptr<Buffer>& copy_for(int binding, uint64_t bytes);
  void stage_image(const PlanValue& value);
  void stage_tensor(const PlanValue& value);
  void part_from_later_outputs(const PlanValue& value);
  [[nodiscard]] bool give_back_image(const Step& writer) const;

  const Services& services_;
  Transfers& transfers_;
  const Plan& plan_;
  std::span<const Binding> given_;
  std::vector<std::shared_ptr<Buffer>>& copies_;
  std::vector<Binding> staged_;
  std::vector<std::pair<BufferView, BufferView>> moved_outputs_;  // Each copy, and where it belongs.
};

}  // namespace mf::gpu
