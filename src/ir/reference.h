// Operators on tensors, plainly, in double precision and exact integers. Planning folds constants and
// recognises activations with this, and tests check every kernel against it. No job runs on it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace mf::reference {

// An image's shape is [height, width, channels].
struct Array {
  Shape shape;
  std::vector<double> elements;   // For the float types...
  std::vector<int64_t> integers;  // ...and for the others.
  ElementType type = ElementType::kFloat32;
};

Array to_array(const Tensor& tensor);
Tensor to_tensor(const Array& array);

// `result` has its shape and type already.
void evaluate_node(const op::Operator& op, std::span<const Array* const> inputs, Array& result);

// One operator on tensors. Fails as Graph::add_node would.
Tensor evaluate_operator(const op::Operator& op, std::span<const Tensor* const> operands);

// Unused operands are ignored.
double apply(const op::Elementwise& elementwise, double x, double y = 0, double z = 0);

}  // namespace mf::reference
