// A graph on a device, as every effect uses it: its plans for several sizes, its state between frames, its
// statistics, and the cursor of a job that takes several recordings.
#pragma once

#include <atomic>
#include <optional>

#include "runtime/plan_cache.h"

namespace mf {

// What an effect has bound for a recording. The spans last until a sliced job has ended.
struct FrameJob {
  Extent size;
  std::span<Binding> bindings;
  std::span<const Conversion> conversions;
  bool profile = false;
  int skipped_steps = 0;  // Leading steps to leave out, because the job supplies their result.
  // As in a Recording.
  std::span<const int> cleared;
  std::span<const TensorCopy> copies;
};

struct SliceReport {
  std::span<const Rect> recorded;
  std::span<const Rect> finished;
  double fraction = 0;
  bool is_finished = false;
  double expected_seconds = 0;
};

// One job at a time. The plans, and what is const, may be used from any thread meanwhile.
class Instance {
 public:
  Instance(std::shared_ptr<Device> device, Extent size, Recipe recipe);

  [[nodiscard]] PlanCache& plans() { return plans_; }
  [[nodiscard]] const Executable& first() const { return plans_.first(); }
  [[nodiscard]] bool has_frames() const { return plans_.device().frames() != nullptr; }
  // Of the pinned plans and the state.
  [[nodiscard]] uint64_t memory_bytes() const;
  // What the next job will find at this binding of the state.
  [[nodiscard]] const std::shared_ptr<Buffer>& state(int binding) const;
  // The steps of the pinned plan that was used last, and their times in its latest profile.
  [[nodiscard]] const std::vector<StepProfile>& steps() const { return plans_.pinned()[profiled_]->steps(); }
  [[nodiscard]] double step_seconds(size_t step) const {
    return published_seconds_[profiled_ * most_steps_ + step];
  }

  // A whole job, on a pinned plan. `keep_going` hears 0 first, and exactly 1 only when the outputs are
  // complete.
  RunReport run(Extent size, std::span<Binding> bindings, const std::function<bool(double)>& keep_going,
                bool profile);

  // The rest is for a device that has frames, and neither allocates, frees nor waits.

  // The plan to bind a job for; null while there is none for the size. A job that goes on from `first_step`
  // has the plan of its earlier steps.
  std::shared_ptr<Executable> find(Extent size, size_t first_step = 0);
  // Where the steps end early, the job can go on from there.
  void record(gpu::Encoder& commands, const std::shared_ptr<Executable>& plan, const FrameJob& job,
              StepRange steps = {});

  // For a tiled recipe. Other jobs are refused until this one has finished or is aborted.
  void start_slices(const std::shared_ptr<Executable>& plan, const FrameJob& job);
  SliceReport record_slice(gpu::Encoder& commands, double budget_seconds);
  void abort_slices() { cursor_ = {}; }
  void refuse_while_slicing() const;
  [[nodiscard]] size_t most_reported_tiles() const { return 2 * tiles_.capacity(); }

  // Of the latest recording that is known to have run.
  const Outcome& latest_outcome();

 private:
  // Where a job of several recordings has got to.
  struct Cursor {
    std::shared_ptr<Executable> plan;
    FrameJob job;
    int next_step = 0;
    std::optional<Slicer::Position> slices;
    bool has_started = false;
  };

  void bind_state(const std::shared_ptr<Executable>& plan, std::span<Binding> bindings) const;
  void unbind_state(std::span<Binding> bindings) const;
  void advance_state(const std::shared_ptr<Executable>& plan);
  [[nodiscard]] const std::shared_ptr<Executable>& state_owner(const std::shared_ptr<Executable>& plan) const;
  // The index of the pinned plan that holds this plan's profile. Plans for other sizes use the first's.
  [[nodiscard]] size_t profile_index(const Plan* plan) const;
  std::span<double> seconds_of(size_t index);
  Recording describe(const std::shared_ptr<Executable>& plan, const FrameJob& job);
  void encode(gpu::Encoder& commands, const std::shared_ptr<Executable>& plan, const Recording& recording);
  void record_next_slice(gpu::Encoder& commands, double budget_seconds, SliceReport& report);
  void publish_seconds();

  PlanCache plans_;
  // In pairs, as Graph::add_state makes them.
  std::vector<int> state_bindings_;
  // The plan whose buffers hold what the last job left, and which of each pair they are.
  std::shared_ptr<Executable> state_holder_;
  size_t held_state_ = 0;
  Cursor cursor_;
  // Output tiles of the sliced job, with the frame of each. The first `reported_tiles_` have been reported as
  // finished, and the next call drops them.
  std::vector<Rect> tiles_;
  std::vector<uint64_t> tile_frames_;
  size_t reported_tiles_ = 0;

  Outcome latest_;
  SpeedEstimate speed_;
  std::atomic<size_t> profiled_ = 0;
  size_t most_steps_;
  // A row of most_steps_ for each pinned plan.
  std::vector<double> step_seconds_;
  std::vector<std::atomic<double>> published_seconds_;
};

}  // namespace mf
