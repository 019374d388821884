// Timeline semaphores that other interfaces and devices can share, as the host sees them.
#pragma once

#include "backends/gpu/vulkan/context.h"

namespace mf::vulkan {

Owned<VkSemaphore> create_shared_timeline(const Context& context, ResourceGroup& resources);
uint64_t read_timeline(const Context& context, VkSemaphore semaphore);
// Leaves one that has reached the value as it is.
void raise_timeline(const Context& context, VkSemaphore semaphore, uint64_t value);

}  // namespace mf::vulkan
