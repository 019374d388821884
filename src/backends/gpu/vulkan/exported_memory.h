#pragma once

#include "backends/gpu/hal.h"
#include "backends/gpu/vulkan/context.h"
#include "backends/gpu/vulkan/shared_queue.h"

namespace mf::vulkan {

// A buffer for another interface to import. It has an allocation to itself, since only whole ones are
// imported.
class ExportedMemory final : public gpu::Memory {
 public:
  ExportedMemory(const Context& context, std::shared_ptr<ResourceTracker> tracker, uint64_t bytes);

  [[nodiscard]] SharedMemory shared(const Context& context) const;

 private:
  ResourceGroup resources_;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  Counted counted_;
  uint64_t allocated_bytes_ = 0;
};

}  // namespace mf::vulkan
