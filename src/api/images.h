// Checks the images that jobs bring and leave.
#pragma once

#include "api/handles.h"

namespace mf::api {

Image checked_dense_image(Extent size, int channels, const mf_type& type);
// For an image of the host's, whose rectangle starts at (x, y).
void check_corner(int x, int y);

struct BufferLayout {
  uint64_t offset;
  int x;
  int y;
  int64_t pixel_stride;
  int64_t row_stride;
};
void place_in_host_buffer(Image& image, uint64_t handle, const BufferLayout& layout);

// Checks the format, the strides and, for a buffer, the range.
Image read_image(const mf_image* image, const char* name, const Device& device);
Image read_host_image(const mf_image* image, const char* name);
// For a finished output. It looks only at halves in host memory.
void warn_of_saturation(const mf_device& device, const Image& output);

}  // namespace mf::api
