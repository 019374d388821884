#pragma once

#include "runtime/image.h"

namespace mf {

// Whether two images in host memory or in buffers may share a byte.
bool overlaps(const Image& a, const Image& b);

}  // namespace mf
