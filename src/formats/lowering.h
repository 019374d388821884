// From a model's ONNX operators to the graph's own.
#pragma once

#include <string>
#include <vector>

#include "formats/model.h"
#include "graph/graph.h"

namespace mf {

// Appends the model to `graph`, reading `inputs`, and returns its outputs. The names of its values get
// `prefix` in front. Failures name the node.
std::vector<ValueId> lower_model(const Model& model, Graph& graph, const std::vector<ValueId>& inputs,
                                 const std::string& prefix = "");

}  // namespace mf
