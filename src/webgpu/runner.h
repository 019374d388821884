#pragma once

#include "webgpu/pipelines.h"

namespace mf::webgpu {

// Runs on the context's own queue, and waits.
std::unique_ptr<Runner> make_runner(std::shared_ptr<Context> context, std::shared_ptr<Pipelines> pipelines,
                                    std::shared_ptr<const Plan> plan);

}  // namespace mf::webgpu
