// Where a plan's values live on the device.
#pragma once

#include "backends/gpu/executor/services.h"
#include "compiler/plan.h"

namespace mf::gpu {

// The working buffers of sibling plans, each for as long as some plan uses it. Safe to use from several
// threads.
class SharedBuffers {
 public:
  SharedBuffers(Hal& hal, ResourceGroup& resources) : hal_(hal), resources_(resources) {}

  [[nodiscard]] std::vector<uint64_t> sizes() const;
  // A different buffer for each size. Adds to `allocated` the bytes of those that are new.
  std::vector<std::shared_ptr<Memory>> take(std::span<const uint64_t> sizes, uint64_t& allocated);

 private:
  // The smallest first.
  [[nodiscard]] std::vector<std::shared_ptr<Memory>> live() const;

  Hal& hal_;
  ResourceGroup& resources_;
  mutable std::mutex mutex_;
  std::vector<std::weak_ptr<Memory>> buffers_;
};

// In the host's scratch memory, in the device's workspace, or else in buffers shared with sibling plans.
class WorkingMemory {
 public:
  WorkingMemory(const Services& services, ResourceGroup& resources, const Plan& plan, SharedBuffers& shared);

  // Nothing for a value without an allocation.
  [[nodiscard]] const BufferView& view_of(int value) const { return places_[value]; }
  [[nodiscard]] std::span<const BufferView> buffers() const { return buffers_; }
  // Null unless the values are in it. Images and dense values never are.
  [[nodiscard]] Scratch* scratch() const { return scratch_; }
  // What it did not find in a sibling.
  [[nodiscard]] uint64_t own_bytes() const { return own_bytes_; }

  // Whether it lives in the device's workspace, and has no views until the first call of move_into().
  [[nodiscard]] bool is_in_workspace() const { return services_.workspace != nullptr; }
  // Grows the workspace to what the plan needs. Says whether the views have changed.
  bool move_into(Workspace& workspace);

 private:
  bool fit_into(Scratch& scratch);
  void find_places();

  const Services& services_;
  const Plan& plan_;
  Scratch* scratch_ = nullptr;
  uint64_t own_bytes_ = 0;
  std::vector<std::shared_ptr<Memory>> held_;
  std::vector<BufferView> buffers_;
  std::vector<uint64_t> workspace_serials_;
  std::vector<BufferView> places_;
};

}  // namespace mf::gpu
