/* A Vulkan loader for MIDFRAME_VULKAN_LOADER, in which the real loader's first device poses as several
 * discrete GPUs. POSING_GPUS lists them as vendor:bus in hexadecimal. Each is named after its bus, and that
 * byte fills its UUID. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

#define EXPORTED __attribute__((visibility("default")))
#define REAL(name) ((PFN_##name)real_lookup(instances[0], #name))
enum { kMostGpus = 8, kMostAllocations = 4096 };

static PFN_vkGetInstanceProcAddr real_lookup;
static VkInstance instances[kMostGpus]; /* One each, so that their handles differ. */
static VkPhysicalDevice gpus[kMostGpus];
static unsigned vendors[kMostGpus], buses[kMostGpus];
static uint32_t gpu_count;
static struct {
  VkDeviceMemory memory;
  VkDeviceSize bytes;
} allocations[kMostAllocations];

EXPORTED uint64_t allocated_bytes(void) {
  uint64_t bytes = 0;
  for (int i = 0; i < kMostAllocations; ++i) bytes += allocations[i].bytes;
  return bytes;
}

static void make_gpus(void) {
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application};
  for (char* rest = getenv("POSING_GPUS"); rest != NULL && *rest != '\0'; ++gpu_count) {
    vendors[gpu_count] = strtoul(rest, &rest, 16);
    buses[gpu_count] = strtoul(rest + 1, &rest, 16);
    ((PFN_vkCreateInstance)real_lookup(NULL, "vkCreateInstance"))(&info, NULL, &instances[gpu_count]);
    uint32_t one = 1;
    REAL(vkEnumeratePhysicalDevices)(instances[gpu_count], &one, &gpus[gpu_count]);
  }
}

static VkResult list_gpus(VkInstance instance, uint32_t* count, VkPhysicalDevice* handles) {
  (void)instance;
  *count = gpu_count;
  for (uint32_t i = 0; handles != NULL && i < gpu_count; ++i) handles[i] = gpus[i];
  return VK_SUCCESS;
}

static int number_of(VkPhysicalDevice gpu) {
  int number = 0;
  while (gpus[number] != gpu) ++number;
  return number;
}

static void get_properties(VkPhysicalDevice gpu, VkPhysicalDeviceProperties* properties) {
  REAL(vkGetPhysicalDeviceProperties)(gpu, properties);
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  properties->vendorID = vendors[number_of(gpu)];
  snprintf(properties->deviceName, sizeof(properties->deviceName), "bus %02x", buses[number_of(gpu)]);
}

static void get_properties2(VkPhysicalDevice gpu, VkPhysicalDeviceProperties2* all) {
  REAL(vkGetPhysicalDeviceProperties2)(gpu, all);
  get_properties(gpu, &all->properties);
  const unsigned bus = buses[number_of(gpu)];
  for (VkBaseOutStructure* next = all->pNext; next != NULL; next = next->pNext) {
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES)
      memset(((VkPhysicalDeviceIDProperties*)next)->deviceUUID, (int)bus, VK_UUID_SIZE);
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT)
      ((VkPhysicalDevicePCIBusInfoPropertiesEXT*)next)->pciBus = bus;
  }
}

static VkResult list_extensions(VkPhysicalDevice gpu, const char* layer, uint32_t* count,
                                VkExtensionProperties* items) {
  const VkResult result = REAL(vkEnumerateDeviceExtensionProperties)(gpu, layer, count, items);
  if (items != NULL) items[*count] = (VkExtensionProperties){VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, 1};
  ++*count;
  return result;
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info,
                         const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  const VkResult result = REAL(vkAllocateMemory)(device, info, callbacks, memory);
  int slot = 0;
  while (allocations[slot].bytes != 0) ++slot;
  allocations[slot].memory = *memory;
  allocations[slot].bytes = result == VK_SUCCESS ? info->allocationSize : 0;
  return result;
}

static void release(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks) {
  for (int i = 0; i < kMostAllocations; ++i)
    if (allocations[i].memory == memory) allocations[i].bytes = 0;
  REAL(vkFreeMemory)(device, memory, callbacks);
}

static PFN_vkVoidFunction look_up_on_device(VkDevice device, const char* name) {
  if (strcmp(name, "vkAllocateMemory") == 0) return (PFN_vkVoidFunction)allocate;
  if (strcmp(name, "vkFreeMemory") == 0) return (PFN_vkVoidFunction)release;
  return REAL(vkGetDeviceProcAddr)(device, name);
}

EXPORTED PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  if (real_lookup == NULL) {
    *(void**)&real_lookup = dlsym(dlopen(getenv("REAL_VULKAN_LOADER"), RTLD_NOW), "vkGetInstanceProcAddr");
    make_gpus();
  }
  const struct {
    const char* name;
    PFN_vkVoidFunction function;
  } own[] = {{"vkEnumeratePhysicalDevices", (PFN_vkVoidFunction)list_gpus},
             {"vkGetPhysicalDeviceProperties", (PFN_vkVoidFunction)get_properties},
             {"vkGetPhysicalDeviceProperties2", (PFN_vkVoidFunction)get_properties2},
             {"vkEnumerateDeviceExtensionProperties", (PFN_vkVoidFunction)list_extensions},
             {"vkGetDeviceProcAddr", (PFN_vkVoidFunction)look_up_on_device}};
  for (size_t i = 0; i < sizeof(own) / sizeof(own[0]); ++i)
    if (strcmp(name, own[i].name) == 0) return own[i].function;
  return real_lookup(instance, name);
}
