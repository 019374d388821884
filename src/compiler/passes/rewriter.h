// Builds a graph anew, node by node. A rule looks back from the node in hand, through the new graph, and may
// add other nodes in its place. What is then left unread stays behind, and gets no step.
#pragma once

#include <optional>
#include <vector>

#include "compiler/target.h"
#include "ir/graph.h"

namespace mf {

class Rewriter {
 public:
  Rewriter(const Graph& source, const Target& target) : source_(source), target_(target) {}
  Graph run() &&;

  [[nodiscard]] const Target& target() const { return target_; }
  // References last until the next node or constant is added.
  [[nodiscard]] const Value& value(ValueId id) const { return graph_.value(id); }
  [[nodiscard]] const Value& result() const { return source_.value(current_); }
  [[nodiscard]] const Node* producer(ValueId id) const;
  [[nodiscard]] bool has_one_reader(ValueId id) const { return reader_counts_[id] <= 1; }

  // The node that made a value, if it is of this kind or applies this function; else null.
  template <class Operator>
  [[nodiscard]] const Node* made_by(ValueId id) const {
    const Node* node = producer(id);
    return node != nullptr && std::holds_alternative<Operator>(node->op) ? node : nullptr;
  }
  [[nodiscard]] const Node* made_by(ValueId id, Function function) const;
  // The one element of a constant.
  [[nodiscard]] std::optional<float> scalar(ValueId id) const;

  // Both are named after the node in hand. Nodes go through the rules too.
  ValueId add(op::Operator op, std::vector<ValueId> inputs);
  ValueId add_constant(Tensor tensor, const std::string& name = "");

 private:
  std::optional<ValueId> find_twin(const Node& node) const;
  ValueId note(ValueId id);

  const Graph& source_;
  const Target& target_;
  Graph graph_;
  ValueId current_ = -1;
  std::vector<int> producers_;
  std::vector<int> reader_counts_;         // As the source has them, for what each value stands for.
  std::vector<std::vector<int>> readers_;  // The nodes that have it as their first input.
};

// Null for another kind of node.
inline const op::Elementwise* elementwise_of(const Node* node) {
  return node != nullptr ? std::get_if<op::Elementwise>(&node->op) : nullptr;
}

inline bool applies(const Node* node, Function function) {
  return elementwise_of(node) != nullptr && elementwise_of(node)->function == function;
}

}  // namespace mf
