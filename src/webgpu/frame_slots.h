// What each unfinished recording of a plan has to itself for its results.
#pragma once

#include "runtime/frames.h"
#include "runtime/recorder.h"
#include "webgpu/bound_plan.h"
#include "webgpu/readback.h"

namespace mf::webgpu {

// Recordings take the slots in turn, and finish in that order.
class FrameSlots {
 public:
  FrameSlots(BoundPlan& bound, const Frames& frames);

  [[nodiscard]] uint64_t current_frame() const { return clock_->current; }
  // Fails if no frame is open, or if all slots are in unfinished frames.
  void check_room() const;
  // The plan's dispatches, in the next slot.
  void encode(const Pass& pass, bool starts_job, const Load& load);
  const Outcome* next_outcome();

 private:
  struct Slot {
    Readback results;  // Then the serial number, which tells a frame that ran from one that was discarded.
    Outcome outcome;
    uint32_t serial = 0;
    bool is_timed = false;
  };

  [[nodiscard]] Slot& slot(uint64_t recording) { return slots_[recording % slots_.size()]; }
  [[nodiscard]] bool read(Slot& slot) const;

  BoundPlan& bound_;
  std::shared_ptr<const FrameClock> clock_;
  std::vector<Slot> slots_;
  Owned<WGPUBuffer> serials_;
  uint64_t recorded_ = 0;
  uint64_t read_ = 0;
};

}  // namespace mf::webgpu
