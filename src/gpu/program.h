// A plan's kernels and packed weights for one GPU, as plain data. A binder adds nothing to this.
#pragma once

#include <vector>

#include "gpu/abilities.h"
#include "gpu/kernel.h"
#include "plan/schedule.h"

namespace mf::gpu {

struct Program {
  std::vector<StepKernel> steps;
  // Where each step's weights go, and each value that is a constant, in buffers that runs only read.
  std::vector<Place> weight_places;
  std::vector<Place> constant_places;
  std::vector<uint64_t> weight_buffer_bytes;
  // A 32-bit count, then one bit for each pixel of Plan::repair_extent. Zero when a run starts.
  uint64_t repair_bytes = 0;

  [[nodiscard]] uint64_t fixed_bytes() const;
};

// Needs only the plan's steps, so tiling never changes a kernel and with it the result.
Program make_program(const Plan& plan, const Abilities& abilities);

// The content of one of the weights' buffers. The steps no longer hold their parts of it afterwards.
std::vector<std::byte> take_weights(Program& program, const Plan& plan, int buffer);

std::array<uint32_t, 3> workgroups(const Plan& plan, const Program& program, const Launch& launch);
double executed_flops(const Plan& plan, const Program& program, const Launch& launch);

}  // namespace mf::gpu
