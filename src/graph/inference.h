#pragma once

#include <vector>

#include "graph/graph.h"

namespace mf {

// The kind and shape of an operator's result. Fails, naming the operand, when the operands do not fit.
Value infer_result(const op::Operator& op, const std::vector<Value>& operands);

}  // namespace mf
