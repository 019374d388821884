#pragma once

#include "ir/tensor.h"

namespace mf {

// An op::Resample's fill as one element of a type. As in the reference evaluator, an integer saturates.
Tensor fill_element(double fill, ElementType type);

}  // namespace mf
