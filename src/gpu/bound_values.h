// What both binders need to know of the values that a run brings.
#pragma once

#include <utility>

#include "runtime/device.h"

namespace mf::gpu {

bool touches_bound_value(const Plan& plan, const Step& step);

// The start and the length of the range to bind for an image, whose offset then counts from that start.
std::pair<uint64_t, uint64_t> narrow_to_range(Image& image, const Target& target, const std::string& name);

// Of a step's output image. An alpha that Decode had no source for must stay as the host has it.
int written_channels(const Plan& plan, const Step& step, std::span<const Binding> bindings);

// A submission should last well under a second, so that progress moves, a cancel is heard and no watchdog
// fires; on a discrete GPU a 1080p frame still fits in one.
constexpr double batch_effort(DeviceKind kind) {
  if (kind == DeviceKind::kDiscreteGpu) return 2e12;
  return kind == DeviceKind::kIntegratedGpu ? 1e11 : 2e9;
}

}  // namespace mf::gpu
