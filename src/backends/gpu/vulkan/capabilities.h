#pragma once

#include "backends/gpu/vulkan/context.h"

namespace mf::vulkan {

// `caps` are those in use, after the probes.
std::vector<Capability> list_capabilities(const Context& context, const gpu::DeviceCaps& caps,
                                          bool may_use_matrices);

}  // namespace mf::vulkan
