#include "runtime/image_overlap.h"

#include <cstdlib>

#include "base/error.h"

namespace mf {
namespace {

intptr_t address(const Image& image, int64_t byte) { return reinterpret_cast<intptr_t>(image.host) + byte; }

// Two fields of one interleaved frame buffer: they span the same bytes and share none.
bool are_interleaved(const Image& a, const Image& b) {
  const int64_t stride = std::abs(a.pixel_stride);
  if (b.pixel_stride != a.pixel_stride || a.row_stride % stride != 0 || b.row_stride % stride != 0)
    return false;
  const int64_t distance = ((address(b, b.offset) - address(a, a.offset)) % stride + stride) % stride;
  return a.pixel_bytes() <= distance && distance + b.pixel_bytes() <= stride;
}

// Two rectangles of one larger image, left and right of each other.
bool are_side_by_side(const Image& a, const Image& b) {
  const int64_t stride = std::abs(a.row_stride);
  if (stride == 0 || b.row_stride != a.row_stride || a.pixel_stride < 0 || b.pixel_stride < 0) return false;
  const auto row_bytes = [](const Image& image) {
    return (image.extent.width - 1) * image.pixel_stride + image.pixel_bytes();
  };
  const int64_t distance = ((address(b, b.offset) - address(a, a.offset)) % stride + stride) % stride;
  return row_bytes(a) <= distance && distance + row_bytes(b) <= stride;
}

Rect texels_of(const Image& image) {
  const ExternalResource& at = image.external;
  return {at.x, at.y, at.x + image.extent.width, at.y + image.extent.height};
}

}  // namespace

bool overlaps(const Image& a, const Image& b) {
  if (a.external.handle != b.external.handle || a.external.is_texture != b.external.is_texture) return false;
  if (a.external.mip_level != b.external.mip_level || a.external.array_layer != b.external.array_layer)
    return false;
  if (a.external.is_texture) return !intersection(texels_of(a), texels_of(b)).empty();
  return a.buffer == b.buffer && address(a, a.first_byte()) < address(b, b.end_byte()) &&
         address(b, b.first_byte()) < address(a, a.end_byte()) && !are_interleaved(a, b) &&
         !are_side_by_side(a, b);
}

// Two rows of one byte, at the range's ends. Its pixel stride keeps it from counting as interleaved with an
// image, or as beside one.
Image bytes_as_image(const ExternalResource& buffer, int64_t offset, int64_t bytes) {
  return {.offset = offset,
          .extent = {1, 2},
          .channels = bytes != 0 ? 1 : 0,
          .type = ElementType::kUint8,
          .pixel_stride = -1,
          .row_stride = std::max<int64_t>(bytes - 1, 0),
          .external = buffer};
}

void check_apart(std::string_view output_name, const Image& output, std::string_view other_name,
                 const Image& other) {
  if (overlaps(output, other)) {
    fail(Fault::kInvalidArgument, "'", output_name, "' overlaps '", other_name,
         "', and a recording cannot work in place");
  }
}

}  // namespace mf
