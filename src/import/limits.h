// What a model file may ask for. Each is checked before the memory is taken; docs/limits.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace mf {

// Of a file, and of all its external data together: ten times a large vision transformer's weights.
constexpr size_t kMaxModelBytes = size_t{1} << (sizeof(size_t) > 4 ? 34 : 31);
// Kernels index a tensor with 31 bits.
constexpr int64_t kMaxTensorElements = INT32_MAX;
// With functions, branches and loops written out. The largest vision models have some 20,000.
constexpr size_t kMaxNodes = size_t{1} << 18;
// Of branches, loops and function calls, which are read by recursion.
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

inline void check_count(size_t count, size_t most, const char* what) {
  if (count > most) fail(Fault::kUnsupported, "it has more ", what, " than the limit of ", most);
}

// Before one more is added to the `count` that there are.
inline void check_room(size_t count, size_t most, const char* what) { check_count(count + 1, most, what); }

inline std::string checked_name(std::string_view name) {
  if (name.size() > kMaxNameBytes)
    fail(Fault::kUnsupported, "a name has ", name.size(), " bytes; the limit is ", kMaxNameBytes);
  // Callers see names as C strings.
  if (name.find('\0') != std::string_view::npos)
    fail(Fault::kInvalidModel, "damaged: a name holds a zero byte");
  return std::string(name);
}

// Bounds what a small file can make of itself by pointing at the same bytes again and again.
class Budget {
 public:
  Budget(uint64_t bytes, const char* complaint, Fault fault = Fault::kInvalidModel)
      : all_(bytes), left_(bytes), complaint_(complaint), fault_(fault) {}

  void spend(uint64_t bytes) {
    if (bytes > left_) fail(fault_, complaint_, "; the limit for this file is ", all_, " bytes");
    left_ -= bytes;
  }

 private:
  uint64_t all_;
  uint64_t left_;
  const char* complaint_;
  Fault fault_;
};

}  // namespace mf
