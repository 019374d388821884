#pragma once

#include <vector>

#include "compiler/planner.h"

namespace mf {

// Lays out the graph's tensors and gives it steps. Those on blocked tensors are still one for each node.
Plan steps_from_graph(const Graph& graph, const Target& target, const StepOptions& options);

// For each value, the steps that read it, in order.
std::vector<std::vector<int>> find_readers(const Plan& plan);

}  // namespace mf
