#include "backends/gpu/vulkan/timeline.h"

#include "backends/gpu/vulkan/system_handles.h"

namespace mf::vulkan {

Owned<VkSemaphore> create_shared_timeline(const Context& context, ResourceGroup& resources) {
  const VkExportSemaphoreCreateInfo exported{.sType = VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO,
                                             .handleTypes = kSemaphoreHandleType};
  const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, &exported,
                                       VK_SEMAPHORE_TYPE_TIMELINE};
  return context.create(resources, context.vk().vkCreateSemaphore, context.vk().vkDestroySemaphore,
                        VkSemaphoreCreateInfo{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type},
                        "create a semaphore");
}

uint64_t read_timeline(const Context& context, VkSemaphore semaphore) {
  uint64_t value = 0;
  check(context.vk().vkGetSemaphoreCounterValue(context.device(), semaphore, &value), "read a semaphore");
  return value;
}

void raise_timeline(const Context& context, VkSemaphore semaphore, uint64_t value) {
  if (read_timeline(context, semaphore) >= value) return;
  const VkSemaphoreSignalInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, semaphore, value};
  check(context.vk().vkSignalSemaphore(context.device(), &info), "raise a semaphore");
}

}  // namespace mf::vulkan
