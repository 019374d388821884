#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/device_info.h"

namespace mf::vulkan {

// The usable devices; none where Vulkan is absent or broken.
std::vector<DeviceInfo> describe_devices();

// Without a number, the best one, even if that is a software driver.
std::shared_ptr<Device> create_device(const DeviceOptions& options, std::optional<size_t> number);

// Null where there is no Vulkan or no real GPU. Fails where there is one and it does not work. With a number,
// only that device is considered.
std::shared_ptr<Device> create_best_real_device(const DeviceOptions& options, std::optional<size_t> number);

}  // namespace mf::vulkan
