// The Vulkan back end of a build that leaves it out.
#include "backends/gpu/vulkan/vulkan_device.h"
#include "base/error.h"

namespace mf::vulkan {

std::vector<DeviceInfo> describe_devices() { return {}; }

std::shared_ptr<Device> create_device(const DeviceOptions& /*options*/, std::optional<size_t> /*number*/) {
  fail(Fault::kUnsupported, "this build of Midframe leaves out Vulkan");
}

std::shared_ptr<Device> create_best_real_device(const DeviceOptions& /*options*/,
                                                std::optional<size_t> /*number*/) {
  return nullptr;
}

}  // namespace mf::vulkan
