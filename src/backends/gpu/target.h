#pragma once

#include "backends/gpu/device_caps.h"
#include "compiler/target.h"

namespace mf::gpu {

Target make_target(const DeviceCaps& caps, ElementType precision);

}  // namespace mf::gpu
