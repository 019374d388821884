#pragma once

#include "backends/gpu/vulkan/context.h"

namespace mf::vulkan {

// `abilities` are those in use, after the probes.
std::vector<Capability> list_capabilities(const Context& context, const gpu::Abilities& abilities,
                                          bool may_use_matrices);

}  // namespace mf::vulkan
