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

}  // namespace mf::gpu
