#include "runtime/image.h"

#include <cstring>

namespace mf {
namespace {

// Calls copy(pixels, dense offset, bytes) over `total` dense bytes, for the first `bytes` of each pixel.
template <class Copy>
void for_each_run(const Image& image, int first_row, int64_t total, int64_t bytes, const Copy& copy) {
  const int64_t dense_row = image.pixel_bytes() * image.extent.width;
  for (int64_t start = 0; start < total; start += dense_row) {
    std::byte* row = image.host + image.offset + (first_row + start / dense_row) * image.row_stride;
    if (image.pixel_stride == bytes && bytes == image.pixel_bytes()) {
      copy(row, start, dense_row);
      continue;
    }
    for (int x = 0; x < image.extent.width; ++x)
      copy(row + x * image.pixel_stride, start + x * image.pixel_bytes(), bytes);
  }
}

}  // namespace

void gather_rows(const Image& image, int first_row, std::span<std::byte> rows) {
  for_each_run(
      image, first_row, std::ssize(rows), image.pixel_bytes(),
      [&](const std::byte* pixels, int64_t at, int64_t bytes) { std::memcpy(&rows[at], pixels, bytes); });
}

void scatter_rows(const Image& image, int first_row, std::span<const std::byte> rows, int channels) {
  for_each_run(image, first_row, std::ssize(rows), channels * static_cast<int64_t>(size_of(image.type)),
               [&](std::byte* pixels, int64_t at, int64_t bytes) { std::memcpy(pixels, &rows[at], bytes); });
}

}  // namespace mf
