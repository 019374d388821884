#pragma once

#include <midframe/vulkan.h>

#include "runtime/image.h"

namespace mf::api {

// Checks the format, the rectangle and the strides. Allocates only to fail.
Image read_vulkan_image(const mf_vulkan_image* image, const char* name, bool is_output);

}  // namespace mf::api
