#include "vulkan/runner.h"

#include <chrono>

#include "base/error.h"
#include "gpu/pacer.h"

namespace mf::vulkan {
namespace {

// Bounds the timestamps of a profiled batch.
constexpr size_t kMostLaunches = 127;

// Copying host images takes much of a run on a fast GPU, so a job can be cancelled once they are up.
constexpr double kUploadFraction = 0.2;

// The launches of one submission.
struct Batch {
  explicit Batch(const Services& services) : commands(services.context, kMostLaunches + 1) {
    steps.reserve(kMostLaunches);
  }

  void begin() {
    steps.clear();
    effort = 0;
    commands.begin();
  }

  Commands commands;
  std::vector<int> steps;
  double effort = 0;
  bool is_in_flight = false;
};

class QueueRunner final : public Runner {
 public:
  QueueRunner(const Services& services, std::shared_ptr<BoundPlan> bound)
      : owner_(std::move(bound)),
        bound_(*owner_),
        workspace_(services.workspace, bound_.plan().working_bytes()),
        images_(services, bound_.plan()),
        scheduler_(bound_.plan()),
        tiles_(list_tiles(bound_.plan())),
        batches_{Batch(services), Batch(services)} {
    bound_.work_in(workspace_.take_turn()->blocks);
    for (const Tile& tile : tiles_) {
      for (const Launch& launch : scheduler_.launches(tile))
        total_effort_ += gpu::paced_effort(bound_.plan(), launch);
    }
  }

  RunReport run(std::span<const Binding> bindings, const RunControl& control) override {
    const WorkspacePool::Turn turn = workspace_.take_turn();
    try {
      return run_in(turn->blocks, bindings, control);
    } catch (const Error& error) {
      // A shared workspace has the size of the largest plan, so smaller tiles for this one would free
      // nothing.
      if (error.fault() == Fault::kOutOfMemory) turn->blocks = {};
      throw;
    }
  }

  [[nodiscard]] uint64_t memory_bytes() const override { return bound_.memory_bytes(); }
  [[nodiscard]] std::string kernel_name(int step) const override {
    return bound_.program().steps[step].label;
  }
  [[nodiscard]] double executed_flops(const Launch& launch) const override {
    return gpu::executed_flops(bound_.plan(), bound_.program(), launch);
  }

 private:
  RunReport run_in(Workspace& workspace, std::span<const Binding> bindings, const RunControl& control) {
    if (bound_.work_in(workspace)) is_repeatable_ = false;
    images_.copy_into(workspace);
    // Recording costs 3% of a 1080p frame, so a run like the one before submits the same commands.
    const bool is_plain =
        control.step_seconds.empty() && !control.poison_memory && bound_.repairs_are_clear();
    const bool may_repeat =
        std::exchange(is_repeatable_, false) && is_plain && total_effort_ <= pacer_.budget();
    const bool repeats = !images_.take(bindings, control.poison_memory) && may_repeat;
    report_ = {};
    done_effort_ = 0;
    has_submitted_ = false;
    const auto is_on_host = [](const Binding& binding) { return binding.image.host != nullptr; };
    uploaded_fraction_ = std::ranges::any_of(bindings, is_on_host) ? kUploadFraction : 0;
    if (uploaded_fraction_ != 0) report_progress(control);
    try {
      if (repeats) {
        repeat(control);
      } else {
        run_batches(control);
      }
    } catch (const Error& error) {
      abandon();
      // Running out of memory tells the caller that nothing was written, and so that the job can be repeated.
      if (error.fault() == Fault::kOutOfMemory && has_submitted_) fail(Fault::kDevice, error.what());
      throw;
    } catch (...) {
      abandon();
      throw;
    }
    is_repeatable_ = is_plain && batches_[1].steps.empty();
    report_.repaired_pixels = bound_.read_results(bindings);
    images_.give_back(bindings);
    return report_;
  }

  void abandon() {
    for (Batch& batch : batches_) {
      batch.commands.drain();
      batch.is_in_flight = false;
    }
    bound_.forget_repairs();
  }

  void note_submitted(Batch& batch) {
    batch.is_in_flight = true;
    if (!std::exchange(has_submitted_, true)) busy_since_ = std::chrono::steady_clock::now();
  }

  void repeat(const RunControl& control) {
    batches_[0].commands.submit_again();
    note_submitted(batches_[0]);
    retire(batches_[0], control);
  }

  // Two batches take turns, so that the GPU has one while the other is recorded.
  void run_batches(const RunControl& control) {
    bound_.bind_images(images_);
    Batch* batch = &batches_[0];
    Batch* other = &batches_[1];
    other->steps.clear();
    batch->begin();
    bound_.record_start(batch->commands, control.poison_memory);
    const bool profiles = !control.step_seconds.empty();
    const auto add = [&](const Launch& launch, double effort, const gpu::GroupRange* range) {
      if (batch->steps.size() == kMostLaunches ||
          (!batch->steps.empty() && batch->effort + effort > pacer_.budget())) {
        batch->commands.timestamp();
        submit(*batch);
        std::swap(batch, other);
        retire(*batch, control);
        batch->begin();
      }
      record(*batch, launch, range, profiles);
      batch->effort += effort;
    };
    for (const Tile& tile : tiles_) {
      for (const Launch& launch : scheduler_.launches(tile)) for_each_piece(launch, add);
    }
    batch->commands.timestamp();
    bound_.record_end(batch->commands);
    submit(*batch);
    retire(*other, control);
    retire(*batch, control);
  }

  // Cuts a launch that is too long for one submission into bands of rows, or else into ranges of workgroups.
  template <class Visit>
  void for_each_piece(const Launch& launch, const Visit& visit) {
    gpu::for_each_band(bound_.plan(), launch, pacer_, [&](const Launch& band, double effort) {
      if (!pacer_.is_dangerous(effort)) return visit(band, effort, nullptr);
      gpu::for_each_range(gpu::workgroups(bound_.plan(), bound_.program(), band), effort, pacer_,
                          [&](const gpu::GroupRange& range, double share) { visit(band, share, &range); });
    });
  }

  void record(Batch& batch, const Launch& launch, const gpu::GroupRange* range, bool profiles) {
    const bool is_first = batch.steps.empty();
    if (profiles && !is_first) batch.commands.compute_barrier();
    if (profiles || is_first) batch.commands.timestamp();
    if (range != nullptr) {
      bound_.record_range(batch.commands, launch, images_.bindings(), profiles || is_first, *range);
    } else {
      bound_.record(batch.commands, launch, images_.bindings(), profiles || is_first);
    }
    batch.steps.push_back(launch.step);
  }

  void submit(Batch& batch) {
    batch.commands.submit();
    note_submitted(batch);
  }

  void retire(Batch& batch, const RunControl& control) {
    if (!std::exchange(batch.is_in_flight, false)) return;
    batch.commands.wait();
    const std::span<const double> intervals = batch.commands.read_intervals();
    double seconds = 0;
    for (size_t i = 0; i < intervals.size(); ++i) {
      seconds += intervals[i];
      if (!control.step_seconds.empty()) control.step_seconds[batch.steps[i]] += intervals[i];
    }
    report_.device_seconds += seconds;
    // On a queue that keeps no time, the batch has had the GPU since the one before it finished.
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::duration<double> waited = now - std::exchange(busy_since_, now);
    pacer_.note(batch.effort, seconds > 0 ? seconds : waited.count());
    done_effort_ += batch.effort;
    report_progress(control);
  }

  void report_progress(const RunControl& control) const {
    const double done = done_effort_ < total_effort_ ? done_effort_ / total_effort_ : 1;
    if (!control.keep_going(uploaded_fraction_ + (1 - uploaded_fraction_) * done))
      fail(Fault::kCancelled, "the job was cancelled");
  }

  std::shared_ptr<BoundPlan> owner_;
  BoundPlan& bound_;
  WorkspacePool::User workspace_;
  BoundImages images_;
  Scheduler scheduler_;
  std::vector<Tile> tiles_;
  gpu::Pacer pacer_;
  bool has_submitted_ = false;  // In this run.
  std::chrono::steady_clock::time_point busy_since_;
  double total_effort_ = 0;
  double done_effort_ = 0;
  double uploaded_fraction_ = 0;
  bool is_repeatable_ = false;
  RunReport report_;
  std::array<Batch, 2> batches_;
};

}  // namespace

std::unique_ptr<Runner> make_runner(const Services& services, std::shared_ptr<BoundPlan> bound) {
  return std::make_unique<QueueRunner>(services, std::move(bound));
}

}  // namespace mf::vulkan
