#include "backends/gpu/vulkan/semaphore_rescue.h"

#include "backends/gpu/vulkan/timeline.h"

namespace mf::vulkan {

void SemaphoreRescue::raise(uint64_t value) {
  if (!context_) context_.emplace(instance_, adapter_);
  if (!imported_) {
    Owned<VkSemaphore> semaphore = create_shared_timeline(*context_, resources_);
    exported_.import_into(*context_, semaphore.get());
    imported_ = std::move(semaphore);
  }
  raise_timeline(*context_, imported_.get(), value);
}

}  // namespace mf::vulkan
