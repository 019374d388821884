#pragma once

#include "runtime/frames.h"
#include "vulkan/bound_plan.h"

namespace mf::vulkan {

// A runner on the host's device: it has a recorder, and what it holds outlives it while the GPU may use that.
std::unique_ptr<Runner> make_frame_runner(const Services& services, std::shared_ptr<BoundPlan> bound,
                                          Frames& frames);

}  // namespace mf::vulkan
