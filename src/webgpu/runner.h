#pragma once

#include "webgpu/bound_plan.h"

namespace mf::webgpu {

// Runs on the context's queue, and waits. It takes the first copy of the plan's parameters.
std::unique_ptr<Runner> make_runner(std::shared_ptr<BoundPlan> bound);

}  // namespace mf::webgpu
