#include "compiler/mir/value_map.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/half.h"

namespace mf {

ValueMap::ValueMap(const Graph& graph, Mir& mir, const StepOptions& options)
    : graph_(graph),
      mir_(mir),
      options_(options),
      readers_(graph.values().size()),
      entries_(graph.values().size()) {
  for (const ValueId id : graph_.outputs()) readers_[id].push_back(nullptr);
  for (const Node& node : std::views::reverse(graph_.nodes())) {
    if (!is_needed(node.output)) continue;
    for (const ValueId id : node.inputs) readers_[id].push_back(&node);
  }
  is_wide_ = find_wide_values(graph_, readers_);
}

ElementType ValueMap::storage_type(ValueId id) const {
  const ElementType type = graph_.value(id).type;
  if (!is_float(type)) return type;
  if (is_wide_[id] || options_.precision == Precision::kFp32) return ElementType::kFloat32;
  return options_.precision == Precision::kFp16 ? ElementType::kFloat16 : type;
}

std::shared_ptr<const Tensor> ValueMap::stored_weights(std::shared_ptr<const Tensor> weights,
                                                       ElementType source) const {
  // Where a pass has scaled fp16 weights, only their source still says what the model declared.
  const bool narrows = options_.precision == Precision::kDeclared
                           ? weights->type == ElementType::kFloat16 || source == ElementType::kFloat16
                           : options_.precision != Precision::kFp32;
  const ElementType type = narrows ? ElementType::kFloat16 : ElementType::kFloat32;
  if (type == weights->type) return weights;
  const std::vector<float> elements = weights->to_floats();
  if (narrows && std::ranges::any_of(elements, [](float x) { return std::abs(x) > kHalfMax; }))
    return weights;
  return std::make_shared<const Tensor>(Tensor::from_floats(weights->shape, elements, type));
}

bool ValueMap::is_in_memory(ValueId id, const Expression& expression) const {
  const ElementType wanted = graph_.value(id).type;
  const ElementType held = mir_.type_of(expression.leaves[0]);
  return expression.is_view() && (held == wanted || (is_float(held) && is_float(wanted)));
}

// With several readers, each evaluates it again. That pays while it reads about as little as its result.
bool ValueMap::may_stay_unevaluated(ValueId id, const Expression& expression) const {
  const Value& value = graph_.value(id);
  if (!options_.fuses || is_wide_integer(value.type)) return false;
  const auto is_large = [&](const Strided& leaf) {
    return leaf.distinct_elements() == element_count(value.shape);
  };
  return readers_[id].size() == 1 || (std::ranges::count_if(expression.leaves, is_large) <= 1 &&
                                      std::ranges::all_of(readers_[id], [&](const Node* reader) {
                                        return reader != nullptr && op::is_elementwise(reader->op) &&
                                               graph_.value(reader->output).shape == value.shape;
                                      }));
}

void ValueMap::hold(ValueId id, Expression expression, int writer) {
  entries_[id] = {std::move(expression), writer};
  if (!may_stay_unevaluated(id, entries_[id].expression)) view(id);
}

int ValueMap::add(MirStep mir_step) {
  const auto index = static_cast<int>(mir_.steps.size());
  writers_.resize(mir_.plan.values.size(), -1);
  writers_[mir_step.output.value] = index;
  mir_.steps.push_back(std::move(mir_step));
  return index;
}

int ValueMap::sole_writer(ValueId id) const {
  return options_.fuses && readers_[id].size() == 1 ? entries_[id].writer : -1;
}

MirStep* ValueMap::writer_of(const Strided& view) const {
  const bool is_known = options_.fuses && view.value < std::ssize(writers_) && writers_[view.value] >= 0;
  return is_known ? &mir_.steps[writers_[view.value]] : nullptr;
}

Strided ValueMap::new_tensor(ValueId id, const AxisOrder& order) {
  return mir_.add_tensor(graph_.value(id).name, storage_type(id), graph_.value(id).shape, order);
}

const Expression& ValueMap::expression(ValueId id) {
  Expression& held = entries_[id].expression;
  if (held.leaves.empty()) held = {{mir_.add_constant(graph_.value(id).name, graph_.value(id).constant)}};
  return held;
}

Strided ValueMap::view(ValueId id) {
  const Expression& held = expression(id);
  return is_in_memory(id, held) ? held.leaves[0] : view_in_order(id, held.order());
}

Strided ValueMap::view_in_order(ValueId id, const AxisOrder& order) {
  const Expression held = expression(id);
  const std::string& name = graph_.value(id).name;
  const std::shared_ptr<const Tensor> constant = mir_.plan.values[held.leaves[0].value].constant;
  Strided result;
  if (constant && is_in_memory(id, held) && element_count(held.shape()) <= element_count(constant->shape)) {
    const Strided source = viewed(held.leaves[0], op::Transpose{order});
    auto moved =
        std::make_shared<const Tensor>(constant->gathered(source.shape, source.strides, source.offset));
    result = laid_out(mir_.add_constant(name, std::move(moved)).value, held.shape(), order);
  } else {
    result = new_tensor(id, order);
    write(name, held, result);
  }
  entries_[id] = {{{result}}};
  return result;
}

Strided ValueMap::view_for_contraction(ValueId id, int unit_axis) {
  const Expression& held = expression(id);
  const Strided& leaf = held.leaves[0];
  const bool is_too_wide = size_of(mir_.type_of(leaf)) > size_of(storage_type(id));
  if (is_in_memory(id, held) && !is_too_wide && (unit_axis < 0 || leaf.has_unit_stride(unit_axis)))
    return leaf;
  return view_in_order(id, unit_axis < 0 ? held.order() : with_innermost(held.order(), unit_axis));
}

void ValueMap::write(const std::string& name, Expression expression, const Strided& destination) {
  TensorStep step{expression.program};
  const ElementType source = mir_.type_of(expression.leaves[0]);
  if (expression.is_view() && is_wide_integer(source) && !is_float(mir_.type_of(destination)))
    step.work = work::IntegerMap{};
  mir_.steps.push_back({name, std::move(step), std::move(expression.leaves), destination});
}

}  // namespace mf
