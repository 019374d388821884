#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace mf::cpu {

// The SIMD targets that this build has and this processor can run, best first.
std::vector<std::string> available_simd_targets();

// Starts no threads.
DeviceInfo describe_device();

// `simd_target` is one of available_simd_targets(). When empty it is $MIDFRAME_SIMD, or else the best.
std::shared_ptr<Device> create_device(const DeviceOptions& options, const std::string& simd_target = "");

}  // namespace mf::cpu
