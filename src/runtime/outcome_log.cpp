#include "runtime/outcome_log.h"

#include <algorithm>

namespace mf {
namespace {

// A launch and the barrier before it, however little it does. An H100 takes about this long.
constexpr double kLaunchSeconds = 4e-6;

}  // namespace

void OutcomeLog::follow(const std::shared_ptr<Runner>& runner, std::span<double> step_seconds) {
  catch_up();
  runner_ = runner;
  step_seconds_ = step_seconds;
}

void OutcomeLog::catch_up() {
  const std::shared_ptr<Runner> runner = runner_.lock();
  if (!runner) return;
  while (const Outcome* outcome = runner->recorder()->next_outcome()) {
    if (outcome->frame >= latest_.frame) note(*outcome);
  }
}

void OutcomeLog::note(const Outcome& outcome) {
  latest_ = outcome;
  latest_.step_seconds = {};
  if (outcome.step_seconds.size() == step_seconds_.size()) {
    for (size_t step = 0; step < step_seconds_.size(); ++step)
      step_seconds_[step] = outcome.step_seconds[step] + (outcome.starts_job ? 0 : step_seconds_[step]);
  }
  if (outcome.seconds <= 0 || outcome.load.effort <= 0) return;
  // Follows a change of the GPU's clock within a few frames, while one odd frame moves it only partly. As
  // sums, the two give a job's small last slice the small say that it deserves.
  constexpr double kMemory = 0.6;
  // For a GPU whose launches are quicker than assumed.
  constexpr double kLeastShare = 0.25;
  effort_ = kMemory * effort_ + outcome.load.effort;
  effort_seconds_ =
      kMemory * effort_seconds_ +
      std::max(outcome.seconds - outcome.load.launches * kLaunchSeconds, kLeastShare * outcome.seconds);
}

std::optional<double> OutcomeLog::expected_seconds(const Load& load) const {
  if (effort_ == 0) return std::nullopt;
  return load.launches * kLaunchSeconds + load.effort * effort_seconds_ / effort_;
}

}  // namespace mf
