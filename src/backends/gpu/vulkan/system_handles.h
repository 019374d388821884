// Passes memory and semaphores on as the system's own handles: file descriptors, or NT handles on Windows.
#pragma once

#include <array>

#include "backends/gpu/vulkan/context.h"
#include "backends/gpu/vulkan/shared_queue.h"

namespace mf::vulkan {

#ifdef _WIN32
constexpr std::array kSharingExtensions{"VK_KHR_external_memory_win32", "VK_KHR_external_semaphore_win32"};
constexpr auto kMemoryHandleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT;
constexpr auto kSemaphoreHandleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_BIT;
#else
constexpr std::array kSharingExtensions{"VK_KHR_external_memory_fd", "VK_KHR_external_semaphore_fd"};
constexpr auto kMemoryHandleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
constexpr auto kSemaphoreHandleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;
#endif

void export_memory(const Context& context, VkDeviceMemory memory, const Importer& importer);
void export_semaphore(const Context& context, VkSemaphore semaphore, const Importer& importer);

// Holds a semaphore's handle for another Vulkan device to import, once.
class ExportedSemaphore {
 public:
  ExportedSemaphore(const Context& context, VkSemaphore semaphore);
  ~ExportedSemaphore();
  ExportedSemaphore(const ExportedSemaphore&) = delete;
  ExportedSemaphore& operator=(const ExportedSemaphore&) = delete;

  void import_into(const Context& context, VkSemaphore semaphore);

 private:
  intptr_t handle_;
  bool owns_handle_ = true;
};

}  // namespace mf::vulkan
