// Raises a shared timeline semaphore whose device is lost and refuses to. The semaphore's value outlives that
// device, so a new device on the same GPU can import it and signal it.
#pragma once

#include <optional>

#include "backends/gpu/vulkan/system_handles.h"

namespace mf::vulkan {

// For one thread at a time.
class SemaphoreRescue {
 public:
  // Exports the semaphore now, because a lost device need not.
  SemaphoreRescue(std::shared_ptr<Instance> instance, const Context& owner, VkSemaphore semaphore)
      : instance_(std::move(instance)), adapter_(owner.adapter()), exported_(owner, semaphore) {}

  // The first call opens the new device, and fails if the GPU itself has gone.
  void raise(uint64_t value);

 private:
  std::shared_ptr<Instance> instance_;
  const Adapter& adapter_;
  ExportedSemaphore exported_;
  ResourceGroup resources_{std::make_shared<ResourceTracker>(), true};
  std::optional<Context> context_;
  Owned<VkSemaphore> imported_;
};

}  // namespace mf::vulkan
