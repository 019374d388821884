// A shape of cooperative matrices for kernels/standard/, whose kernels need no knowledge of which lane
// holds what. One kernel serves all shapes: each API's pipelines fill in its matrices' types.
#pragma once

#include <optional>

#include "backends/gpu/kernel.h"
#include "backends/gpu/lane_grid.h"

namespace mf::gpu {

constexpr int kMatrixThreads = 128;

// The product of rows x depth by depth x columns, in a subgroup of `lanes`.
struct StandardShape {
  enum class Kind { kHalves, kHalfSums, kBytes };  // fp16 with fp32 or fp16 sums; int8 with int32 sums.

  int rows = 0;
  int columns = 0;
  int depth = 0;
  int lanes = 0;
  Kind kind = Kind::kHalves;

  [[nodiscard]] bool fits_kernels() const;
  [[nodiscard]] int subgroups() const { return kMatrixThreads / lanes; }
  [[nodiscard]] int lane_sums() const { return rows * columns / lanes; }
  // Narrow subgroups are Intel's, and a software driver's, which compiles large kernels slowly.
  [[nodiscard]] bool has_few_registers() const { return lanes < 32; }
  // What ends a kernel's name.
  [[nodiscard]] std::string suffix() const;
  void specialize(Kernel& kernel) const;
  // Unset for a kernel without standard matrices.
  static std::optional<StandardShape> of(const Kernel& kernel);

  bool operator==(const StandardShape&) const = default;
};

// For kernels/standard_probe.slang.
MatrixProbe make_probe(const StandardShape& shape);

}  // namespace mf::gpu
