// A network with concrete shapes. Nodes are checked as they are added, so a Graph is always valid and
// its nodes are in dependency order.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/operators.h"
#include "ir/tensor.h"

namespace mf {

using ValueId = int;

enum class ValueKind {
  kTensor,   // Laid out as the planner likes.
  kBlocked,  // Only in a plan: feature maps in blocks of channels, which may be held in part.
  kDense,    // Row-major fp32: [planes, rows, columns]. Of an output, a run returns the first plane.
  kImage,
  kParameter,  // One float, given with each run.
  kConstant,
};

// State is a pair of input tensors that the runtime owns: what the job before has left, and what this job's
// operators write for the next. They change places after each job.
enum class StateRole { kNone, kPrevious, kNext };

struct Value {
  std::string name;
  ValueKind kind = ValueKind::kTensor;
  Shape shape;
  ElementType type = ElementType::kFloat32;
  std::shared_ptr<const Tensor> constant;
  // Coordinates and the like, which stay fp32 when the rest of a graph is narrowed.
  bool keeps_precision = false;
  StateRole state = StateRole::kNone;

  [[nodiscard]] bool is_tensor() const { return kind == ValueKind::kTensor || kind == ValueKind::kConstant; }
};

// What reports and errors call the layer that owns these weights.
inline std::string layer_name(const Value& weights) {
  return weights.name.substr(0, weights.name.rfind(".weight"));
}

struct Node {
  op::Operator op;
  std::vector<ValueId> inputs;
  ValueId output = -1;
};

class Graph {
 public:
  ValueId add_input(std::string name, ValueKind kind, Shape shape, ElementType type = ElementType::kFloat32,
                    StateRole state = StateRole::kNone);
  // Adds the two inputs, the previous first.
  std::array<ValueId, 2> add_state(const std::string& name, const Shape& shape, ElementType type);
  ValueId add_constant(std::string name, std::shared_ptr<const Tensor> tensor);
  // Returns the node's output, which takes the name. A constant may stand wherever a tensor may, and
  // tensors may be empty.
  ValueId add_node(std::string name, op::Operator op, std::vector<ValueId> inputs);
  // A tensor may be an output more than once, and so may an input or a constant.
  void add_output(ValueId id) { outputs_.push_back(id); }
  void keep_precision(ValueId id) { values_.at(id).keeps_precision = true; }

  [[nodiscard]] const Value& value(ValueId id) const { return values_.at(id); }
  [[nodiscard]] const std::vector<Value>& values() const { return values_; }
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<ValueId>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<ValueId>& outputs() const { return outputs_; }

 private:
  ValueId add_value(Value value);

  std::vector<Value> values_;
  std::vector<Node> nodes_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
};

}  // namespace mf
