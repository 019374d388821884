// A plan with its pipelines, weights and working memory. Once made, it only records commands.
#pragma once

#include <deque>

#include "gpu/hazards.h"
#include "gpu/program.h"
#include "vulkan/bound_images.h"
#include "vulkan/dispatchers.h"

namespace mf::vulkan {

class BoundPlan {
 public:
  BoundPlan(const Services& services, std::shared_ptr<const Plan> plan, const gpu::Abilities& abilities);

  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] const gpu::Program& program() const { return program_; }
  [[nodiscard]] uint64_t memory_bytes() const;

  // Nothing recorded earlier may be unfinished.
  void bind_images(const BoundImages& images);

  // In this order: the start, launches over one or more command buffers, the end. `follows_barrier` says
  // that every earlier launch has been waited for.
  void record_start(const Commands& commands, bool poison_memory);
  void record(const Commands& commands, const Launch& launch, std::span<const Binding> bindings,
              bool follows_barrier);
  void record_end(const Commands& commands) const;

  // After a run that did not get as far as read_results.
  void forget_repairs() { repairs_are_clear_ = false; }
  // While this holds, a run has no repair map to clear.
  [[nodiscard]] bool repairs_are_clear() const { return repairs_are_clear_; }

  // Once all that has run: fills the dense outputs, and returns the number of repaired pixels.
  uint64_t read_results(std::span<const Binding> bindings);

 private:
  void upload_weights(const Services& services);
  [[nodiscard]] bool touches_bound_image(const Step& step) const;
  void bind(size_t step, const BoundImages* images);

  std::shared_ptr<const Plan> plan_;
  gpu::Program program_;
  Dispatchers dispatchers_;
  gpu::Hazards hazards_;
  const DeviceFunctions& vk_;
  std::deque<Memory> working_;
  std::deque<Memory> weights_;
  std::vector<gpu::SlotAddresses> addresses_;  // For each step, as it was last bound.
  Memory repairs_;
  bool repairs_are_clear_ = false;
  std::vector<const PlanValue*> dense_outputs_;
  Memory results_;  // The repair count, then the dense outputs.
};

}  // namespace mf::vulkan
