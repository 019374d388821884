#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "backends/cpu/memory.h"
#include "backends/cpu/team.h"
#include "backends/cpu/winograd.h"

namespace mf::cpu {

struct PackedConv {
  ConvLayout layout;
  // In floats, from the start of the packed weights.
  size_t weights_offset;
  size_t bias_offset;
};

// The layouts of all of a plan's convolutions, and the memory that they need.
struct ConvTable {
  ConvTable(const Plan& plan, PanelShape shape);

  std::vector<std::optional<PackedConv>> steps;
  size_t packed_floats = 0;
  size_t scratch_floats = 0;  // For each worker.
};

Memory pack_weights(const Plan& plan, const ConvTable& table, Team& team);

}  // namespace mf::cpu
