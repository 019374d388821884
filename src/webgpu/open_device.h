// A Device on a context, whoever has opened it.
#pragma once

#include "webgpu/context.h"

namespace mf::webgpu {

// `frames` is null unless the device is the host's.
std::shared_ptr<Device> make_device(const std::shared_ptr<Context>& context, std::shared_ptr<Frames> frames);

std::shared_ptr<Device> adopt_device(const mf_webgpu_device_options& host);

// The device is one of those above.
Context& context_of(const Device& device);

}  // namespace mf::webgpu
