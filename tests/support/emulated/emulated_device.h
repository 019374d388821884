#pragma once

#include "backends/gpu/standard_shape.h"
#include "runtime/device.h"

namespace mf::test {

// The first Vulkan device, as if it listed these shapes alone. Plain arithmetic does their work.
std::shared_ptr<Device> open_emulated_device(const std::vector<gpu::StandardShape>& shapes,
                                             const DeviceOptions& options);

}  // namespace mf::test
