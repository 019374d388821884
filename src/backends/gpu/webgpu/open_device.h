// A Device on a context, whoever has opened it.
#pragma once

#include "backends/gpu/webgpu/context.h"

namespace mf::webgpu {

std::shared_ptr<Device> open_device(std::unique_ptr<Context> context, const DeviceOptions& options);

std::shared_ptr<Device> adopt_device(const mf_webgpu_device_options& host, const DeviceOptions& options);

// The device is one of those above.
Context& context_of(const Device& device);

}  // namespace mf::webgpu
