#pragma once

#include <cstddef>
#include <span>

#include "import/model.h"

namespace mf {

// Accepts untrusted bytes. Inputs and outputs that the file does not name are input_0, output_0 and so on.
Model read_vgf(std::span<const std::byte> file);

}  // namespace mf
