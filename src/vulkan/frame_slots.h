// What each unfinished recording of a plan has to itself for results and timestamps.
#pragma once

#include <vector>

#include "runtime/frames.h"
#include "runtime/recorder.h"
#include "vulkan/bound_plan.h"

namespace mf::vulkan {

// Recordings take the slots in turn, and finish in that order.
class FrameSlots {
 public:
  FrameSlots(const std::shared_ptr<const Context>& context, const BoundPlan& bound, const Frames& frames);

  [[nodiscard]] size_t count() const { return slots_.size(); }
  [[nodiscard]] uint64_t current_frame() const { return clock_->current; }
  // The one for the next recording. Fails if no frame is open, or if all are in unfinished frames.
  [[nodiscard]] size_t next() const;

  // These go around the next recording's work.
  void begin(const CommandWriter& commands, const Recording& recording);
  void mark_step(const CommandWriter& commands, int step);
  void end(const CommandWriter& commands, const Load& load);

  // Whether a frame with a recording has finished, and was not discarded.
  [[nodiscard]] bool any_has_run();
  const Outcome* next_outcome();
  // For a while: the host may never submit them.
  void wait_for_unfinished() const noexcept;

 private:
  struct Slot {
    Outcome outcome;
    uint32_t serial = 0;
    bool is_profiled = false;
    std::vector<int> steps;  // For each timestamp but the last, the step that follows it, or -1.
  };

  [[nodiscard]] std::byte* results(size_t slot) const { return results_.mapped() + slot * slot_bytes_; }
  [[nodiscard]] bool has_run(size_t slot) const;
  [[nodiscard]] bool is_finished(size_t slot) const { return slots_[slot].outcome.frame <= clock_->finished; }
  void write_timestamp(const CommandWriter& commands, size_t slot, size_t number) const;
  void read_times(size_t slot);

  const Context& context_;
  const BoundPlan& bound_;
  std::shared_ptr<const FrameClock> clock_;
  std::vector<Slot> slots_;
  uint64_t recorded_ = 0;
  uint64_t read_ = 0;
  bool any_has_run_ = false;
  // For each slot: the serial number that the GPU writes last, then the plan's results.
  uint64_t slot_bytes_;
  Memory results_;
  std::vector<uint64_t> ticks_;  // As many as a slot has.
  Owned<VkQueryPool> queries_;
  std::vector<double> step_seconds_;
};

}  // namespace mf::vulkan
