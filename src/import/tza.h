// Open Image Denoise's weights container.
#pragma once

#include <cstddef>
#include <span>

#include "import/model.h"

namespace mf {

// Accepts untrusted bytes.
Weights read_tza(std::span<const std::byte> file);

}  // namespace mf
