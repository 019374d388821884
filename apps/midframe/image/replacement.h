// Guards an input against a picture that was made from only some of it.
#pragma once

#include <string>

#include "support/bytes.h"

namespace midframe::tool {

// Fails if the file at `path` is an image that holds something for which the file `output` has no place.
void refuse_lossy_replacement(const std::string& path, ByteView output);

}  // namespace midframe::tool
