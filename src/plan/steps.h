#pragma once

#include "plan/plan.h"

namespace mf {

// A plan with values and unfused steps only. Fails, naming the node, on one that no kernel covers.
Plan steps_from_graph(const Graph& graph, const Target& target);

// For each value, the steps that read it, in order.
std::vector<std::vector<int>> find_readers(const Plan& plan);

}  // namespace mf
