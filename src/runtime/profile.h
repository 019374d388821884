#pragma once

#include <string>
#include <vector>

#include "runtime/device.h"

namespace mf {

// A step's work over a whole run.
struct StepProfile {
  std::string name;
  std::string kernel;
  double flops = 0;
  double executed_flops = 0;
  double bytes = 0;
};

std::vector<StepProfile> profile_steps(const Plan& plan, const Runner& runner);

// A whole job: `keep_going` hears 0 first, and exactly 1 only when the outputs are complete.
RunReport run_with_progress(Runner& runner, std::span<const Binding> bindings,
                            const std::function<bool(double)>& keep_going, std::span<double> step_seconds);

}  // namespace mf
