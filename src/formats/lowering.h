// From a model's operators to the graph's own.
#pragma once

#include <string>
#include <vector>

#include "formats/model.h"
#include "graph/graph.h"

namespace mf {

// Appends a checked model to `graph`, reading `inputs`, and returns its outputs. A fixed input must be a
// constant. The inputs' types and extents are checked, and so is that extents of one name agree. The names
// of the new values get `prefix` in front, and not all of those values need reach an output.
// Every operator that Midframe lacks is named in one failure; other failures name the node.
std::vector<ValueId> lower_model(const Model& model, Graph& graph, const std::vector<ValueId>& inputs,
                                 const std::string& prefix = "");

}  // namespace mf
