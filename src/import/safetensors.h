#pragma once

#include <cstddef>
#include <iosfwd>
#include <span>

#include "import/model.h"

namespace mf {

// Accepts untrusted bytes. F64 and BF16 become fp32.
Weights read_safetensors(std::span<const std::byte> file);

// Reads only the header, and fails where that is reason enough.
void survey_safetensors(std::istream& file);

}  // namespace mf
