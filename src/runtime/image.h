#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/rect.h"
#include "ir/tensor.h"

namespace mf {

// A buffer or a texture of the host's, as its graphics API names it. Only a Recorder takes these.
struct ExternalResource {
  uint64_t handle = 0;
  // The rest is for a texture, whose Image has no offset and no strides.
  bool is_texture = false;
  bool has_small_floats = false;  // Of 11, 11 and 10 bits.
  bool has_bytes = false;         // Set only where a kernel must know: for an output on WebGPU.
  int x = 0;                      // Where pixel (0, 0) is.
  int y = 0;
  int layout = 0;          // Vulkan's, whose handle is a view.
  uint32_t mip_level = 0;  // WebGPU's, whose handle is a whole texture.
  uint32_t array_layer = 0;
};

class Buffer;

// Pixel (x, y) starts offset + y * row_stride + x * pixel_stride bytes into `host`, `buffer` or `external`.
// Strides may be negative, and host memory may have any alignment.
struct Image {
  std::byte* host = nullptr;
  std::shared_ptr<Buffer> buffer;
  int64_t offset = 0;
  Extent extent;
  int channels = 0;
  ElementType type = ElementType::kFloat32;
  int64_t pixel_stride = 0;
  int64_t row_stride = 0;
  ExternalResource external;

  [[nodiscard]] int64_t pixel_bytes() const { return channels * static_cast<int64_t>(size_of(type)); }
  // The range of bytes that the pixels span, counted like `offset`.
  [[nodiscard]] int64_t first_byte() const {
    return offset + std::min<int64_t>(0, (extent.width - 1) * pixel_stride) +
           std::min<int64_t>(0, (extent.height - 1) * row_stride);
  }
  [[nodiscard]] int64_t end_byte() const {
    return offset + std::max<int64_t>(0, (extent.width - 1) * pixel_stride) +
           std::max<int64_t>(0, (extent.height - 1) * row_stride) + pixel_bytes();
  }
};

inline Image dense_image(Extent extent, int channels, ElementType type) {
  Image image{.extent = extent, .channels = channels, .type = type};
  image.pixel_stride = image.pixel_bytes();
  image.row_stride = image.pixel_stride * extent.width;
  return image;
}

// Copies between a host image and dense rows of the same format, from `first_row` on. Scattering writes
// only the first `channels` channels.
void gather_rows(const Image& image, int first_row, std::span<std::byte> rows);
void scatter_rows(const Image& image, int first_row, std::span<const std::byte> rows, int channels);

// Whether any of these halves is 65504 or its negative, where larger values stop.
bool has_largest_half(std::span<const std::byte> halves);

}  // namespace mf
