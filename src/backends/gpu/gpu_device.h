// A Device on any hardware layer.
#pragma once

#include <optional>

#include "backends/gpu/hal.h"
#include "runtime/frame_timeline.h"

namespace mf::gpu {

// What comes with a device of the host's.
struct Adoption {
  FrameLimits limits;
  BufferView scratch;
};

std::shared_ptr<Device> make_device(std::shared_ptr<Hal> hal, const DeviceCaps& caps,
                                    const DeviceOptions& options,
                                    const std::optional<Adoption>& adoption = {});

// The device is one of make_device's.
Hal& hal_of(const Device& device);
// For a page, which learns of its matrices later and has one thread. Existing plans keep their kernels.
DeviceCaps& caps_of(Device& device);

}  // namespace mf::gpu
