// The host's side of kernels/tensor/walk.slang and each_element.slang.
#pragma once

#include "backends/gpu/tensor/launches.h"

namespace mf::gpu {

// Numbers the places along some of a step's axes, and finds each in every operand.
struct Walk {
  // A count or an extent, and for each slot an offset or a stride.
  struct Record {
    int32_t number = 1;
    std::array<int32_t, kWeightsSlot> slots{};
  };

  // Over the step's first `rank` axes, or one of extent 1 where that is 0. Along the innermost, a number
  // stands for `width` elements.
  Walk(const TensorStep& step, size_t rank, int width);

  [[nodiscard]] int count() const { return records[0].number; }
  [[nodiscard]] int rank() const { return static_cast<int>(records.size()) - 1; }
  // Axes count from the outermost, as a step's do.
  [[nodiscard]] Record& axis(int number) { return records[rank() - number]; }
  [[nodiscard]] const Record& innermost() const { return records[1]; }
  // Whether every place in this slot is a multiple of four, leaving out the innermost axis or not.
  [[nodiscard]] bool has_aligned_runs(int slot) const;
  [[nodiscard]] bool has_aligned_places(int slot) const;

  // Stores the walk and sets its rank.
  void store(LaunchWriter& launch) const;
  // Sets what a kernel needs to know of runs of four along the innermost axis.
  void describe_runs(LaunchWriter& launch) const;

  std::vector<Record> records;  // The header, then the axes from the innermost on.
};

struct WalkParameters {
  static constexpr int kThreads = 256;

  WalkParameters(const Walk& walk, const std::array<int32_t, 8>& kernel_own);

  std::array<Walk::Record, 3> records;
  std::array<int32_t, 8> own;
};

}  // namespace mf::gpu
