#include "api/images.h"

#include <cstdlib>
#include <vector>

#include "api/boundary.h"

using namespace mf;
using namespace mf::api;

namespace {

// Rows of pixels, or columns of them as in a transposed array.
void check_strides(const Image& image) {
  const int64_t across = std::abs(image.pixel_stride);
  const int64_t down = std::abs(image.row_stride);
  auto nests = [&](int64_t inner, int inner_count, int64_t outer, int outer_count) {
    return (inner_count == 1 || inner >= image.pixel_bytes()) &&
           (outer_count == 1 || outer >= (inner_count - 1) * inner + image.pixel_bytes());
  };
  const auto [width, height] = image.extent;
  if (!nests(across, width, down, height) && !nests(down, height, across, width)) {
    fail(Fault::kInvalidArgument, "with strides of ", image.pixel_stride, " and ", image.row_stride,
         " bytes, pixels of ", image.pixel_bytes(), " bytes overlap");
  }
}

// Strides of 0 are those of dense rows of `row_length` pixels. Fails where pixels would overlap.
void set_strides(Image& image, uint64_t offset, int64_t pixel_stride, int64_t row_stride, int row_length) {
  auto is_near = [](int64_t distance) { return distance >= -kMaxDistance && distance <= kMaxDistance; };
  if (offset > uint64_t{kMaxDistance} || !is_near(pixel_stride) || !is_near(row_stride) ||
      (row_stride == 0 && !is_near(pixel_stride * row_length))) {
    fail(Fault::kInvalidArgument, "its offset or a stride exceeds ", kMaxDistance, " bytes");
  }
  image.offset = static_cast<int64_t>(offset);
  image.pixel_stride = pixel_stride != 0 ? pixel_stride : image.pixel_bytes();
  image.row_stride = row_stride != 0 ? row_stride : std::abs(image.pixel_stride) * row_length;
  check_strides(image);
}

void check_gpu_alignment(const Image& image) {
  const auto size = static_cast<int64_t>(size_of(image.type));
  if (image.offset % size != 0 || image.pixel_stride % size != 0 || image.row_stride % size != 0)
    fail(Fault::kInvalidArgument, "in a GPU's buffer, its offset and strides must be multiples of ", size);
}

void check_in_buffer(const Image& image, const Device& device) {
  if (image.first_byte() < 0 || image.end_byte() > static_cast<int64_t>(image.buffer->size())) {
    fail(Fault::kInvalidArgument, "it spans bytes ", image.first_byte(), " to ", image.end_byte(),
         " of a buffer of ", image.buffer->size());
  }
  if (device.info().kind != DeviceKind::kCpu) check_gpu_alignment(image);
}

Image laid_out_image(const mf_image& given) {
  Image image = checked_dense_image({given.width, given.height}, given.channels, given.type);
  image.host = static_cast<std::byte*>(given.data);
  set_strides(image, given.offset, given.pixel_stride, given.row_stride, given.width);
  return image;
}

Image checked_image(const mf_image& given, const Device& device) {
  if ((given.data == nullptr) == (given.buffer == nullptr)) {
    fail(Fault::kInvalidArgument, "exactly one of data and buffer must be set");
  }
  if (given.buffer != nullptr && required(given.buffer, "buffer").device.get() != &device) {
    fail(Fault::kInvalidArgument, "its buffer belongs to another device");
  }
  Image image = laid_out_image(given);
  if (given.buffer != nullptr) {
    image.buffer = given.buffer->buffer;
    check_in_buffer(image, device);
  }
  return image;
}

}  // namespace

Image mf::api::checked_dense_image(Extent size, int channels, const mf_type& given_type) {
  if (channels < 1 || channels > 4)
    fail(Fault::kInvalidArgument, "it has ", channels, " channels, not 1 to 4");
  check_size(size);
  const ElementType type = read_type(given_type, "its type");
  if (!is_float(type)) fail(Fault::kInvalidArgument, "its type is ", to_string(type), ", not a float type");
  return dense_image(size, channels, type);
}

void mf::api::check_corner(int x, int y) {
  if (x < 0 || y < 0 || x > kMaxImageSide || y > kMaxImageSide)
    fail(Fault::kInvalidArgument, "its corner is (", x, ", ", y, "), but each must be 0 to ", kMaxImageSide);
}

void mf::api::place_in_host_buffer(Image& image, uint64_t handle, const BufferLayout& layout) {
  set_strides(image, layout.offset, layout.pixel_stride, layout.row_stride, layout.x + image.extent.width);
  image.offset += layout.x * image.pixel_stride + layout.y * image.row_stride;
  if (image.first_byte() < 0)
    fail(Fault::kInvalidArgument, "it starts ", -image.first_byte(), " bytes before its buffer");
  check_gpu_alignment(image);
  image.external = {.handle = handle};
}

Image mf::api::read_image(const mf_image* image, const char* name, const Device& device) {
  const mf_image given = read_struct(image, name);
  return naming_failures(text("the ", name, " image"), [&] { return checked_image(given, device); });
}

Image mf::api::read_host_image(const mf_image* image, const char* name) {
  const mf_image given = read_struct(image, name);
  return naming_failures(text("the ", name, " image"), [&] {
    if (given.data == nullptr || given.buffer != nullptr)
      fail(Fault::kInvalidArgument, "it must be in host memory");
    return laid_out_image(given);
  });
}

void mf::api::warn_of_saturation(const mf_device& device, const Image& output) {
  if (output.type != ElementType::kFloat16 || output.host == nullptr) return;
  const auto pixel_bytes = static_cast<size_t>(output.pixel_bytes());
  const size_t color_bytes = std::min(output.channels, 3) * sizeof(uint16_t);
  std::vector<std::byte> row(output.extent.width * pixel_bytes);
  uint64_t count = 0;
  for (int y = 0; y < output.extent.height; ++y) {
    gather_rows(output, y, row);
    if (!has_largest_half(row)) continue;
    for (size_t at = 0; at < row.size(); at += pixel_bytes)
      count += has_largest_half({&row[at], color_bytes}) ? 1 : 0;
  }
  if (count == 0) return;
  device.warn(text("the half output stops at 65504 in ", count, count == 1 ? " pixel" : " pixels",
                   "; a float output keeps brighter values"));
}
