// A plan on a GPU, for blocking runs and for recordings, over any hardware layer.
#pragma once

#include "backends/gpu/executor/services.h"
#include "runtime/device.h"

namespace mf::gpu {

// As Device::create_executor.
std::unique_ptr<Executor> make_executor(std::shared_ptr<const Services> services,
                                        std::shared_ptr<const Plan> plan, const Executor* sibling);

}  // namespace mf::gpu
