#pragma once

#include <span>

#include "ir/graph.h"

namespace mf {

// The kind, shape and type of an operator's result. Fails, naming the operand, when the operands do not fit.
Value infer_result(const op::Operator& op, std::span<const Value* const> operands);

}  // namespace mf
