#include "import/lowering/varying/shape_tracer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/reference.h"

namespace mf::lowering {

ValueId ShapeTracer::list(const Extents& counts) {
  const ValueId id = counts_.list(counts);
  traced_[id].assign(counts.begin(), counts.end());
  return id;
}

std::optional<Extents> ShapeTracer::elements(ValueId id) {
  if (g_.count(id) > kMostElements) g_.folded(id);
  Extents counts;
  for (const Element& element : trace(id, 0)) {
    if (!element) return std::nullopt;
    counts.push_back(*element);
  }
  return counts;
}

ValueId ShapeTracer::settled(ValueId id) {
  if (g_.is_known(id) || g_.count(id) > kMostElements) return id;
  Ints constants;
  for (const Element& element : trace(id, 0)) {
    if (!element || !element->is_constant()) return id;
    constants.push_back(element->offset);
  }
  return g_.cast(g_.reshape(g_.int_list(constants), g_.shape(id)), g_.type(id));
}

const ShapeTracer::Elements& ShapeTracer::trace(ValueId id, int depth) {
  if (const auto found = traced_.find(id); found != traced_.end()) return found->second;
  if (g_.is_known(id)) return traced_[id] = trace_constant(id);
  Elements elements;
  // A copy, since tracing adds nodes to the graph.
  if (const Node* node = g_.producer(id); node != nullptr && depth < kDeepestTrace && g_.count(id) > 0)
    elements = trace_node(Node(*node), depth + 1);
  elements.resize(g_.count(id));
  const Interval held = interval_of(g_.type(id));
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    Element& element = elements[i];
    const Interval interval = element ? counts_.interval(*element) : Interval{};
    if (interval.lowest < held.lowest || interval.highest > held.highest) element.reset();
    if (!element && !is_float(g_.type(id)))
      element = counts_.variable(g_.slice(g_.reshape(id, {g_.count(id)}), 0, i, 1), intervals_.of(id));
  }
  return traced_[id] = std::move(elements);
}

ShapeTracer::Elements ShapeTracer::trace_constant(ValueId id) {
  if (!is_float(g_.type(id))) {
    const Ints integers = g_.ints(id);
    return {integers.begin(), integers.end()};
  }
  Elements elements;
  for (const float value : g_.floats(id)) {
    const bool is_whole = std::abs(value) <= interval_of(kSingle).highest && value == std::floor(value);
    elements.push_back(is_whole ? Element(static_cast<int64_t>(value)) : std::nullopt);
  }
  return elements;
}

ShapeTracer::Elements ShapeTracer::trace_node(const Node& node, int depth) {
  if (std::ranges::any_of(node.inputs, [&](ValueId id) { return g_.count(id) > kMostElements; })) return {};
  const auto* resample = std::get_if<op::Resample>(&node.op);
  if (op::is_view(node.op) || op::is_one_of<op::Concat>(node.op) ||
      (resample != nullptr && resample->combine == op::Resample::Combine::kPick && resample->fill == 0))
    return trace_move(node.op, node.inputs, depth);
  if (op::is_elementwise(node.op)) return trace_function(node, depth);
  const auto* reduce = std::get_if<op::Reduce>(&node.op);
  if (reduce == nullptr || g_.count(node.output) != 1 || reduce->scale != 1 ||
      reduce->kind == op::Reduce::Kind::kSquares || reduce->kind == op::Reduce::Kind::kArgMax)
    return {};
  const Function function = op::reduction_of(reduce->kind, g_.type(node.output)).first;
  Element result;
  for (const Element& element : trace(node.inputs[0], depth)) {
    if (!element) return {};
    result = result ? counts_.combine(function, *result, *element) : *element;
  }
  return {result};
}

// The operator itself moves the elements' numbers. Number 0 stands for a fill of zeros.
ShapeTracer::Elements ShapeTracer::trace_move(const op::Operator& move, const Values& inputs, int depth) {
  Elements sources{Count(0)};
  std::vector<Tensor> numbered;
  for (const ValueId id : inputs) {
    Ints numbers(g_.count(id));
    std::iota(numbers.begin(), numbers.end(), std::ssize(sources));
    numbered.push_back(Tensor::from_integers(g_.shape(id), numbers));
    std::ranges::copy(trace(id, depth), std::back_inserter(sources));
  }
  std::vector<const Tensor*> operands;
  operands.reserve(numbered.size());
  for (const Tensor& tensor : numbered) operands.push_back(&tensor);
  Elements moved;
  for (const int64_t number : reference::evaluate_operator(move, operands).to_integers())
    moved.push_back(sources[number]);
  return moved;
}

ShapeTracer::Elements ShapeTracer::trace_function(const Node& node, int depth) {
  std::vector<Elements> columns;
  columns.reserve(node.inputs.size());
  for (const ValueId id : node.inputs)
    columns.push_back(trace_move(op::Expand{g_.shape(node.output)}, {id}, depth));
  const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
  const bool has_floats = is_float(g_.type(node.inputs.back()));
  Elements results(columns[0].size());
  for (size_t i = 0; i < results.size(); ++i) {
    Extents operands;
    for (const Elements& column : columns) {
      if (const Element& element = column[i]) operands.push_back(*element);
    }
    if (operands.size() < columns.size()) continue;
    // A cast keeps a count that its type can hold, which trace() checks.
    results[i] = apply(elementwise != nullptr ? *elementwise : op::Elementwise{Function::kIdentity}, operands,
                       has_floats);
  }
  return results;
}

ShapeTracer::Element ShapeTracer::apply(const op::Elementwise& function, std::span<const Count> operands,
                                        bool has_floats) {
  using enum Function;
  switch (function.function) {
    case kIdentity:
    case kFloor:
    case kCeil:
    case kRound:
    case kTruncate:
    case kToHalf: return operands[0];
    case kClip: {
      constexpr float kFar = 0x1p30F;
      const float lowest = std::clamp(function.a, -kFar, kFar);
      const float highest = std::clamp(function.b, -kFar, kFar);
      if (lowest != std::floor(lowest) || highest != std::floor(highest)) return std::nullopt;
      return counts_.clamp(operands[0], static_cast<int64_t>(lowest), static_cast<int64_t>(highest));
    }
    case kNeg: return counts_.sub(0, operands[0]);
    case kAdd:
    case kSub:
    case kMul:
    case kMin:
    case kMax:
    case kEqual:
    case kLess:
    case kLessOrEqual: return counts_.combine(function.function, operands[0], operands[1]);
    case kDiv: return has_floats ? std::nullopt : Element(counts_.div(operands[0], operands[1]));
    case kWhere: return counts_.where(operands[0], operands[1], operands[2]);
    default: return std::nullopt;
  }
}

}  // namespace mf::lowering
