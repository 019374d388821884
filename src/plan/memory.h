// The memory planner: values that are never alive together share bytes.
#pragma once

#include "plan/plan.h"

namespace mf {

// Fills in each value's place and Plan::buffer_bytes, from the plan's steps and stages.
void place_values(Plan& plan);

}  // namespace mf
