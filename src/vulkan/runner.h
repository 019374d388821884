#pragma once

#include "gpu/abilities.h"
#include "vulkan/services.h"

namespace mf::vulkan {

// Runs a plan on the device's own queue.
std::unique_ptr<Runner> make_runner(const Services& services, std::shared_ptr<const Plan> plan,
                                    const gpu::Abilities& abilities);

}  // namespace mf::vulkan
