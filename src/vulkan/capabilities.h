#pragma once

#include "vulkan/context.h"

namespace mf::vulkan {

// `abilities` are those in use, after the trials.
std::vector<Capability> list_capabilities(const Context& context, const gpu::Abilities& abilities,
                                          const DeviceOptions& options);

}  // namespace mf::vulkan
