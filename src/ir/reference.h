// The oracle for every kernel: plain, unfused, in double precision and exact integers. Apart from tests, only
// planning calls it, for constants and activations; it is never a run-time fallback.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/graph.h"
#include "ir/nss.h"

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

// `bound` holds the graph's inputs and then its outputs. An output image comes in with its shape and
// earlier content. Returns the number of repaired positions.
uint64_t evaluate(const Graph& graph, std::vector<Array>& bound, const nss::Frame& frame = {});

// One operator on tensors. Fails as Graph::add_node would.
Tensor evaluate_operator(const op::Operator& op, std::span<const Tensor* const> operands);

// Unused operands are ignored.
double apply(const op::Elementwise& elementwise, double x, double y = 0, double z = 0);

}  // namespace mf::reference
