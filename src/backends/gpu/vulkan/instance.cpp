#include "backends/gpu/vulkan/instance.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"

namespace mf::vulkan {
namespace {

VKAPI_ATTR VkBool32 VKAPI_CALL forward_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                               VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                               const VkDebugUtilsMessengerCallbackDataEXT* data, void* warn) {
  (*static_cast<Warn*>(warn))(text("Vulkan validation: ", data->pMessage));
  return VK_FALSE;
}

// The loader passes over a broken driver, and its result is the same as where none is installed.
VKAPI_ATTR VkBool32 VKAPI_CALL note_complaint(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                              VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                              const VkDebugUtilsMessengerCallbackDataEXT* data, void* first) {
  const std::string_view message = data->pMessage;
  const bool is_harmless = message.starts_with("vkCreateInstance: Found no drivers") ||
                           message.find("ayer") != std::string_view::npos;  // Of either case.
  if (auto& complaint = *static_cast<std::string*>(first); complaint.empty() && !is_harmless)
    complaint = message;
  return VK_FALSE;
}

std::vector<VkExtensionProperties> instance_extensions(PFN_vkGetInstanceProcAddr lookup) {
  const auto list = reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(
      lookup(nullptr, "vkEnumerateInstanceExtensionProperties"));
  return list_of<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* items) {
    check(list(nullptr, count, items), "list Vulkan's extensions");
  });
}

}  // namespace

std::shared_ptr<Instance> Instance::create(const Warn& warn) {
  const PFN_vkGetInstanceProcAddr lookup = find_loader();
  if (lookup == nullptr) return nullptr;
  auto instance = std::make_shared<Instance>(warn);

  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "Midframe",
                                      .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  const std::vector<VkExtensionProperties> offered = instance_extensions(lookup);
  const auto is_offered = [&](std::string_view name) {
    return std::ranges::any_of(offered, [&](const auto& found) { return found.extensionName == name; });
  };
  std::vector<const char*> extensions;
  // The loader otherwise hides drivers that are not fully conformant, such as MoltenVK.
  if (is_offered(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }

  const bool validates = !environment_variable("MIDFRAME_VULKAN_VALIDATION").empty();
  VkDebugUtilsMessengerCreateInfoEXT listener{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_GENERAL_BIT_EXT,
      .pfnUserCallback = note_complaint,
      .pUserData = &instance->loader_complaint_};
  // Not every loader has it, but the validation layer brings its own.
  if (validates || is_offered(VK_EXT_DEBUG_UTILS_EXTENSION_NAME)) {
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    info.pNext = &listener;
  }

  const char* layer = "VK_LAYER_KHRONOS_validation";
  const VkBool32 on = VK_TRUE;
  const VkLayerSettingEXT settings[] = {
      {layer, "validate_sync", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &on},
      {layer, "syncval_shader_accesses_heuristic", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &on}};
  const VkLayerSettingsCreateInfoEXT layer_settings{.sType = VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT,
                                                    .settingCount = std::size(settings),
                                                    .pSettings = settings};
  if (validates) {
    listener.pNext = &layer_settings;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
    extensions.push_back(VK_EXT_LAYER_SETTINGS_EXTENSION_NAME);
  }
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();

  const auto create_instance = reinterpret_cast<PFN_vkCreateInstance>(lookup(nullptr, "vkCreateInstance"));
  VkInstance handle = VK_NULL_HANDLE;
  const VkResult result = create_instance(&info, nullptr, &handle);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
    instance->require_sound_drivers();
    return nullptr;
  }
  check(result, "start Vulkan");
  instance->handle_ = handle;
  instance->vk_ = InstanceFunctions(lookup, handle);

  if (validates) {
    const VkDebugUtilsMessengerCreateInfoEXT messenger{
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity =
            VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_GENERAL_BIT_EXT |
                       VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                       VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
        .pfnUserCallback = forward_message,
        .pUserData = &instance->warn_};
    check(instance->vk_.vkCreateDebugUtilsMessengerEXT(handle, &messenger, nullptr, &instance->messenger_),
          "listen to the validation layer");
  }
  return instance;
}

Instance::Instance(PFN_vkGetInstanceProcAddr lookup, VkInstance handle, const VkInstanceCreateInfo* info)
    : handle_(handle), vk_(lookup, handle), is_external_(true) {
  if (info != nullptr) {
    version_ = info->pApplicationInfo != nullptr ? info->pApplicationInfo->apiVersion : VK_API_VERSION_1_0;
    const std::span extensions(info->ppEnabledExtensionNames, info->enabledExtensionCount);
    has_labels_ = std::ranges::count(extensions, std::string_view(VK_EXT_DEBUG_UTILS_EXTENSION_NAME)) != 0 &&
                  vk_.vkCmdBeginDebugUtilsLabelEXT != nullptr;
  }
  if (version_ < VK_API_VERSION_1_2 || vk_.vkGetPhysicalDeviceFeatures2 == nullptr)
    fail(Fault::kUnsupported, "the instance must be created for Vulkan 1.2 or later");
}

void Instance::require_sound_drivers() const {
  if (!loader_complaint_.empty())
    fail(Fault::kDevice, "a Vulkan driver could not be loaded: ", loader_complaint_);
}

Instance::~Instance() {
  if (is_external_) return;
  if (messenger_ != VK_NULL_HANDLE) vk_.vkDestroyDebugUtilsMessengerEXT(handle_, messenger_, nullptr);
  if (handle_ != VK_NULL_HANDLE) vk_.vkDestroyInstance(handle_, nullptr);
}

}  // namespace mf::vulkan
