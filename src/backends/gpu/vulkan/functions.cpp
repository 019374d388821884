#include "backends/gpu/vulkan/functions.h"

#include "base/error.h"
#include "base/files.h"
#include "base/shared_library.h"

namespace mf::vulkan {
namespace {

PFN_vkGetInstanceProcAddr load(const std::string& name) {
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(SharedLibrary(name).find("vkGetInstanceProcAddr"));
}

std::string describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "out of host memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "out of device memory";
    case VK_ERROR_INITIALIZATION_FAILED: return "the driver failed to initialise";
    case VK_ERROR_DEVICE_LOST: return "the device was lost";
    case VK_ERROR_LAYER_NOT_PRESENT: return "the validation layer is not installed";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "there is no working driver";
    default: return text("Vulkan error ", static_cast<int>(result));
  }
}

}  // namespace

#define MF_LOOK_UP(name) name = reinterpret_cast<PFN_##name>(lookup(owner, #name));

InstanceFunctions::InstanceFunctions(PFN_vkGetInstanceProcAddr lookup, VkInstance owner)
    : vkGetInstanceProcAddr(lookup) {
  MF_INSTANCE_FUNCTIONS(MF_LOOK_UP);
}

DeviceFunctions::DeviceFunctions(PFN_vkGetDeviceProcAddr lookup, VkDevice owner) {
  MF_DEVICE_FUNCTIONS(MF_LOOK_UP);
}

PFN_vkGetInstanceProcAddr find_loader() {
#if defined(_WIN32)
  constexpr const char* kSystemLoader = "vulkan-1.dll";
#elif defined(__APPLE__)
  constexpr const char* kSystemLoader = "libvulkan.1.dylib";
#else
  constexpr const char* kSystemLoader = "libvulkan.so.1";
#endif
  static const PFN_vkGetInstanceProcAddr entry = [&] {
    const PFN_vkGetInstanceProcAddr named = load(environment_variable("MIDFRAME_VULKAN_LOADER"));
    return named != nullptr ? named : load(kSystemLoader);
  }();
  return entry;
}

void check(VkResult result, std::string_view action) {
  if (result >= VK_SUCCESS) return;
  const bool is_memory = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
  fail(is_memory ? Fault::kOutOfMemory : Fault::kDevice, "could not ", action, ": ", describe(result));
}

}  // namespace mf::vulkan
