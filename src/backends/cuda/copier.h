// Copies between layouts, in a stream. CUDA's own copies take rows, but not pixels with gaps between them.
#pragma once

#include <span>
#include <vector>

#include "backends/cuda/context.h"

namespace mf::cuda {

struct Axis {
  int64_t count;
  int64_t target_stride;  // In bytes.
  int64_t source_stride;
};

struct Copy {
  std::byte* target;
  const std::byte* source;
  int64_t element_bytes;
  std::vector<Axis> axes;     // The outermost first.
  bool touches_host = false;  // Pageable memory is only for a copy that is one range of bytes.

  // The same copy with as few axes as can be, and none if it is one range of bytes.
  [[nodiscard]] Copy merged() const;
};

enum class Otherwise : uint32_t { kSetEveryBit, kLeaveTarget };

// What a word in the GPU's memory must hold when the stream comes to a copy. Without a word it is always met.
struct Proviso {
  const void* word = nullptr;
  uint32_t wanted = 0;
  Otherwise otherwise = Otherwise::kSetEveryBit;
};

// Safe to use from several threads.
class Copier {
 public:
  explicit Copier(const Context& context);

  // None is empty, and they run in any order. With a proviso, none touches pageable memory.
  void enqueue(std::span<const Copy> copies, Stream stream, Proviso proviso = {}) const;

 private:
  const Context& context_;
  Object module_;
  void* kernel_ = nullptr;
};

}  // namespace mf::cuda
