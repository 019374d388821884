#include "runtime/profile.h"

#include <cmath>

#include "base/error.h"
#include "plan/cost.h"

namespace mf {

std::vector<StepProfile> profile_steps(const Plan& plan, const Runner& runner) {
  std::vector<StepProfile> steps;
  steps.reserve(plan.steps.size());
  for (const Step& step : plan.steps)
    steps.push_back({step.name, runner.kernel_name(static_cast<int>(steps.size()))});
  Scheduler scheduler(plan);
  for (const Tile& tile : list_tiles(plan)) {
    for (const Launch& launch : scheduler.launches(tile)) {
      StepProfile& step = steps[launch.step];
      step.flops += written_flops(plan, launch);
      step.executed_flops += runner.executed_flops(launch);
      step.bytes += moved_bytes(plan, launch);
    }
  }
  return steps;
}

RunReport run_with_progress(Runner& runner, std::span<const Binding> bindings,
                            const std::function<bool(double)>& keep_going, std::span<double> step_seconds) {
  if (!keep_going(0)) fail(Fault::kCancelled, "the job was cancelled");
  std::ranges::fill(step_seconds, 0.0);
  const RunReport report = runner.run(
      bindings,
      {.keep_going =
           [&](double fraction) { return keep_going(std::min(fraction, std::nextafter(1.0, 0.0))); },
       .step_seconds = step_seconds});
  keep_going(1);
  return report;
}

}  // namespace mf
