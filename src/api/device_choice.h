// The one place that knows every back end.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace mf {

std::vector<DeviceInfo> list_devices();

// `id` is auto, cpu, vulkan or vulkan:N.
std::shared_ptr<Device> open_device(const std::string& id, const DeviceOptions& options);

}  // namespace mf
