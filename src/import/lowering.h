// From a model's operators to the graph's own.
#pragma once

#include <string>
#include <vector>

#include "import/model.h"
#include "ir/graph.h"

namespace mf {

struct OperatorUse {
  std::string name;
  size_t node_count = 0;
  bool is_supported = true;
  std::string note;  // What is lacking, or the limits of a supported operator.
};

// Those that a model uses, by name.
std::vector<OperatorUse> list_operators(const Model& model);
// Every operator that Midframe has, by name.
const std::vector<OperatorUse>& supported_operators();

// Names, in one failure, everything that Midframe lacks for this model.
void refuse_unsupported(const Model& model);

// Appends a checked model to `graph`, reading `inputs`, and returns its outputs. A fixed input must be a
// constant. The inputs' extents are checked, and so are their types, where any float type stands for another.
// The names of the new values get `prefix` in front, and not all of those values need reach an output.
// It begins with refuse_unsupported; other failures name the node.
std::vector<ValueId> lower_model(const Model& model, Graph& graph, const std::vector<ValueId>& inputs,
                                 const std::string& prefix = "");

}  // namespace mf
