// Cuts an element-wise step into chunks that fit the first-level cache, and are Rows of every operand.
#pragma once

#include <array>
#include <vector>

#include "backends/cpu/tensor/tensor_kernel.h"

namespace mf::cpu {

// 4 KB of floats: a few of them stay in L1, and the loop over one outweighs the call that starts it.
constexpr int kChunkElements = 1024;

struct Chunk {
  std::array<Rows, kMaxStepInputs> inputs;
  Rows output;
};

class Chunks {
 public:
  explicit Chunks(const TensorStep& step);

  [[nodiscard]] int count() const { return count_; }
  void locate(int index, const TensorRun& run, Chunk& chunk) const;

 private:
  struct Access {
    const Operand* operand;
    ptrdiff_t row_stride = 0;
    std::vector<int32_t> row_offsets;  // Empty where they are evenly spaced.
  };

  bool choose_tiles();
  void choose_runs();
  [[nodiscard]] Access plan_access(const Operand& operand) const;

  const Shape& shape_;
  Shape block_;   // A chunk's extent along each axis.
  Shape counts_;  // Chunks along each axis.
  // Where the last axis is too short for vectors, it counts among the rows, and there is one column.
  bool has_columns_ = true;
  int count_ = 0;
  std::vector<Access> accesses_;  // The inputs', then the output's.
};

}  // namespace mf::cpu
