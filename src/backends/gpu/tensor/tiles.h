// How the product kernels cut a product among workgroups. Convolutions and MatMul share them.
#pragma once

#include "backends/gpu/device_caps.h"
#include "backends/gpu/tensor/launches.h"

namespace mf::gpu {

struct ProductSize {
  int64_t batches = 1;
  int rows = 0;
  int columns = 0;
  int depth_runs = 0;  // The depth, in loads of 16 bytes.
};

// With less depth, there is little to slice.
constexpr int kLongDepthRuns = 64;

struct Tiling {
  int64_t workgroups = 0;
  int64_t sums = 0;  // That are computed, with those past the last row and column.
};

// Sets the code and the constants of tiled_product.slang or sliced_product.slang. `operands` ends their
// names.
Tiling use_portable_product(LaunchWriter& launch, const std::string& operands, const ProductSize& size,
                            const DeviceCaps& caps);

// The same for standard_product.slang. Nothing, and no change, where its tiles would leave the GPU idle.
std::optional<Tiling> use_standard_product(LaunchWriter& launch, const std::string& operands,
                                           const ProductSize& size, const StandardShape& shape);

struct MatrixTiling : Tiling {
  int tiles = 0;  // A subgroup's matrices of columns.
  int slices = 0;
  int chunks = 0;  // Of LaneGrid::across runs, with those that pad the depth.
};

// The same for matrix_product.slang.
MatrixTiling use_matrix_product(LaunchWriter& launch, const std::string& operands, const ProductSize& size,
                                const LaneGrid& grid);

}  // namespace mf::gpu
