/* Takes the place of the Vulkan loader in $REAL_VULKAN_LOADER, and passes off every device as a discrete GPU.
 * Other variables give it faults. All but the first are read at each call, so a test may change them.
 *
 *   VULKAN_FAULT               the function of this name reports a lost device
 *   VULKAN_FREE_BYTES          allocations fail beyond this total
 *   VULKAN_BINDING_BYTES       its maxStorageBufferRange
 *   VULKAN_VENDOR              its vendorID, in decimal
 *   VULKAN_LOSE_AT             a device's submissions fail from this one on, counted from 1
 *   VULKAN_LOSE_LATE           the first of those is dropped, and only the wait for it fails
 *   VULKAN_LOSE_SIGNALS        the lost device also refuses vkSignalSemaphore
 *   VULKAN_SHORT_AT            this submission runs out of memory, and the device goes on
 *   VULKAN_SHORT_FOR           so do that many in all
 *   VULKAN_COMPUTE_FAMILY      there is a second queue family, for compute alone, and the first is refused
 *   VULKAN_MOBILE              as on Adreno under Android, there is no VK_EXT_debug_utils and there are no
 *                              halves in uniform buffers, and asking for either fails
 *   VULKAN_IDLE                dispatches are dropped, which makes any job quick and its result rubbish
 *   VULKAN_GROUP_NANOSECONDS   timestamps pretend that each workgroup takes this long
 *   VULKAN_WATCHDOG            a submission that takes two seconds by that clock loses the device
 *
 * It serves one thread and one device at a time. */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

/* clang-format off */
#define REPLACED(X) \
  X(vkAllocateMemory, allocate) X(vkBeginCommandBuffer, begin_commands) X(vkCmdDispatch, dispatch) \
  X(vkCmdDispatchBase, dispatch_base) X(vkCmdWriteTimestamp, write_timestamp) \
  X(vkCreateDevice, create_device) X(vkFreeMemory, free_memory) X(vkGetDeviceProcAddr, find_for_device) \
  X(vkGetPhysicalDeviceProperties, get_properties) X(vkGetPhysicalDeviceProperties2, get_properties2) \
  X(vkGetQueryPoolResults, read_timestamps) X(vkQueueSubmit, submit) X(vkWaitForFences, wait_for_fences) \
  X(vkGetPhysicalDeviceQueueFamilyProperties, list_families) X(vkGetDeviceQueue, get_queue) \
  X(vkCreateCommandPool, create_command_pool) X(vkCreateInstance, create_instance) \
  X(vkEnumerateInstanceExtensionProperties, list_extensions) X(vkGetPhysicalDeviceFeatures2, get_features) \
  X(vkCreateShaderModule, create_module) X(vkWaitSemaphores, wait_for_semaphores) \
  X(vkSignalSemaphore, signal_semaphore)
/* clang-format on */

#define DECLARE(name, replacement) PFN_##name name;
static struct {
  REPLACED(DECLARE)
} real;

enum { kMostAllocations = 1024, kMostPools = 1024, kMostTimestamps = 128 };

static struct {
  VkDeviceMemory memory;
  uint64_t bytes;
} allocations[kMostAllocations];
static struct {
  VkQueryPool pool;
  uint64_t nanoseconds[kMostTimestamps];
} pools[kMostPools];
static uint64_t submissions;
static uint64_t recorded_nanoseconds; /* in the latest command buffer */
static _Atomic int is_lost;
static VkFence lost_fence;

static uint64_t setting(const char* name, uint64_t unset) {
  const char* value = getenv(name);
  return value != NULL ? strtoull(value, NULL, 10) : unset;
}

static VkResult lose_the_device(void) { return VK_ERROR_DEVICE_LOST; }

static void disguise(VkPhysicalDeviceProperties* properties) {
  VkPhysicalDeviceLimits* limits = &properties->limits;
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  properties->vendorID = (uint32_t)setting("VULKAN_VENDOR", properties->vendorID);
  limits->maxStorageBufferRange = (uint32_t)setting("VULKAN_BINDING_BYTES", limits->maxStorageBufferRange);
  if (getenv("VULKAN_GROUP_NANOSECONDS") != NULL) limits->timestampPeriod = 1;
}

static void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  real.vkGetPhysicalDeviceProperties(device, properties);
  disguise(properties);
}

static void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  real.vkGetPhysicalDeviceProperties2(device, properties);
  disguise(&properties->properties);
}

static VkResult list_extensions(const char* layer, uint32_t* count, VkExtensionProperties* extensions) {
  if (getenv("VULKAN_MOBILE") == NULL)
    return real.vkEnumerateInstanceExtensionProperties(layer, count, extensions);
  *count = 0;
  return VK_SUCCESS;
}

static VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* callbacks,
                                VkInstance* instance) {
  if (getenv("VULKAN_MOBILE") != NULL && info->enabledExtensionCount != 0)
    return VK_ERROR_EXTENSION_NOT_PRESENT;
  return real.vkCreateInstance(info, callbacks, instance);
}

static void get_features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
  real.vkGetPhysicalDeviceFeatures2(device, features);
  for (VkBaseOutStructure* link = features->pNext; link != NULL; link = link->pNext) {
    if (getenv("VULKAN_MOBILE") != NULL &&
        link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES)
      ((VkPhysicalDevice16BitStorageFeatures*)link)->uniformAndStorageBuffer16BitAccess = VK_FALSE;
  }
}

static VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo* info,
                              const VkAllocationCallbacks* callbacks, VkShaderModule* module) {
  enum { kHeaderWords = 5, kOpCapability = 2 << 16 | 17, kUniformHalves = 4434 };
  for (const uint32_t* next = info->pCode + kHeaderWords; next[0] == kOpCapability; next += 2) {
    if (getenv("VULKAN_MOBILE") != NULL && next[1] == kUniformHalves) return VK_ERROR_FEATURE_NOT_PRESENT;
  }
  return real.vkCreateShaderModule(device, info, callbacks, module);
}

static void list_families(VkPhysicalDevice device, uint32_t* count, VkQueueFamilyProperties* families) {
  real.vkGetPhysicalDeviceQueueFamilyProperties(device, count, families);
  if (getenv("VULKAN_COMPUTE_FAMILY") == NULL) return;
  *count = 2;
  if (families == NULL) return;
  families[1] = families[0];
  families[1].queueFlags = VK_QUEUE_COMPUTE_BIT;
}

/* This function and the next two put the driver's first family in the place of the pretended one. */
static void get_queue(VkDevice device, uint32_t family, uint32_t index, VkQueue* queue) {
  real.vkGetDeviceQueue(device, getenv("VULKAN_COMPUTE_FAMILY") != NULL ? 0 : family, index, queue);
}

static VkResult create_command_pool(VkDevice device, const VkCommandPoolCreateInfo* info,
                                    const VkAllocationCallbacks* callbacks, VkCommandPool* pool) {
  VkCommandPoolCreateInfo passed = *info;
  if (getenv("VULKAN_COMPUTE_FAMILY") != NULL) passed.queueFamilyIndex = 0;
  return real.vkCreateCommandPool(device, &passed, callbacks, pool);
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                              const VkAllocationCallbacks* callbacks, VkDevice* device) {
  submissions = 0;
  is_lost = 0;
  lost_fence = VK_NULL_HANDLE;
  if (getenv("VULKAN_COMPUTE_FAMILY") == NULL) return real.vkCreateDevice(physical, info, callbacks, device);
  VkDeviceQueueCreateInfo queue = info->pQueueCreateInfos[0];
  if (queue.queueFamilyIndex != 1) return VK_ERROR_INITIALIZATION_FAILED;
  queue.queueFamilyIndex = 0;
  VkDeviceCreateInfo passed = *info;
  passed.pQueueCreateInfos = &queue;
  return real.vkCreateDevice(physical, &passed, callbacks, device);
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info,
                         const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  uint64_t total = info->allocationSize;
  int vacant = -1;
  for (int i = 0; i < kMostAllocations; ++i) {
    total += allocations[i].bytes;
    if (allocations[i].bytes == 0) vacant = i;
  }
  if (vacant < 0 || total > setting("VULKAN_FREE_BYTES", UINT64_MAX)) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  const VkResult result = real.vkAllocateMemory(device, info, callbacks, memory);
  if (result != VK_SUCCESS) return result;
  allocations[vacant].memory = *memory;
  allocations[vacant].bytes = info->allocationSize;
  return result;
}

static void free_memory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks) {
  for (int i = 0; i < kMostAllocations; ++i) {
    if (allocations[i].memory == memory) allocations[i].bytes = 0;
  }
  real.vkFreeMemory(device, memory, callbacks);
}

static VkResult begin_commands(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
  recorded_nanoseconds = 0;
  return real.vkBeginCommandBuffer(commands, info);
}

/* Returns whether to pass the dispatch on. */
static int count_groups(uint64_t x, uint64_t y, uint64_t z) {
  recorded_nanoseconds += x * y * z * setting("VULKAN_GROUP_NANOSECONDS", 0);
  return getenv("VULKAN_IDLE") == NULL;
}

static void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  if (count_groups(x, y, z)) real.vkCmdDispatch(commands, x, y, z);
}

static void dispatch_base(VkCommandBuffer commands, uint32_t first_x, uint32_t first_y, uint32_t first_z,
                          uint32_t x, uint32_t y, uint32_t z) {
  if (count_groups(x, y, z)) real.vkCmdDispatchBase(commands, first_x, first_y, first_z, x, y, z);
}

static uint64_t* timestamps_of(VkQueryPool pool) {
  int i = 0;
  while (i + 1 < kMostPools && pools[i].pool != pool && pools[i].pool != VK_NULL_HANDLE) ++i;
  pools[i].pool = pool;
  return pools[i].nanoseconds;
}

static void write_timestamp(VkCommandBuffer commands, VkPipelineStageFlagBits stage, VkQueryPool pool,
                            uint32_t index) {
  if (index < kMostTimestamps) timestamps_of(pool)[index] = recorded_nanoseconds;
  real.vkCmdWriteTimestamp(commands, stage, pool, index);
}

static VkResult read_timestamps(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count,
                                size_t bytes, void* data, VkDeviceSize stride, VkQueryResultFlags flags) {
  const VkResult result = real.vkGetQueryPoolResults(device, pool, first, count, bytes, data, stride, flags);
  if (getenv("VULKAN_GROUP_NANOSECONDS") != NULL && first + count <= kMostTimestamps)
    memcpy(data, timestamps_of(pool) + first, count * sizeof(uint64_t));
  return result;
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  is_lost |= ++submissions >= setting("VULKAN_LOSE_AT", UINT64_MAX);
  is_lost |= getenv("VULKAN_WATCHDOG") != NULL && recorded_nanoseconds >= 2000000000;
  const uint64_t short_at = setting("VULKAN_SHORT_AT", UINT64_MAX);
  if (submissions >= short_at && submissions - short_at < setting("VULKAN_SHORT_FOR", 1))
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  if (!is_lost) return real.vkQueueSubmit(queue, count, infos, fence);
  if (getenv("VULKAN_LOSE_LATE") == NULL || lost_fence != VK_NULL_HANDLE) return VK_ERROR_DEVICE_LOST;
  lost_fence = fence;
  return real.vkQueueSubmit(queue, 0, NULL, fence);
}

static VkResult wait_for_fences(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all,
                                uint64_t timeout) {
  const VkResult result = real.vkWaitForFences(device, count, fences, all, timeout);
  return fences[0] == lost_fence ? VK_ERROR_DEVICE_LOST : result;
}

static VkResult wait_for_semaphores(VkDevice device, const VkSemaphoreWaitInfo* info, uint64_t timeout) {
  return is_lost ? VK_ERROR_DEVICE_LOST : real.vkWaitSemaphores(device, info, timeout);
}

static VkResult signal_semaphore(VkDevice device, const VkSemaphoreSignalInfo* info) {
  if (is_lost && getenv("VULKAN_LOSE_SIGNALS") != NULL) return VK_ERROR_DEVICE_LOST;
  return real.vkSignalSemaphore(device, info);
}

static PFN_vkVoidFunction replace(const char* wanted, PFN_vkVoidFunction found);

static PFN_vkVoidFunction find_for_device(VkDevice device, const char* name) {
  return replace(name, real.vkGetDeviceProcAddr(device, name));
}

#define REPLACE(name, replacement)            \
  if (strcmp(wanted, #name) == 0) {           \
    real.name = (PFN_##name)found;            \
    return (PFN_vkVoidFunction)(replacement); \
  }

static PFN_vkVoidFunction replace(const char* wanted, PFN_vkVoidFunction found) {
  const char* faulty = getenv("VULKAN_FAULT");
  if (faulty != NULL && strcmp(wanted, faulty) == 0) return (PFN_vkVoidFunction)lose_the_device;
  if (found == NULL) return NULL;
  REPLACED(REPLACE)
  return found;
}

/* Of the latest device. */
__attribute__((visibility("default"))) uint64_t count_submissions(void) { return submissions; }

/* NOLINTNEXTLINE(readability-identifier-naming) */
__attribute__((visibility("default"))) PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                                                                const char* name) {
  void* loader = dlopen(getenv("REAL_VULKAN_LOADER"), RTLD_NOW);
  return replace(name, ((PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr"))(instance, name));
}
