#pragma once

#include "plan/drafts/holdings.h"

namespace mf {

// Turns the drafts into the plan's steps, in the form that plan/tensor_step.h promises to kernels.
Plan finish_drafts(const Holdings& held);

}  // namespace mf
