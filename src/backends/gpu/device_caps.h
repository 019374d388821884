// What kernel choice knows of a GPU. The defaults are WebGPU's default limits.
#pragma once

#include <optional>

#include "backends/gpu/lane_grid.h"
#include "backends/gpu/matrix_layout.h"
#include "ir/tensor.h"

namespace mf::gpu {

// Vendors as PCI and Khronos number them.
constexpr uint32_t kNvidia = 0x10DE;
constexpr uint32_t kMesaSoftware = 0x10005;

// The Winograd kernel needs about 170 registers a thread, which many GPUs lack. Its gain is measured on
// NVIDIA. Lavapipe gets it too, so that the tests cover it.
constexpr bool gains_from_winograd(uint32_t vendor) { return vendor == kNvidia || vendor == kMesaSoftware; }

struct DeviceCaps {
  uint64_t max_binding_bytes = uint64_t{128} << 20;
  uint64_t max_buffer_bytes = uint64_t{256} << 20;
  bool may_read_and_write_one_buffer = false;
  bool has_dot_products = false;  // Of four bytes packed in a word.
  bool prefers_winograd = false;
  // For blocked convolutions, and for strided steps in fp16 and on bytes.
  std::optional<MatrixLayout> matrices;
  std::optional<LaneGrid> half_grid;
  std::optional<LaneGrid> byte_grid;

  [[nodiscard]] bool uses_matrices(ElementType precision) const {
    return matrices && precision == ElementType::kFloat16;
  }
};

}  // namespace mf::gpu
