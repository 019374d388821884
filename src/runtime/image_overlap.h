#pragma once

#include <string_view>

#include "runtime/image.h"

namespace mf {

// Whether two images may share a byte or a texel.
bool overlaps(const Image& a, const Image& b);

// Fails if the two are the same memory of the host's.
void check_apart(std::string_view output_name, const Image& output, std::string_view other_name,
                 const Image& other);

}  // namespace mf
