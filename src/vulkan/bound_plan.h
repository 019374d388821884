// A plan with its pipelines, weights and working memory. Once made, it only records commands.
#pragma once

#include <deque>

#include "gpu/hazards.h"
#include "gpu/program.h"
#include "vulkan/bound_images.h"
#include "vulkan/dispatchers.h"

namespace mf::vulkan {

struct StepSlots {
  Slots ranges{};
  gpu::SlotAddresses addresses{};
};

class BoundPlan {
 public:
  // On a device without a queue, the weights stay on the host until take_weights.
  BoundPlan(const Services& services, std::shared_ptr<const Plan> plan, const gpu::Abilities& abilities);

  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] const gpu::Program& program() const { return program_; }
  [[nodiscard]] const Dispatchers& dispatchers() const { return dispatchers_; }
  [[nodiscard]] uint64_t memory_bytes() const;
  // Null where the working memory is the plan's own. Images and dense values always are.
  [[nodiscard]] Scratch* scratch() const { return scratch_.get(); }

  [[nodiscard]] const std::deque<Memory>& weights() const { return weights_; }
  std::vector<std::byte> take_weights(int buffer) { return gpu::take_weights(program_, *plan_, buffer); }

  // `bound` has an entry for each of the plan's bindings.
  [[nodiscard]] Reach reach_of(int value, std::span<const Reach> bound) const;
  [[nodiscard]] StepSlots slots_of(size_t step, std::span<const Reach> bound) const;
  [[nodiscard]] Reach repairs() const { return repairs_.reach(); }

  // Before each run, on a device whose runners share their memory: grows the workspace to what the plan
  // needs, and binds it. Says whether that outdates what was recorded. Elsewhere it does nothing.
  bool work_in(Workspace& workspace);
  // Nothing recorded earlier may be unfinished.
  void bind_images(const BoundImages& images);

  // In this order: the start, launches over one or more command buffers, the end. `follows_barrier` says
  // that every earlier launch has been waited for.
  void record_start(const CommandWriter& commands, bool poison_memory);
  void record(const CommandWriter& commands, const Launch& launch, std::span<const Binding> bindings,
              bool follows_barrier) {
    record(commands, launch, bindings, follows_barrier, dispatchers_.dispatch(launch.step),
           addresses_[launch.step]);
  }
  // Only some of the launch's workgroups. The first call for a kernel compiles it again.
  void record_range(const CommandWriter& commands, const Launch& launch, std::span<const Binding> bindings,
                    bool follows_barrier, const gpu::GroupRange& range);
  // With slots other than those of bind_images.
  void record(const CommandWriter& commands, const Launch& launch, std::span<const Binding> bindings,
              bool follows_barrier, const Dispatch& dispatch, const gpu::SlotAddresses& addresses);
  void record_end(const CommandWriter& commands) const { record_end(commands, results_.whole()); }
  // Copies the repair count and then the dense outputs, in result_bytes().
  void record_end(const CommandWriter& commands, const VkDescriptorBufferInfo& results) const;
  [[nodiscard]] uint64_t result_bytes() const { return results_.bytes(); }

  // After a run that did not get as far as read_results.
  void forget_repairs() { repairs_are_clear_ = false; }
  // While this holds, a run has no repair map to clear.
  [[nodiscard]] bool repairs_are_clear() const { return repairs_are_clear_; }

  // Once all that has run: fills the dense outputs, and returns the number of repaired pixels.
  uint64_t read_results(std::span<const Binding> bindings);

 private:
  void place_values(const Services& services);
  void bind_own_steps();
  void upload_weights(const Services& services);
  void bind(size_t step, std::span<const Reach> bound);

  std::shared_ptr<const Context> context_;
  Counted counted_;
  std::shared_ptr<const Plan> plan_;
  gpu::Program program_;
  Dispatchers dispatchers_;
  gpu::Hazards hazards_;
  std::shared_ptr<Scratch> scratch_;
  std::deque<Memory> working_;
  std::vector<uint64_t> shared_serials_;  // Of the workspace's buffers as last bound, where it is shared.
  std::vector<Reach> places_;             // For each value that has one.
  std::deque<Memory> weights_;
  std::vector<gpu::SlotAddresses> addresses_;  // For each step, as it was last bound.
  Memory repairs_;
  bool repairs_are_clear_ = false;
  std::vector<const PlanValue*> dense_outputs_;
  Memory results_;  // The repair count, then the dense outputs.
};

}  // namespace mf::vulkan
