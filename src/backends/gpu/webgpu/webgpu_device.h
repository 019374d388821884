#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/device_info.h"

namespace mf::webgpu {

// None where wgpu-native is absent.
std::vector<DeviceInfo> describe_devices();

// Without a number, the best one, even if that is a software driver.
std::shared_ptr<Device> create_device(const DeviceOptions& options, std::optional<size_t> number);

}  // namespace mf::webgpu
