#include "compiler/steps.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/mir/blocked.h"
#include "compiler/mir/finish.h"
#include "compiler/mir/partitions.h"
#include "compiler/mir/rewrites.h"
#include "compiler/mir/tensor_lowering.h"
#include "ir/reference.h"

namespace mf {
namespace {

class StepLowering {
 public:
  StepLowering(const Graph& graph, const Target& target, const StepOptions& options)
      : graph_(graph), mir_{.plan = {.target = target}}, held_(graph, mir_, options), blocked_(held_) {}

  Plan run() && {
    for (const ValueId id : graph_.inputs()) {
      const Strided view = bind(id);
      if (graph_.value(id).kind == ValueKind::kTensor) held_.hold(id, {{view}});
    }
    mir_.plan.input_count = mir_.plan.binding_count;
    add_nodes();
    for (const ValueId id : graph_.outputs()) {
      const Strided view = bind(id);
      if (mir_.plan.values[view.value].is_bound_tensor() && !is_empty(id))
        held_.write(graph_.value(id).name, held_.expression(id), view);
    }
    drop_dead_steps(mir_);
    if (held_.options().fuses) {
      elide_copies(mir_, Copies::kIntoParts);
      merge_siblings(mir_);
      elide_copies(mir_, Copies::kAll);
    }
    return finish_mir(held_);
  }

 private:
  [[nodiscard]] bool is_empty(ValueId id) const { return element_count(graph_.value(id).shape) == 0; }

  Strided bind(ValueId id) {
    const Value& value = graph_.value(id);
    const Strided view =
        value.kind == ValueKind::kTensor || value.kind == ValueKind::kConstant
            ? mir_.add_tensor(value.name, value.type, value.shape, row_major_order(value.shape.size()))
            : Strided{blocked_.value_of(id)};
    mir_.plan.values[view.value].binding = mir_.plan.binding_count++;
    mir_.plan.values[view.value].state = value.state;
    return view;
  }

  void add_nodes() {
    const std::vector<int> partitions = find_partitions(held_);
    std::map<int, std::vector<const Node*>> members;
    for (int index = 0; index < std::ssize(partitions); ++index) {
      const Node& node = graph_.nodes()[index];
      if (!held_.is_needed(node.output) || is_empty(node.output)) continue;
      if (partitions[index] >= 0) {
        members[partitions[index]].push_back(&node);
        if (partitions[index] == index) blocked_.add_partition(members[index]);
      } else if (!std::holds_alternative<op::Concat>(node.op) &&
                 std::ranges::any_of(node.inputs, [&](ValueId id) { return is_empty(id); })) {
        add_result_of_nothing(node);
      } else {
        std::visit([&](const auto& op) { add(node, op); }, node.op);
      }
    }
  }

  template <class Operator>
  void add(const Node& node, const Operator& op) {
    mir_step(held_, node, op);
  }
  void add(const Node& node, const op::Image& image) {
    has_access(node.op, ImageTraits::Access::kWhole) ? blocked_.add_whole(node, image)
                                                     : blocked_.add_image_step(node, image);
  }

  // A sum of no terms, or padding around no elements, is the same everywhere.
  void add_result_of_nothing(const Node& node) {
    const Value& result = graph_.value(node.output);
    double value = 0;
    if (const auto* resample = std::get_if<op::Resample>(&node.op)) value = resample->fill;
    if (const auto* reduce = std::get_if<op::Reduce>(&node.op))
      value = op::reduction_of(reduce->kind, result.type).second * reduce->scale;
    if (std::holds_alternative<op::Attention>(node.op) && !is_empty(node.inputs[2]))
      fail(Fault::kUnsupported, "'", result.name, "' attends with empty queries");
    const Tensor real = Tensor::from_floats({}, {static_cast<float>(value)});
    auto scalar = std::make_shared<const Tensor>(
        reference::evaluate_operator(op::Cast{result.type}, std::array{&real}));
    held_.hold(node.output,
               {{viewed(mir_.add_constant(result.name, std::move(scalar)), op::Expand{result.shape})}});
  }

  const Graph& graph_;
  Mir mir_;
  ValueMap held_;
  BlockedLowering blocked_;
};

}  // namespace

Plan steps_from_graph(const Graph& graph, const Target& target, const StepOptions& options) {
  return StepLowering(graph, target, options).run();
}

std::vector<std::vector<int>> find_readers(const Plan& plan) {
  std::vector<std::vector<int>> readers(plan.values.size());
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const int input : plan.steps[step].inputs) readers[input].push_back(static_cast<int>(step));
  }
  return readers;
}

}  // namespace mf
