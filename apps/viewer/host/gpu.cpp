#include "host/gpu.h"

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string_view>

namespace midframe::host {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

VKAPI_ATTR VkBool32 VKAPI_CALL print_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                             VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                             const VkDebugUtilsMessengerCallbackDataEXT* data, void* count) {
  ++*static_cast<std::atomic<int>*>(count);
  std::fprintf(stderr, "Vulkan validation: %s\n", data->pMessage);
  return VK_FALSE;
}

bool offers_instance_extension(std::string_view name) {
  return std::ranges::any_of(
      list_of<VkExtensionProperties>(vkEnumerateInstanceExtensionProperties, nullptr),
      [&](const VkExtensionProperties& offered) { return offered.extensionName == name; });
}

int rank_of(VkPhysicalDevice device) {
  VkPhysicalDeviceProperties properties{};
  vkGetPhysicalDeviceProperties(device, &properties);
  if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return 0;
  return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? 2 : 1;
}

}  // namespace

void check(VkResult result, const char* action) {
  if (result >= VK_SUCCESS) return;
  const std::string cause = result == VK_ERROR_INCOMPATIBLE_DRIVER ? "there is no working driver"
                            : result == VK_ERROR_LAYER_NOT_PRESENT ? "the validation layer is not installed"
                            : result == VK_ERROR_OUT_OF_DEVICE_MEMORY ? "out of device memory"
                            : result == VK_ERROR_DEVICE_LOST ? "the device was lost"
                                                             : "Vulkan error " + std::to_string(result);
  throw std::runtime_error("could not " + std::string(action) + ": " + cause);
}

Gpu::Gpu(GpuOptions options) : options_(std::move(options)) {
  create_instance();
  choose_physical_device();
  create_device();
}

void Gpu::create_instance() {
  std::vector<const char*>& extensions = options_.instance_extensions;
  if (offers_instance_extension(VK_EXT_DEBUG_UTILS_EXTENSION_NAME))
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  // The loader otherwise hides MoltenVK.
  VkInstanceCreateFlags flags = 0;
  if (offers_instance_extension(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  if (options_.validates) extensions.push_back(VK_EXT_LAYER_SETTINGS_EXTENSION_NAME);
  application_ = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
  instance_info_ = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                    .flags = flags,
                    .pApplicationInfo = &application_,
                    .enabledLayerCount = options_.validates ? 1U : 0U,
                    .ppEnabledLayerNames = &kValidationLayer,
                    .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                    .ppEnabledExtensionNames = extensions.data()};
  const VkBool32 on = VK_TRUE;
  const VkLayerSettingEXT settings[] = {
      {kValidationLayer, "validate_sync", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &on},
      {kValidationLayer, "syncval_shader_accesses_heuristic", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &on}};
  const VkLayerSettingsCreateInfoEXT layer_settings{.sType = VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT,
                                                    .settingCount = std::size(settings),
                                                    .pSettings = settings};
  VkInstanceCreateInfo info = instance_info_;
  if (options_.validates) info.pNext = &layer_settings;
  VkInstance handle = VK_NULL_HANDLE;
  check(vkCreateInstance(&info, nullptr, &handle), "start Vulkan");
  instance_.reset(handle, [](VkInstance instance) { vkDestroyInstance(instance, nullptr); });
  if (!options_.validates) return;

  const VkDebugUtilsMessengerCreateInfoEXT listening{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType =
          VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = print_message,
      .pUserData = &validation_messages_};
  const auto listen = reinterpret_cast<PFN_vkCreateDebugUtilsMessengerEXT>(
      vkGetInstanceProcAddr(handle, "vkCreateDebugUtilsMessengerEXT"));
  const auto stop = reinterpret_cast<PFN_vkDestroyDebugUtilsMessengerEXT>(
      vkGetInstanceProcAddr(handle, "vkDestroyDebugUtilsMessengerEXT"));
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  check(listen(handle, &listening, nullptr, &messenger), "listen to the validation layer");
  messenger_.reset(messenger,
                   [handle, stop](VkDebugUtilsMessengerEXT object) { stop(handle, object, nullptr); });
}

void Gpu::choose_physical_device() {
  const auto devices = list_of<VkPhysicalDevice>(vkEnumeratePhysicalDevices, instance());
  if (devices.empty()) throw std::runtime_error("there is no Vulkan device");
  if (options_.number >= devices.size())
    throw std::runtime_error("there is no device vulkan:" + std::to_string(options_.number.value_or(0)));
  physical_device_ =
      options_.number ? devices[*options_.number] : *std::ranges::min_element(devices, {}, rank_of);
  vkGetPhysicalDeviceProperties(physical_device_, &properties_);
  constexpr VkQueueFlags kWanted = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT;
  const auto families =
      list_of<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, physical_device_);
  const auto family = std::ranges::find_if(
      families, [](const auto& found) { return (found.queueFlags & kWanted) == kWanted; });
  if (family == families.end()) throw std::runtime_error("the device has no queue for graphics and compute");
  queue_family_ = static_cast<uint32_t>(family - families.begin());
}

void Gpu::create_device() {
  features_ = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  device_info_ = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                  .pNext = &features_,
                  .enabledExtensionCount = static_cast<uint32_t>(options_.device_extensions.size()),
                  .ppEnabledExtensionNames = options_.device_extensions.data()};
  if (options_.meets_needs)
    needs_.emplace(vkGetInstanceProcAddr, instance(), physical_device_).apply(device_info_);
  has_addresses_ = features_.bufferDeviceAddress == VK_TRUE;

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = queue_family_,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  VkDeviceCreateInfo info = device_info_;
  info.queueCreateInfoCount = 1;
  info.pQueueCreateInfos = &queue;
  VkDevice handle = VK_NULL_HANDLE;
  check(vkCreateDevice(physical_device_, &info, nullptr, &handle), "open the device");
  device_.reset(handle, [](VkDevice device) { vkDestroyDevice(device, nullptr); });
  vkGetDeviceQueue(handle, queue_family_, 0, &queue_);
}

mf_vulkan_device_options Gpu::adoption() const {
  return {.struct_size = sizeof(mf_vulkan_device_options),
          .get_instance_proc_addr = vkGetInstanceProcAddr,
          .instance = instance(),
          .physical_device = physical_device_,
          .device = device(),
          .instance_info = &instance_info_,
          .device_info = &device_info_,
          .queue_family = queue_family_};
}

VkDeviceMemory Gpu::allocate(const VkMemoryRequirements& requirements,
                             VkMemoryPropertyFlags properties) const {
  VkPhysicalDeviceMemoryProperties memory{};
  vkGetPhysicalDeviceMemoryProperties(physical_device_, &memory);
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
    if ((requirements.memoryTypeBits >> type & 1) == 0 ||
        (memory.memoryTypes[type].propertyFlags & properties) != properties)
      continue;
    const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, has_addresses_ ? &flags : nullptr,
                                    requirements.size, type};
    VkDeviceMemory allocated = VK_NULL_HANDLE;
    check(vkAllocateMemory(device(), &info, nullptr, &allocated), "allocate memory");
    return allocated;
  }
  throw std::runtime_error("the device has no memory of the kind that is needed");
}

}  // namespace midframe::host
