// The steps that only move blocked tensors. They are too bound by memory to gain from a kernel for each SIMD
// target.
#pragma once

#include "backends/cpu/launch_context.h"

namespace mf::cpu {

void pack_blocked(const PackStep& step, const LaunchContext& launch, const Primitives& primitives);
void unpack_blocked(const UnpackStep& step, const LaunchContext& launch, const Primitives& primitives);
void remap(const RemapStep& step, const LaunchContext& launch);

}  // namespace mf::cpu
