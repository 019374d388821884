#include "vulkan/runner.h"

#include "base/error.h"
#include "gpu/bound_values.h"
#include "plan/cost.h"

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
  void submit() {
    commands.submit();
    is_in_flight = true;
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
        batch_effort_(gpu::batch_effort(services.context->adapter().info.kind)),
        batches_{Batch(services), Batch(services)} {
    bound_.work_in(workspace_.take_turn()->blocks);
    for (const Tile& tile : tiles_) {
      for (const Launch& launch : scheduler_.launches(tile))
        total_effort_ += estimated_effort(bound_.plan(), launch);
    }
  }

  RunReport run(std::span<const Binding> bindings, const RunControl& control) override {
    const WorkspacePool::Turn turn = workspace_.take_turn();
    if (bound_.work_in(turn->blocks)) is_repeatable_ = false;
    images_.copy_into(turn->blocks);
    // Recording costs 3% of a 1080p frame, so a run like the one before submits the same commands.
    const bool is_plain =
        control.step_seconds.empty() && !control.poison_memory && bound_.repairs_are_clear();
    const bool may_repeat = std::exchange(is_repeatable_, false) && is_plain;
    const bool repeats = !images_.take(bindings, control.poison_memory) && may_repeat;
    report_ = {};
    done_effort_ = 0;
    const auto is_on_host = [](const Binding& binding) { return binding.image.host != nullptr; };
    uploaded_fraction_ = std::ranges::any_of(bindings, is_on_host) ? kUploadFraction : 0;
    if (uploaded_fraction_ != 0) report_progress(control);
    try {
      if (repeats) {
        repeat(control);
      } else {
        run_batches(control);
      }
    } catch (...) {
      for (Batch& batch : batches_) {
        batch.commands.drain();
        batch.is_in_flight = false;
      }
      bound_.forget_repairs();
      throw;
    }
    is_repeatable_ = is_plain && batches_[1].steps.empty();
    report_.repaired_pixels = bound_.read_results(bindings);
    images_.give_back(bindings);
    return report_;
  }

  [[nodiscard]] uint64_t memory_bytes() const override { return bound_.memory_bytes(); }
  [[nodiscard]] std::string kernel_name(int step) const override {
    return bound_.program().steps[step].label;
  }
  [[nodiscard]] double executed_flops(const Launch& launch) const override {
    return gpu::executed_flops(bound_.plan(), bound_.program(), launch);
  }

 private:
  void repeat(const RunControl& control) {
    batches_[0].commands.submit_again();
    batches_[0].is_in_flight = true;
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
    for (const Tile& tile : tiles_) {
      for (const Launch& launch : scheduler_.launches(tile)) {
        if (batch->steps.size() == kMostLaunches || batch->effort >= batch_effort_) {
          batch->commands.timestamp();
          batch->submit();
          std::swap(batch, other);
          retire(*batch, control);
          batch->begin();
        }
        add(*batch, launch, !control.step_seconds.empty());
      }
    }
    batch->commands.timestamp();
    bound_.record_end(batch->commands);
    batch->submit();
    retire(*other, control);
    retire(*batch, control);
  }

  void add(Batch& batch, const Launch& launch, bool profiles) {
    const bool is_first = batch.steps.empty();
    if (profiles && !is_first) batch.commands.compute_barrier();
    if (profiles || is_first) batch.commands.timestamp();
    bound_.record(batch.commands, launch, images_.bindings(), profiles || is_first);
    batch.steps.push_back(launch.step);
    batch.effort += estimated_effort(bound_.plan(), launch);
  }

  void retire(Batch& batch, const RunControl& control) {
    if (!std::exchange(batch.is_in_flight, false)) return;
    batch.commands.wait();
    const std::span<const double> intervals = batch.commands.read_intervals();
    for (size_t i = 0; i < intervals.size(); ++i) {
      report_.device_seconds += intervals[i];
      if (!control.step_seconds.empty()) control.step_seconds[batch.steps[i]] += intervals[i];
    }
    done_effort_ += batch.effort;
    report_progress(control);
  }

  void report_progress(const RunControl& control) const {
    if (!control.keep_going(uploaded_fraction_ + (1 - uploaded_fraction_) * done_effort_ / total_effort_))
      fail(Fault::kCancelled, "the job was cancelled");
  }

  std::shared_ptr<BoundPlan> owner_;
  BoundPlan& bound_;
  WorkspacePool::User workspace_;
  BoundImages images_;
  Scheduler scheduler_;
  std::vector<Tile> tiles_;
  double batch_effort_;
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
