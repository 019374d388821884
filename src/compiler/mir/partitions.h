// Finds the parts of a graph that run on blocked tensors: 3x3 convolutions, and the ReLU, pooling, upsampling
// and stacking among them. Those have the fastest kernels, and can run a sub-tile or a tile at a time.
#pragma once

#include <vector>

#include "compiler/mir/value_map.h"

namespace mf {

// Whether a 3x3 convolution with padding 1 gains more on blocked tensors than packing and unpacking them
// costs.
bool suits_blocked(const Target& target, const Shape& input, const Shape& weights);

bool is_plain_3x3(op::Conv conv, const Shape& weights);

// For each node, the last node of its partition, which alone makes a value that is read outside it; or -1.
// Nodes that nothing needs are in none.
std::vector<int> find_partitions(const ValueMap& held);

}  // namespace mf
