// The memory planner: values that are never alive together share bytes.
#pragma once

#include <span>

#include "compiler/plan.h"

namespace mf {

// Fills in each value's place and Plan::buffer_bytes, from the plan's steps and stages. Buffers no larger
// than the `existing` ones are filled first.
void place_values(Plan& plan, std::span<const uint64_t> existing);

}  // namespace mf
