/* Takes the place of the Vulkan loader in $REAL_VULKAN_LOADER. It passes off every device as a discrete GPU,
 * and makes the function that $VULKAN_FAULT names fail. */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

static PFN_vkGetPhysicalDeviceProperties real_properties;
static PFN_vkGetPhysicalDeviceProperties2 real_properties2;

static VkResult lose_the_device(void) { return VK_ERROR_DEVICE_LOST; }

static void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  real_properties(device, properties);
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  real_properties2(device, properties);
  properties->properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

/* NOLINTNEXTLINE(readability-identifier-naming) */
__attribute__((visibility("default"))) PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                                                                const char* name) {
  const char* faulty = getenv("VULKAN_FAULT");
  if (faulty != NULL && strcmp(name, faulty) == 0) return (PFN_vkVoidFunction)lose_the_device;
  void* loader = dlopen(getenv("REAL_VULKAN_LOADER"), RTLD_NOW);
  const PFN_vkVoidFunction real =
      ((PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr"))(instance, name);
  if (strcmp(name, "vkGetPhysicalDeviceProperties") == 0) {
    real_properties = (PFN_vkGetPhysicalDeviceProperties)real;
    return (PFN_vkVoidFunction)get_properties;
  }
  if (strcmp(name, "vkGetPhysicalDeviceProperties2") == 0) {
    real_properties2 = (PFN_vkGetPhysicalDeviceProperties2)real;
    return (PFN_vkVoidFunction)get_properties2;
  }
  return real;
}
