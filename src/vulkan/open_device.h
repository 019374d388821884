// A device that is ready for work: one of our own, or the host's.
#pragma once

#include <memory>

#include "vulkan/context.h"

namespace mf::vulkan {

std::shared_ptr<Device> open_device(std::shared_ptr<Instance> instance, Adapter adapter,
                                    const DeviceOptions& options);

// The handles and create infos in `host` are set.
std::shared_ptr<Device> adopt_device(const mf_vulkan_device_options& host, const DeviceOptions& options);

}  // namespace mf::vulkan
