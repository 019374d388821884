// A device that is ready for work: one of our own, or the host's.
#pragma once

#include <memory>

#include "backends/gpu/hal.h"
#include "backends/gpu/vulkan/context.h"

namespace mf::vulkan {

// Without the probes, so nothing runs.
std::shared_ptr<gpu::Hal> open_hal(const std::shared_ptr<Instance>& instance, const Adapter& adapter,
                                   const DeviceOptions& options);

std::shared_ptr<Device> open_device(const std::shared_ptr<Instance>& instance, const Adapter& adapter,
                                    const DeviceOptions& options);

// The handles and create infos in `host` are set.
std::shared_ptr<Device> adopt_device(const mf_vulkan_device_options& host, DeviceOptions options);

// The device is one of those above.
const Context& context_of(const Device& device);

}  // namespace mf::vulkan
