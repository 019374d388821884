// Computing one operator on constants.
#pragma once

#include <span>

#include "ir/graph.h"

namespace mf::lowering {

// `result` is what inference gave for these operands.
Tensor fold_operator(const op::Operator& op, std::span<const Tensor* const> operands, const Value& result);

}  // namespace mf::lowering
