// What a target wants done to the steps on blocked tensors, once their kinds and order are settled.
#pragma once

#include "compiler/plan.h"

namespace mf {

// Sets ConvStep::poolings, has_winograd_rows and leader, and PlanValue::narrow_channels.
void shape_convolutions(Plan& plan);

}  // namespace mf
