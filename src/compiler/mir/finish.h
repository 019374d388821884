#pragma once

#include "compiler/mir/value_map.h"

namespace mf {

// Turns the MIR steps into the plan's steps, in the form that compiler/tensor_step.h promises to kernels.
Plan finish_mir(const ValueMap& held);

}  // namespace mf
