// The kernels of the upscaler's two stages, whose parameters change with each frame.
#pragma once

#include "backends/gpu/parameters.h"

namespace mf::gpu {

StepKernel nss_kernel(const op::NssPrepare& stage);
StepKernel nss_kernel(const op::NssResolve& stage);

Parameters nss_parameters(const Plan& plan, const Step& step, std::span<const Binding> bindings);

}  // namespace mf::gpu
