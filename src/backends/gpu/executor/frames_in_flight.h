// A ring of readbacks, with one entry for each recording that may be unfinished. Sibling plans share it, so
// an outcome outlives the plan that it is of.
#pragma once

#include <list>
#include <mutex>

#include "backends/gpu/executor/services.h"
#include "runtime/recorder.h"

namespace mf::gpu {

// Recordings take the entries in turn, and finish in that order. Only reserve() allocates, and it alone may
// be called from other threads.
class FramesInFlight {
 public:
  struct Results {
    std::unique_ptr<Readback> readback;
    std::vector<int> lap_steps;
    std::vector<double> lap_seconds;
  };

  FramesInFlight(const Services& services, ResourceGroup& resources);

  // One for each entry, with room for that many laps. They last as long as this does.
  std::span<Results> reserve(size_t laps);

  [[nodiscard]] uint64_t current_frame() const { return clock_.current; }
  // The entry of the next recording. Fails if no frame is open, or if all entries are in unfinished frames.
  [[nodiscard]] size_t next() const;
  // Takes that entry, and returns the recording's serial number, which is never 0.
  uint64_t add(Results& results, const Outcome& outcome);
  // Whether next_outcome() has found that this recording ran. The host may discard one instead.
  [[nodiscard]] bool has_run(size_t entry, uint64_t serial) const {
    return serial != 0 && entries_[entry].serial_that_ran == serial;
  }

  const Outcome* next_outcome();
  void wait_for_unfinished() const noexcept;

 private:
  struct Entry {
    Results* results = nullptr;
    Outcome outcome;
    uint64_t serial_that_ran = 0;
  };

  [[nodiscard]] Entry& entry(uint64_t recording) { return entries_[recording % entries_.size()]; }

  Hal& hal_;
  ResourceGroup& resources_;
  const FrameClock& clock_;
  std::mutex mutex_;
  std::list<std::vector<Results>> reserved_;  // Each has room for more laps than the one before.
  std::vector<Entry> entries_;
  uint64_t recorded_ = 0;
  uint64_t read_ = 0;
};

}  // namespace mf::gpu
