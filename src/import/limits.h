// What a model file may ask for. Each is checked before the memory is taken; docs/limits.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mf {

// Of a file, and of all its external data together: ten times a large vision transformer's weights.
constexpr size_t kMaxModelBytes = size_t{1} << (sizeof(size_t) > 4 ? 34 : 31);
// Kernels index a tensor with 31 bits.
constexpr int64_t kMaxTensorElements = INT32_MAX;
// With functions and branches written out. The largest vision models have some 20,000.
constexpr size_t kMaxNodes = size_t{1} << 18;
// Of branches and function calls, which are read by recursion.
constexpr int kMaxNesting = 32;
// Exporters name a value by its path through the modules, which stays under 300 bytes.
constexpr size_t kMaxNameBytes = 4096;
// Tensors may share a file's bytes, so a small file could otherwise ask for any amount of memory.
constexpr uint64_t kMaxSharing = 4;

// Constants and tables that lowering computes: this many elements, and more for each element of the weights.
constexpr int64_t kComputedElements = int64_t{1} << 27;
constexpr int64_t kComputedElementsPerWeight = 16;
// Lowering makes some ten values for a node.
constexpr size_t kMaxLoweredValues = 4 * kMaxNodes;

}  // namespace mf
