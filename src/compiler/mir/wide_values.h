// Which values of a graph are stored in fp32, whatever the precision of the rest.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace mf {

// One flag for each value. `readers` lists each value's, with null for the graph's caller.
std::vector<bool> find_wide_values(const Graph& graph, const std::vector<std::vector<const Node*>>& readers);

}  // namespace mf
