// An image in memory, among guards.
#pragma once

#include <cstring>

#include "base/half.h"
#include "support/harness.h"

namespace mf::test {

class StoredImage {
 public:
  StoredImage(const reference::Array& array, const ImageFormat& format, std::byte guard, Device& device)
      : guard_(guard),
        image_(dense_image({static_cast<int>(array.shape[1]), static_cast<int>(array.shape[0])},
                           format.channels, format.type)) {
    const auto size = static_cast<int64_t>(size_of(format.type));
    image_.pixel_stride += format.pixel_gap * size;
    image_.row_stride = image_.pixel_stride * image_.extent.width + format.row_gap * size;
    image_.offset = kGuardElements * size;
    bytes_.assign(image_.end_byte() + kGuardElements * size, guard_);
    if (format.is_bottom_up) {
      image_.offset += (image_.extent.height - 1) * image_.row_stride;
      image_.row_stride = -image_.row_stride;
    }
    for (size_t i = 0; i < array.elements.size(); ++i) {
      const auto single = static_cast<float>(array.elements[i]);
      const uint16_t half = float_to_half(single);
      std::memcpy(element(i), size == 4 ? static_cast<const void*>(&single) : &half, size);
    }
    if (format.is_in_buffer) {
      image_.buffer = device.create_buffer(bytes_.size());
      image_.buffer->write(0, bytes_);
    } else {
      image_.host = bytes_.data();
    }
  }

  [[nodiscard]] const Image& image() const { return image_; }

  std::vector<double> take_elements_and_check_guards() {
    if (image_.buffer) image_.buffer->read(0, bytes_);
    std::vector<double> elements(image_.extent.area() * image_.channels);
    for (size_t i = 0; i < elements.size(); ++i) {
      const Tensor one{image_.type, {}, {element(i), element(i) + size_of(image_.type)}};
      elements[i] = one.to_floats()[0];
      std::fill_n(element(i), size_of(image_.type), guard_);
    }
    EXPECT_EQ(std::ranges::count(bytes_, guard_), std::ssize(bytes_)) << "bytes between pixels were written";
    return elements;
  }

 private:
  static constexpr int kGuardElements = 7;  // Odd, so that half images start off a word's boundary.

  std::byte* element(size_t index) {
    const auto pixel = static_cast<int64_t>(index / image_.channels);
    return bytes_.data() + image_.offset + pixel / image_.extent.width * image_.row_stride +
           pixel % image_.extent.width * image_.pixel_stride + index % image_.channels * size_of(image_.type);
  }

  std::byte guard_;
  Image image_;
  std::vector<std::byte> bytes_;
};

}  // namespace mf::test
