// From a model's operators to the graph's own.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.h"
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

// An axis whose true extent depends on the data. The tensor's own extent there is the upper bound, and its
// padding holds zeros.
struct Length {
  int axis = 0;
  ValueId count = -1;  // An int64 scalar. In a run that fails a check, it is the status instead.
};

struct LoweredOutput {
  ValueId value = -1;
  std::vector<Length> lengths;
};

// What is wrong with a run's data, by its negative status.
using Complaints = std::map<int64_t, std::string>;

struct LoweredModel {
  std::vector<LoweredOutput> outputs;
  // An int64 scalar, unless there is nothing to check: 0, or negative in a run whose data exceeds a bound or
  // does not suit an operator.
  ValueId status = -1;
  Complaints complaints;

  // For an effect, whose jobs have no way to report a failed check.
  [[nodiscard]] std::vector<LoweredOutput> unchecked_outputs() const {
    if (!complaints.empty())
      fail(Fault::kUnsupported,
           "only a runner can check in each run for this fault: ", complaints.begin()->second);
    return outputs;
  }
};

// Upper bounds for varying axes, by the name of the model's value that has one.
using Bounds = std::map<std::string, int64_t>;

// Appends a checked model to `graph`, reading `inputs`, and returns its outputs. A fixed input must be a
// constant. The inputs' extents are checked, and so are their types, where any float type stands for another.
// The names of the new values get `prefix` in front, and not all of those values need reach an output.
// It begins with refuse_unsupported; other failures name the node.
LoweredModel lower_model(const Model& model, Graph& graph, const std::vector<ValueId>& inputs,
                         const std::string& prefix = "", const Bounds& bounds = {});

}  // namespace mf
