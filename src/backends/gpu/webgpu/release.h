// wgpu-native renumbers its enumerations between releases, and aborts the process on a value that it does not
// know. So another release than Midframe's must be told apart before any such value is passed.
#pragma once

#include "backends/gpu/webgpu/functions.h"

namespace mf::webgpu {

// Fails unless `version`, from wgpuGetVersion, is of the right release, or is the 0 of a build from source.
void check_version(const std::string& subject, uint32_t version);

// Tells a later release where there is no version to go by: its WGPULimits has more fields.
bool has_later_limits(const Functions& wgpu, WGPUDevice device);

[[noreturn]] void refuse_later_release(const std::string& subject);

}  // namespace mf::webgpu
