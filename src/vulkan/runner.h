#pragma once

#include "vulkan/bound_plan.h"

namespace mf::vulkan {

// Runs a plan on the device's queue, and waits for it.
std::unique_ptr<Runner> make_runner(const Services& services, std::shared_ptr<BoundPlan> bound);

}  // namespace mf::vulkan
