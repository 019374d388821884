// The usual depthwise convolutions, which read their source in place and skip its padding.
#pragma once

#include "backends/cpu/tensor/tensor_kernel.h"

namespace mf::cpu {

// Null for a convolution of any other form.
KernelPointer make_depthwise_kernel(const work::Conv& conv, const KernelSetup& setup);

}  // namespace mf::cpu
