#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace mf::gpu {

// Compiled at build time from backends/gpu/kernels.
std::span<const uint32_t> spirv_of(const std::string& code);

}  // namespace mf::gpu
