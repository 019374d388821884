// Where each tensor of a graph is while its steps are lowered, and the copies that put it elsewhere.
#pragma once

#include <vector>

#include "compiler/mir/expression.h"
#include "compiler/mir/mir.h"
#include "compiler/planner.h"
#include "ir/graph.h"

namespace mf {

class ValueMap {
 public:
  ValueMap(const Graph& graph, Mir& mir, const StepOptions& options);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] Mir& mir() const { return mir_; }
  [[nodiscard]] const StepOptions& options() const { return options_; }
  [[nodiscard]] bool is_needed(ValueId id) const { return !readers_[id].empty(); }
  // Null stands for the graph's caller.
  [[nodiscard]] const std::vector<const Node*>& readers(ValueId id) const { return readers_[id]; }

  // The type in which steps write the value.
  [[nodiscard]] ElementType storage_type(ValueId id) const;
  // The weights as a layer should hold them, whose source is stored in this type.
  [[nodiscard]] std::shared_ptr<const Tensor> stored_weights(std::shared_ptr<const Tensor> weights,
                                                             ElementType source) const;

  // `writer` is the MIR step that wrote all that a view sees, as long as no other value sees any of it.
  void hold(ValueId id, Expression expression, int writer = -1);
  // Adds a MIR step whose output is new, and returns its index.
  int add(MirStep mir_step);
  // The same, and holds `view` of its output.
  void hold(ValueId id, MirStep mir_step, const Strided& view) {
    // Were add() to throw inside the braces below, GCC 15 would destroy the expression twice.
    const int writer = add(std::move(mir_step));
    entries_[id] = {{{view}}, writer};
  }
  // The index of the step that wrote the value, if only one node reads it and may thus fuse into it; else -1.
  [[nodiscard]] int sole_writer(ValueId id) const;
  // The MIR step that wrote the whole value under a view, or null.
  [[nodiscard]] MirStep* writer_of(const Strided& view) const;

  Strided new_tensor(ValueId id, const AxisOrder& order);

  const Expression& expression(ValueId id);
  // These put the value in memory, if it is not there as they need it.
  Strided view(ValueId id);
  Strided view_in_order(ValueId id, const AxisOrder& order);
  // As matrix kernels read it: in its storage type, with the stride 1 along an axis unless that is -1.
  Strided view_for_contraction(ValueId id, int unit_axis);

  void write(const std::string& name, Expression expression, const Strided& destination);

 private:
  struct Entry {
    Expression expression;
    int writer = -1;
  };

  [[nodiscard]] bool is_in_memory(ValueId id, const Expression& expression) const;
  [[nodiscard]] bool may_stay_unevaluated(ValueId id, const Expression& expression) const;

  const Graph& graph_;
  Mir& mir_;
  StepOptions options_;
  std::vector<std::vector<const Node*>> readers_;
  std::vector<bool> is_wide_;
  std::vector<Entry> entries_;
  std::vector<int> writers_;  // For each of the plan's values.
};

// Turns the MIR steps into the plan's steps, in the form that compiler/tensor_step.h promises to kernels.
Plan finish_mir(const ValueMap& held);

// Which values of a graph are stored in fp32, whatever the precision of the rest.
// One flag for each value. `readers` lists each value's, with null for the graph's caller.
std::vector<bool> find_wide_values(const Graph& graph, const std::vector<std::vector<const Node*>>& readers);

}  // namespace mf
