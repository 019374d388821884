#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace mf::vulkan {

// Our own SPIR-V, asking for round-to-nearest-even at these float widths if it uses fp16 at all. Done at
// run time because a device that cannot promise this refuses a kernel that asks.
std::vector<uint32_t> with_rounding_to_even(std::span<const uint32_t> code, std::span<const uint32_t> widths);

}  // namespace mf::vulkan
