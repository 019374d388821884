// A tensor that is not in memory: a short program over views of ones that are. Views and further functions
// apply to it for nothing, which is how chains of elementwise operators become one step.
#pragma once

#include "compiler/tensor_step.h"
#include "ir/strided.h"

namespace mf {

struct Expression {
  std::vector<Strided> leaves;  // All of one shape.
  work::Map program;

  [[nodiscard]] bool is_view() const { return program.instructions.empty(); }
  [[nodiscard]] const Shape& shape() const { return leaves[0].shape; }
  // That of the leaf which costs most to read.
  [[nodiscard]] AxisOrder order() const;

  [[nodiscard]] bool fits_a_step() const;
};

// A null operand is the operation's own parameter a.
Expression applied(const op::Elementwise& operation, std::span<const Expression* const> operands);
Expression applied(const op::Elementwise& operation, const Expression& operand);

// So that the program's fp32 result is what op::Cast gives for a type other than int32 and int64.
Expression converted(Expression floats, ElementType type);

}  // namespace mf
