#pragma once

#include <span>
#include <vector>

#include "backends/gpu/standard_shape.h"

namespace mf::vulkan {

// SPIR-V whose cooperative matrices have this shape, whatever they had.
std::vector<uint32_t> with_matrix_shape(std::span<const uint32_t> code, const gpu::StandardShape& shape);

}  // namespace mf::vulkan
