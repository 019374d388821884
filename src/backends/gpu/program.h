// The kernel that one GPU runs for each of a plan's steps. Choosing them needs no graphics API.
#pragma once

#include <vector>

#include "backends/gpu/device_caps.h"
#include "backends/gpu/kernel.h"
#include "compiler/schedule.h"

namespace mf::gpu {

struct Program {
  std::vector<StepKernel> steps;
  uint64_t weight_bytes = 0;  // With the constants.
  // A 32-bit count, then one bit for each pixel of Plan::repair_extent. Zero when a run starts.
  uint64_t repair_bytes = 0;

  [[nodiscard]] uint64_t fixed_bytes() const { return weight_bytes + repair_bytes; }
};

// Needs only the plan's steps, so tiling never changes a kernel and with it the result. The plan
// outlives the program.
Program make_program(const Plan& plan, const DeviceCaps& caps);

// Puts things of these sizes one after another, in as few buffers as the target allows.
std::vector<Allocation> allocate_weights(std::span<const uint64_t> sizes, const Target& target);

std::array<uint32_t, 3> workgroups(const Plan& plan, const Program& program, const Launch& launch);
double executed_flops(const Plan& plan, const Program& program, const Launch& launch);

}  // namespace mf::gpu
