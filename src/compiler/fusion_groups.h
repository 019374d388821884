#pragma once

#include "compiler/plan.h"

namespace mf {

// As find_readers gives them.
using Readers = std::vector<std::vector<int>>;

// Divides the steps [first, end) of a segment into fusion groups, so that values over `subtile_bytes` never
// exist whole wherever that costs little recomputation.
std::vector<FusionGroup> form_fusion_groups(const Plan& plan, const Readers& readers, int first, int end,
                                            Extent tile, uint64_t subtile_bytes);

}  // namespace mf
