// Says where barriers are needed, from the memory that launches touch.
#pragma once

#include <vector>

#include "compiler/plan.h"

namespace mf::gpu {

// Allocates nothing after construction.
class Hazards {
 public:
  explicit Hazards(const Plan& plan);

  // Whether the next launch of this step must wait for those since the last barrier.
  bool needs_barrier(int step);
  void note_barrier() { unfinished_.clear(); }

 private:
  [[nodiscard]] bool share_memory(int value, int other) const;
  [[nodiscard]] bool disturbs(const Step& writer, const Step& other) const;

  const Plan& plan_;
  std::vector<int> unfinished_;
};

}  // namespace mf::gpu
