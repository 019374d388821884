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

}  // namespace mf
