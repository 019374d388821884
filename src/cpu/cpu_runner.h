#pragma once

#include <cstdint>
#include <memory>

#include "base/thread_pool.h"
#include "cpu/kernels.h"
#include "runtime/device.h"

namespace mf::cpu {

// Packed weights, constants, the workers' scratch and the map of repairs.
uint64_t runner_fixed_bytes(const Plan& plan, const Kernels& kernels, int workers);

std::unique_ptr<Runner> make_runner(std::shared_ptr<const Plan> plan, const Kernels& kernels,
                                    std::shared_ptr<ThreadPool> pool);

}  // namespace mf::cpu
