#include "runtime/profile.h"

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

}  // namespace mf
