#pragma once

#include <cstddef>
#include <span>

#include "formats/model.h"

namespace mf {

// Accepts untrusted bytes. F64 and BF16 become fp32.
Weights read_safetensors(std::span<const std::byte> file);

}  // namespace mf
