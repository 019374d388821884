#pragma once

#include "compiler/plan.h"

namespace mf {

// As find_readers gives them.
using Readers = std::vector<std::vector<int>>;

// Divides the steps [first, end) of a stage into chains, so that values over `block_bytes` never exist
// whole wherever that costs little recomputation.
std::vector<Chain> form_chains(const Plan& plan, const Readers& readers, int first, int end, Extent tile,
                               uint64_t block_bytes);

}  // namespace mf
