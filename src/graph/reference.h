// The oracle for every kernel: plain, unfused, in double precision, and never a run-time fallback.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace mf::reference {

// An image's shape is [height, width, channels].
struct Array {
  Shape shape;
  std::vector<double> elements;
};

// `bound` holds the graph's inputs and then its outputs. An output image comes in with its shape and
// earlier content. Returns the number of repaired positions.
uint64_t evaluate(const Graph& graph, std::vector<Array>& bound);

}  // namespace mf::reference
