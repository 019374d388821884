#include "runtime/instance.h"

#include <algorithm>
#include <cmath>

namespace mf {
namespace {

// Until work has been timed, or where it cannot be: a slow device of its kind.
double assumed_cost_per_second(DeviceKind kind) {
  if (kind == DeviceKind::kDiscreteGpu) return 3e12;
  return kind == DeviceKind::kIntegratedGpu ? 3e11 : 5e9;
}

size_t most_steps(const PlanCache& plans) {
  size_t most = 0;
  for (const std::shared_ptr<Executable>& plan : plans.pinned()) most = std::max(most, plan->steps().size());
  return most;
}

}  // namespace

Instance::Instance(std::shared_ptr<Device> device, Extent size, Recipe recipe)
    : plans_(std::move(device), size, std::move(recipe)),
      state_holder_(plans_.pinned()[0]),
      speed_(assumed_cost_per_second(plans_.device().info().kind)),
      most_steps_(most_steps(plans_)),
      step_seconds_(plans_.pinned().size() * most_steps_),
      published_seconds_(step_seconds_.size()) {
  for (const PlanValue& value : first().plan().values) {
    if (value.state != StateRole::kNone) state_bindings_.push_back(value.binding);
  }
  if (!has_frames()) return;
  // A report may list the slices that are in flight, as many that have just finished, and a new one.
  const size_t most_tiles = (2 * plans_.device().frames()->limits().recordings + 1) * kMostSliceTiles;
  tiles_.reserve(most_tiles);
  tile_frames_.reserve(most_tiles);
}

uint64_t Instance::memory_bytes() const {
  uint64_t bytes = first().state_bytes();
  for (const std::shared_ptr<Executable>& plan : plans_.pinned()) bytes += plan->executor().memory_bytes();
  return bytes;
}

const std::shared_ptr<Buffer>& Instance::state(int binding) const {
  const size_t index = std::ranges::find(state_bindings_, binding) - state_bindings_.begin();
  return state_holder_->spare(state_bindings_[index ^ held_state_]);
}

const std::shared_ptr<Executable>& Instance::state_owner(const std::shared_ptr<Executable>& plan) const {
  return plan->has_own_state() ? plan : plans_.pinned()[0];
}

void Instance::bind_state(const std::shared_ptr<Executable>& plan, std::span<Binding> bindings) const {
  for (size_t i = 0; i < state_bindings_.size(); ++i) {
    Executable& owner = i % 2 == 0 ? *state_holder_ : *state_owner(plan);
    bindings[state_bindings_[i]].tensor = {.buffer = owner.spare(state_bindings_[i ^ held_state_])};
  }
}

// A binding that outlived its plan would free the buffer in a later recording.
void Instance::unbind_state(std::span<Binding> bindings) const {
  for (const int binding : state_bindings_) bindings[binding].tensor = {};
}

void Instance::advance_state(const std::shared_ptr<Executable>& plan) {
  state_holder_ = state_owner(plan);
  held_state_ ^= 1;
}

size_t Instance::profile_index(const Plan* plan) const {
  const auto pinned = plans_.pinned();
  const auto found = std::ranges::find(pinned, plan, [](const auto& one) { return &one->plan(); });
  return found != pinned.end() ? found - pinned.begin() : 0;
}

std::span<double> Instance::seconds_of(size_t index) {
  return std::span(step_seconds_).subspan(index * most_steps_, plans_.pinned()[index]->steps().size());
}

void Instance::publish_seconds() { std::ranges::copy(step_seconds_, published_seconds_.begin()); }

RunReport Instance::run(Extent size, std::span<Binding> bindings,
                        const std::function<bool(double)>& keep_going, bool profile) {
  refuse_while_slicing();
  cursor_ = {};
  const std::shared_ptr<Executable> plan = plans_.get(size);
  profiled_ = profile_index(&plan->plan());
  bind_state(plan, bindings);
  if (!keep_going(0)) fail(Fault::kCancelled, "the job was cancelled");
  const std::span seconds = profile ? seconds_of(profiled_) : std::span<double>();
  std::ranges::fill(seconds, 0.0);
  const RunReport report = plan->executor().run(
      bindings,
      {.keep_going =
           [&](double fraction) { return keep_going(std::min(fraction, std::nextafter(1.0, 0.0))); },
       .step_seconds = seconds});
  if (profile) publish_seconds();
  unbind_state(bindings);
  advance_state(plan);
  keep_going(1);
  return report;
}

void Instance::refuse_while_slicing() const {
  if (cursor_.slices) fail(Fault::kBusy, "there is a sliced job, which must finish or be aborted first");
}

std::shared_ptr<Executable> Instance::find(Extent size, size_t first_step) {
  refuse_while_slicing();
  if (first_step == 0) return plans_.find(size);
  if (!cursor_.plan || size != cursor_.job.size || std::cmp_not_equal(first_step, cursor_.next_step))
    fail(Fault::kInvalidArgument, "step ", first_step, " does not follow the range before, at this size");
  return cursor_.plan;
}

Recording Instance::describe(const std::shared_ptr<Executable>& plan, const FrameJob& job) {
  if (plans_.shrinks()) plan->scheduler().resize(job.size);
  bind_state(plan, job.bindings);
  return {.bindings = job.bindings,
          .conversions = job.conversions,
          .cleared = job.cleared,
          .copies = job.copies,
          .scheduler = &plan->scheduler(),
          .tiles = plan->scheduler().tiles(),
          .profile = job.profile};
}

void Instance::encode(gpu::Encoder& commands, const std::shared_ptr<Executable>& plan,
                      const Recording& recording) {
  plan->executor().recorder()->record(commands, recording);
  profiled_ = profile_index(&plan->plan());
  // The first plan owns the weights and readbacks, so it must outlive this frame too.
  const uint64_t frame = plans_.device().frames()->clock().current;
  plan->use_in(frame);
  first().use_in(frame);
  state_holder_->use_in(frame);
  if (recording.ends_job) advance_state(plan);
}

void Instance::record(gpu::Encoder& commands, const std::shared_ptr<Executable>& plan, const FrameJob& job,
                      StepRange steps) {
  latest_outcome();
  Recording recording = describe(plan, job);
  recording.steps = {std::max(steps.first, job.skipped_steps), steps.end};
  recording.starts_job = steps.first == 0;
  recording.ends_job = steps.end >= std::ssize(plan->steps());
  recording.continues_in_scratch = !recording.starts_job;
  encode(commands, plan, recording);
  unbind_state(job.bindings);
  cursor_ = recording.ends_job ? Cursor{} : Cursor{plan, {job.size}, steps.end};
}

void Instance::start_slices(const std::shared_ptr<Executable>& plan, const FrameJob& job) {
  plan->executor().recorder()->check(describe(plan, job));
  cursor_ = {.plan = plan, .job = job, .slices = plan->slicer().start()};
  tiles_.clear();
  tile_frames_.clear();
  reported_tiles_ = 0;
}

SliceReport Instance::record_slice(gpu::Encoder& commands, double budget_seconds) {
  if (!cursor_.slices) fail(Fault::kInvalidArgument, "no sliced job has been started");
  if (!(budget_seconds > 0)) fail(Fault::kInvalidArgument, "the budget must be positive");
  const auto reported = static_cast<ptrdiff_t>(std::exchange(reported_tiles_, 0));
  tiles_.erase(tiles_.begin(), tiles_.begin() + reported);
  tile_frames_.erase(tile_frames_.begin(), tile_frames_.begin() + reported);

  SliceReport report;
  const Slicer& slicer = cursor_.plan->slicer();
  latest_outcome();
  if (!slicer.is_done(*cursor_.slices)) record_next_slice(commands, budget_seconds, report);
  const uint64_t finished = plans_.device().frames()->clock().finished;
  reported_tiles_ = std::ranges::upper_bound(tile_frames_, finished) - tile_frames_.begin();
  report.finished = std::span(tiles_).first(reported_tiles_);
  report.fraction = slicer.fraction(*cursor_.slices);
  report.is_finished = slicer.is_done(*cursor_.slices) && reported_tiles_ == tiles_.size();
  if (report.is_finished) cursor_ = {};
  return report;
}

void Instance::record_next_slice(gpu::Encoder& commands, double budget_seconds, SliceReport& report) {
  Executable& plan = *cursor_.plan;
  Recording recording = describe(cursor_.plan, cursor_.job);
  const Slicer::Slice slice = plan.slicer().next(*cursor_.slices, budget_seconds, speed_);
  recording.tiles = slice.tiles;
  recording.starts_job = !cursor_.has_started;
  recording.ends_job = plan.slicer().is_done(slice.end);
  encode(commands, cursor_.plan, recording);
  cursor_.has_started = true;
  cursor_.slices = slice.end;

  const size_t before = tiles_.size();
  for (const Tile& tile : slice.tiles) {
    if (tile.segment + 1 != std::ssize(plan.plan().segments)) continue;
    tiles_.push_back(tile.rect);
    tile_frames_.push_back(plan.last_frame());
  }
  report.recorded = std::span(tiles_).subspan(before);
  report.expected_seconds = speed_.is_measured() ? speed_.seconds(slice.load) : 0;
}

const Outcome& Instance::latest_outcome() {
  while (const Outcome* outcome = first().executor().recorder()->next_outcome()) {
    latest_ = *outcome;
    speed_.note(outcome->load, outcome->seconds);
    const std::span seconds = seconds_of(profile_index(outcome->plan));
    if (outcome->profiled_steps != seconds.size()) continue;
    if (outcome->starts_job) std::ranges::fill(seconds, 0.0);
    for (size_t lap = 0; lap < outcome->lap_steps.size(); ++lap) {
      if (outcome->lap_steps[lap] >= 0) seconds[outcome->lap_steps[lap]] += outcome->lap_seconds[lap];
    }
    publish_seconds();
  }
  return latest_;
}

}  // namespace mf
