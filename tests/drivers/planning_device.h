// A GPU that plans jobs and chooses their kernels, but packs no weights and holds no working memory.
#pragma once

#include "backends/gpu/hal.h"

namespace mf::drivers {

using KernelVisitor = std::function<void(const std::string& step, const gpu::Kernel& kernel)>;

// Calls `visit` for each kernel that a plan would run, on buffers or on a host's textures.
std::shared_ptr<Device> make_planning_device(std::shared_ptr<gpu::Hal> hal, const gpu::DeviceCaps& caps,
                                             KernelVisitor visit);

}  // namespace mf::drivers
