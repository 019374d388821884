#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/packed_weights.h"
#include "base/thread_pool.h"
#include "runtime/device.h"

namespace mf::cpu {

// As RunContext::blocks.
using WorkingPool = MemoryPool<std::vector<Memory>>;

// What a device's executors share.
struct Services {
  std::shared_ptr<ThreadPool> threads;
  // These two are null where each executor has its own.
  std::shared_ptr<WorkingPool> working;
  std::shared_ptr<SharedWeights> weights;
};

// Packed weights, constants, the workers' scratch and the map of repairs.
uint64_t executor_fixed_bytes(const Plan& plan, const Kernels& kernels, int workers);

std::unique_ptr<Executor> make_executor(std::shared_ptr<const Plan> plan, const Kernels& kernels,
                                        const Services& services);

}  // namespace mf::cpu
