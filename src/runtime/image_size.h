#pragma once

#include "base/error.h"
#include "runtime/image.h"

namespace mf {

inline void check_size(Extent size) {
  if (size.width < 1 || size.height < 1 || size.width > kMaxImageSide || size.height > kMaxImageSide) {
    fail(Fault::kInvalidArgument, "the size is ", size.width, "x", size.height,
         ", but each side must be 1 to ", kMaxImageSide);
  }
}

// `whose` says what has the wanted size, as in "the input is".
inline void check_size(const char* name, const Image& image, const char* whose, Extent wanted) {
  if (image.extent == wanted) return;
  fail(Fault::kInvalidArgument, "the ", name, " image is ", image.extent.width, "x", image.extent.height,
       ", but ", whose, " ", wanted.width, "x", wanted.height);
}

}  // namespace mf
