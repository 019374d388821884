#pragma once

#include <string_view>

#include "runtime/image.h"

namespace mf {

// Whether two images may share a byte or a texel.
bool overlaps(const Image& a, const Image& b);

// A range of a buffer, of any length, for the tests here.
Image bytes_as_image(const ExternalResource& buffer, int64_t offset, int64_t bytes);

// Fails if the two are the same memory of the host's.
void check_apart(std::string_view output_name, const Image& output, std::string_view other_name,
                 const Image& other);

}  // namespace mf
