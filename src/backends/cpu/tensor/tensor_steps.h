#pragma once

#include <vector>

#include "backends/cpu/memory.h"
#include "backends/cpu/tensor/tensor_kernel.h"

namespace mf::cpu {

// The kernels of all of a plan's tensor steps, and the memory that they need.
class TensorSteps {
 public:
  TensorSteps(const Plan& plan, const Primitives& primitives, int workers);

  [[nodiscard]] size_t held_bytes() const { return held_.bytes(); }
  [[nodiscard]] size_t scratch_bytes() const { return scratch_bytes_; }  // For each worker.
  [[nodiscard]] const TensorKernel& kernel(int step) const { return *steps_[step].kernel; }

  // Allocates and fills what the kernels hold.
  void pack(Team& team);
  // `run` has all but what the step holds.
  void run(int step, TensorRun& run) const;

 private:
  struct Entry {
    KernelPointer kernel;  // Null for other kinds of step.
    Slot<std::byte> held;
  };

  std::vector<Entry> steps_;
  Layout held_;
  size_t scratch_bytes_ = 0;
  Memory memory_;
};

}  // namespace mf::cpu
