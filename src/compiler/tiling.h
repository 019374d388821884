// The two parts of plan_tiles.
#pragma once

#include <span>

#include "compiler/plan.h"

namespace mf {

// For each value, the steps that read it, in order.
using Readers = std::vector<std::vector<int>>;

// Divides the steps [first, end) of a segment into fusion groups, so that values over `subtile_bytes` never
// exist whole wherever that costs little recomputation.
std::vector<FusionGroup> form_fusion_groups(const Plan& plan, const Readers& readers, int first, int end,
                                            Extent tile, uint64_t subtile_bytes);

// The memory planner: values that are never alive together share bytes.
// Fills in each value's allocation and Plan::buffer_bytes, from the plan's steps and segments. Buffers no
// larger than the `existing` ones are filled first.
void allocate_values(Plan& plan, std::span<const uint64_t> existing);

}  // namespace mf
