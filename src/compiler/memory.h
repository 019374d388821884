// The memory planner: values that are never alive together share bytes.
#pragma once

#include <span>

#include "compiler/plan.h"

namespace mf {

// Fills in each value's allocation and Plan::buffer_bytes, from the plan's steps and segments. Buffers no
// larger than the `existing` ones are filled first.
void allocate_values(Plan& plan, std::span<const uint64_t> existing);

}  // namespace mf
