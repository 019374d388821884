#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/shared_weights.h"
#include "base/thread_pool.h"
#include "runtime/device.h"

namespace mf::cpu {

// The workers' scratch, then the plan's buffers.
using WorkingPool = MemoryPool<std::vector<Memory>>;

// What a device's runners share.
struct Services {
  std::shared_ptr<ThreadPool> threads;
  // These two are null where each runner has its own.
  std::shared_ptr<WorkingPool> working;
  std::shared_ptr<SharedWeights> weights;
};

// Packed weights, constants, the workers' scratch and the map of repairs.
uint64_t runner_fixed_bytes(const Plan& plan, const Kernels& kernels, int workers);

std::unique_ptr<Runner> make_runner(std::shared_ptr<const Plan> plan, const Kernels& kernels,
                                    const Services& services);

}  // namespace mf::cpu
