#pragma once

#include "runtime/image.h"

namespace mf {

// Whether two images may share a byte or a texel.
bool overlaps(const Image& a, const Image& b);

}  // namespace mf
