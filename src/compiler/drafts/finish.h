#pragma once

#include "compiler/drafts/holdings.h"

namespace mf {

// Turns the drafts into the plan's steps, in the form that compiler/tensor_step.h promises to kernels.
Plan finish_drafts(const Holdings& held);

}  // namespace mf
