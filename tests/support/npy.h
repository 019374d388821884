#pragma once

#include <filesystem>

#include "ir/tensor.h"

namespace mf::test {

// Only as NumPy writes test vectors: version 1.0, C order, and int8, uint8 or little-endian float32.
Tensor read_npy(const std::filesystem::path& path);

// Element `index` along the first axis.
Tensor part_of(const Tensor& tensor, int64_t index);

}  // namespace mf::test
