#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace mf::vulkan {

// Our own SPIR-V, with the float controls that it should ask for. They are added at run time because a device
// that cannot promise one refuses a kernel that asks. Each span lists widths of floats in bits:
// - at `rounded_widths`, a kernel that uses fp16 at all rounds to nearest even;
// - at `preserved_widths`, the driver may not assume that there is no NaN or infinity.
std::vector<uint32_t> with_float_controls(std::span<const uint32_t> code,
                                          std::span<const uint32_t> rounded_widths,
                                          std::span<const uint32_t> preserved_widths);

}  // namespace mf::vulkan
