// The stand-in as MIDFRAME_VULKAN_LOADER, in front of STAND_IN_VULKAN_LOADER. Lavapipe cannot export a
// timeline semaphore, so this hands the CUDA half functions that use it from the host.
//
// While STAND_IN_LOSS is set, a submission that signals a semaphore loses the device, and never runs. With
// "stuck" the semaphore stays where it is, and with "raised" it goes on. "dead" is as "stuck", and that
// device can neither read nor signal it any more; with "gone" no other device can either. "deaf" is as
// "stuck", and the device accepts signals and drops them. In all of these a wait reports the loss. With
// "highest" the only sign is that the semaphore has the highest value, and with "silent" it goes on and there
// is no sign at all.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vulkan/vulkan_core.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>

#include "stand_in.h"

namespace {

PFN_vkGetInstanceProcAddr real_lookup = nullptr;
PFN_vkGetDeviceProcAddr real_device_lookup = nullptr;
PFN_vkGetPhysicalDeviceProperties2 real_get_properties = nullptr;
PFN_vkQueueSubmit real_submit = nullptr;
std::atomic<VkDevice> latest_device = nullptr;
std::atomic<bool> reports_loss = false;
std::atomic<bool> is_dead = false;
std::atomic<bool> is_gone = false;
std::atomic<bool> is_deaf = false;
std::atomic<uint64_t> vulkan_bytes = 0;

// What a second device has imported.
std::mutex imports_mutex;
std::map<VkSemaphore, stand_in::Shared> imports;

#define REAL(name) reinterpret_cast<PFN_##name>(real_device_lookup(device, #name))

// As the UUID of the CUDA half's default GPU.
void get_properties(VkPhysicalDevice gpu, VkPhysicalDeviceProperties2* all) {
  real_get_properties(gpu, all);
  for (auto* next = static_cast<VkBaseOutStructure*>(all->pNext); next != nullptr; next = next->pNext) {
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES &&
        std::getenv("POSING_GPUS") == nullptr)
      std::memset(reinterpret_cast<VkPhysicalDeviceIDProperties*>(next)->deviceUUID, 1, VK_UUID_SIZE);
  }
}

VkResult create_semaphore(VkDevice device, const VkSemaphoreCreateInfo* info,
                          const VkAllocationCallbacks* callbacks, VkSemaphore* semaphore) {
  VkSemaphoreTypeCreateInfo type = *static_cast<const VkSemaphoreTypeCreateInfo*>(info->pNext);
  if (type.pNext == nullptr) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  type.pNext = nullptr;
  const VkSemaphoreCreateInfo plain{info->sType, &type};
  return REAL(vkCreateSemaphore)(device, &plain, callbacks, semaphore);
}

uint64_t value_of(VkDevice device, VkSemaphore semaphore) {
  uint64_t value = 0;
  REAL(vkGetSemaphoreCounterValue)(device, semaphore, &value);
  return value;
}

// Lavapipe itself would fail on a value that does not rise.
VkResult raise_semaphore(VkDevice device, const VkSemaphoreSignalInfo* info) {
  return value_of(device, info->semaphore) >= info->value ? VK_SUCCESS
                                                          : REAL(vkSignalSemaphore)(device, info);
}

VkResult signal_semaphore(VkDevice device, const VkSemaphoreSignalInfo* info) {
  if (is_gone || (is_dead && device == latest_device)) return VK_ERROR_DEVICE_LOST;
  if (is_deaf && device == latest_device) return VK_SUCCESS;
  const std::scoped_lock lock(imports_mutex);
  if (imports.contains(info->semaphore)) imports[info->semaphore].signal(info->value);
  return raise_semaphore(device, info);
}

VkResult read_semaphore(VkDevice device, VkSemaphore semaphore, uint64_t* value) {
  if (is_gone || (is_dead && device == latest_device)) return VK_ERROR_DEVICE_LOST;
  return REAL(vkGetSemaphoreCounterValue)(device, semaphore, value);
}

VkResult wait_for_semaphores(VkDevice device, const VkSemaphoreWaitInfo* info, uint64_t timeout) {
  return reports_loss ? VK_ERROR_DEVICE_LOST : REAL(vkWaitSemaphores)(device, info, timeout);
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* info, VkFence fence) {
  const char* loss = std::getenv("STAND_IN_LOSS");
  if (loss == nullptr || info->signalSemaphoreCount == 0) return real_submit(queue, count, info, fence);
  const std::string_view kind = loss;
  is_dead = kind == "dead";
  is_gone = kind == "gone";
  is_deaf = kind == "deaf";
  reports_loss = kind != "highest" && kind != "silent";
  const uint64_t done =
      *static_cast<const VkTimelineSemaphoreSubmitInfo*>(info->pNext)->pSignalSemaphoreValues;
  const VkSemaphoreSignalInfo raised{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr,
                                     *info->pSignalSemaphores, kind == "highest" ? UINT64_MAX : done};
  return kind == "stuck" || is_dead || is_gone || is_deaf ? VK_SUCCESS
                                                          : raise_semaphore(latest_device, &raised);
}

VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo* info,
                         const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  vulkan_bytes += info->allocationSize;
  return REAL(vkAllocateMemory)(device, info, callbacks, memory);
}

VkResult export_semaphore(VkDevice device, const VkSemaphoreGetFdInfoKHR* info, int* descriptor) {
  const auto signal = [device, semaphore = info->semaphore](uint64_t value) {
    const VkSemaphoreSignalInfo raised{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, semaphore, value};
    raise_semaphore(device, &raised);
  };
  const auto wait = [device, semaphore = info->semaphore](uint64_t value) {
    const VkSemaphoreWaitInfo awaited{
        VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &semaphore, &value};
    // CUDA knows nothing of a loss that the driver behind this one reports.
    while (REAL(vkWaitSemaphores)(device, &awaited, UINT64_MAX) != VK_SUCCESS &&
           value_of(device, semaphore) < value)
      usleep(100);
  };
  latest_device = device;
  *descriptor = memfd_create("semaphore", MFD_CLOEXEC);
  stand_in::offer(*descriptor, {.signal = signal, .wait = wait});
  return VK_SUCCESS;
}

VkResult import_semaphore(VkDevice /*device*/, const VkImportSemaphoreFdInfoKHR* info) {
  const std::optional<stand_in::Shared> shared = stand_in::take(info->fd);
  if (!shared || info->sType != VK_STRUCTURE_TYPE_IMPORT_SEMAPHORE_FD_INFO_KHR || info->flags != 0 ||
      info->handleType != VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT)
    return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  close(info->fd);
  const std::scoped_lock lock(imports_mutex);
  imports[info->semaphore] = *shared;
  return VK_SUCCESS;
}

VkResult export_memory(VkDevice device, const VkMemoryGetFdInfoKHR* info, int* descriptor) {
  void* mapped = nullptr;
  VkResult result = REAL(vkGetMemoryFdKHR)(device, info, descriptor);
  if (result == VK_SUCCESS) result = REAL(vkMapMemory)(device, info->memory, 0, VK_WHOLE_SIZE, 0, &mapped);
  if (result == VK_SUCCESS) stand_in::offer(*descriptor, {.memory = static_cast<std::byte*>(mapped)});
  return result;
}

PFN_vkVoidFunction look_up_on_device(VkDevice device, const char* text) {
  const std::string_view name = text;
  if (name == "vkCreateSemaphore") return reinterpret_cast<PFN_vkVoidFunction>(create_semaphore);
  if (name == "vkGetSemaphoreFdKHR") return reinterpret_cast<PFN_vkVoidFunction>(export_semaphore);
  if (name == "vkImportSemaphoreFdKHR") return reinterpret_cast<PFN_vkVoidFunction>(import_semaphore);
  if (name == "vkGetMemoryFdKHR") return reinterpret_cast<PFN_vkVoidFunction>(export_memory);
  if (name == "vkSignalSemaphore") return reinterpret_cast<PFN_vkVoidFunction>(signal_semaphore);
  if (name == "vkGetSemaphoreCounterValue") return reinterpret_cast<PFN_vkVoidFunction>(read_semaphore);
  if (name == "vkWaitSemaphores") return reinterpret_cast<PFN_vkVoidFunction>(wait_for_semaphores);
  if (name == "vkAllocateMemory") return reinterpret_cast<PFN_vkVoidFunction>(allocate_memory);
  if (name != "vkQueueSubmit") return real_device_lookup(device, text);
  real_submit = REAL(vkQueueSubmit);
  return reinterpret_cast<PFN_vkVoidFunction>(submit);
}

}  // namespace

// For tests: all that Vulkan has allocated so far, freed or not.
STAND_IN_API uint64_t stand_in_vulkan_bytes() { return vulkan_bytes; }

// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
STAND_IN_API PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* text) {
  if (real_lookup == nullptr) {
    const char* named = std::getenv("STAND_IN_VULKAN_LOADER");
    void* loader = dlopen(named != nullptr ? named : STAND_IN_SYSTEM_LOADER, RTLD_NOW);
    real_lookup = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"));
  }
  const std::string_view name = text;
  const PFN_vkVoidFunction real = real_lookup(instance, text);
  if (name == "vkGetDeviceProcAddr") {
    real_device_lookup = reinterpret_cast<PFN_vkGetDeviceProcAddr>(real);
    return reinterpret_cast<PFN_vkVoidFunction>(look_up_on_device);
  }
  if (name != "vkGetPhysicalDeviceProperties2") return real;
  real_get_properties = reinterpret_cast<PFN_vkGetPhysicalDeviceProperties2>(real);
  return reinterpret_cast<PFN_vkVoidFunction>(get_properties);
}
