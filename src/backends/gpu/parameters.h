// The host's side of kernels/launch.slang.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "backends/gpu/kernel.h"
#include "compiler/schedule.h"
#include "runtime/device.h"

namespace mf::gpu {

struct Parameters {
  using Operand = std::array<int32_t, 4>;

  Rect region;
  Operand output{};
  std::array<Operand, 4> inputs{};
  Extent image_size;
  float requested_scale = 0;
  int32_t border_sides = 0;
  std::array<int32_t, 3> channel_counts{};
  int32_t flipped_rows = 0;
};
static_assert(sizeof(Parameters) == sizeof(ParameterWords));

Parameters::Operand image_operand(const Image& image);

// Each bound image's offset counts from the start of the range that is bound for it.
Parameters make_parameters(const Plan& plan, const StepKernel& kernel, const Launch& launch,
                           std::span<const Binding> bindings);

using SlotAddresses = std::array<uint64_t, kSlotCount>;
void add_addresses(Parameters& parameters, const AddressList& wanted, const SlotAddresses& addresses);

}  // namespace mf::gpu
