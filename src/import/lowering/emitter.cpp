#include "import/lowering/emitter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "import/limits.h"
#include "ir/box_samples.h"

namespace mf::lowering {
namespace {

// A constant this small costs nothing to hold, whatever it was made from.
constexpr int64_t kSmallConstant = int64_t{1} << 14;
// Broadcasting that grows a constant more than this is cheaper to repeat on the device than to store.
constexpr int64_t kMostGrowth = 8;
// Twice the position embeddings of the largest vision models, which are resized constants.
constexpr int64_t kLargestComputedConstant = int64_t{1} << 25;

bool only_broadcasts(const op::Operator& op) { return op::is_view(op) || op::is_elementwise(op); }

}  // namespace

std::vector<int> axis_range(int64_t first, int64_t end) {
  std::vector<int> axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), static_cast<int>(first));
  return axes;
}

Shape part_of(const Shape& shape, size_t first, size_t end) {
  end = std::min(end, shape.size());
  return {shape.begin() + std::min(first, end), shape.begin() + end};
}

int64_t extent_product(const Shape& shape, size_t first, size_t end) {
  return element_count(part_of(shape, first, end));
}

Shape joined(std::initializer_list<Shape> parts) {
  Shape result;
  for (const Shape& part : parts) std::ranges::copy(part, std::back_inserter(result));
  return result;
}

void Emitter::spend(int64_t elements) {
  // Only where size_t has 32 bits, as in a browser.
  if (std::cmp_greater(elements, SIZE_MAX / sizeof(int64_t)))
    fail(Fault::kOutOfMemory, elements, " elements are more than can be addressed");
  if (elements > allowance_) {
    fail(Fault::kUnsupported, "it needs ", elements, " more elements of constants and tables, but only ",
         allowance_, " are left of what a model of this size may ask for");
  }
  allowance_ -= std::max<int64_t>(elements, 0);
}

ValueId Emitter::marked(ValueId id) {
  if (graph_.values().size() > kMaxLoweredValues)
    fail(Fault::kUnsupported, "the model needs more values than the limit of ", kMaxLoweredValues);
  // Each value has a copy of its node's name, and one node can make very many values.
  constexpr int64_t kNameBytesPerElement = 2;
  spend(std::ssize(name_) / kNameBytesPerElement);
  if (precise_scopes_ > 0) graph_.keep_precision(id);
  return id;
}

ValueId Emitter::constant(std::shared_ptr<const Tensor> tensor) {
  return marked(graph_.add_constant(name_, std::move(tensor)));
}

ValueId Emitter::int_list(const Ints& elements, ElementType type) {
  return constant(Tensor::from_integers({std::ssize(elements)}, elements, type));
}

ValueId Emitter::scalar(double value, ElementType type) {
  if (is_float(type)) return constant(Tensor::from_floats({}, {static_cast<float>(value)}, type));
  constexpr double kLargest = 0x1p62;
  require(std::abs(value) <= kLargest, value, " is not a value of the type ", to_string(type));
  return constant(Tensor::from_integers({}, {static_cast<int64_t>(value)}, type));
}

ValueId Emitter::iota(int64_t count, ElementType type) {
  spend(count);
  Ints elements(count);
  std::iota(elements.begin(), elements.end(), 0);
  return cast(int_list(elements), type);
}

ValueId Emitter::sequence(Values members) {
  spend(std::ssize(members));
  return sequences_.emplace(int_list({}), std::move(members)).first->first;
}

const Values& Emitter::members(ValueId sequence) const {
  require(is_sequence(sequence), "'", name(sequence), "' is not a sequence");
  return sequences_.at(sequence);
}

void Emitter::unify_floats(const op::Operator& op, Values& inputs) {
  if (!op::is_one_of<op::Elementwise, op::Concat, op::MatMul, op::Attention>(op)) return;
  if (std::ranges::none_of(inputs, [&](ValueId id) { return type(id) == ElementType::kFloat32; })) return;
  for (ValueId& id : inputs) {
    if (type(id) == ElementType::kFloat16) id = cast(id, ElementType::kFloat32);
  }
}

int64_t Emitter::folding_cost(const op::Operator& op, const Values& inputs, const Shape& result) const {
  double terms = 1;
  if (const auto* resample = std::get_if<op::Resample>(&op)) {
    for (const op::Resample::Axis& axis : resample->axes) terms *= axis.taps;
  } else if (op::is_one_of<op::MatMul, op::Recurrence>(op)) {
    terms = static_cast<double>(shape(inputs[0]).back());
  } else if (std::holds_alternative<op::Conv>(op) || std::holds_alternative<op::QuantizedConv>(op)) {
    terms = static_cast<double>(extent_product(shape(inputs[1]), 1));
  } else if (std::holds_alternative<op::Attention>(op)) {
    terms = static_cast<double>(count(inputs[1]) + count(inputs[2]));
  } else if (std::holds_alternative<op::RoiAlign>(op)) {
    terms = 4;
    for (const int axis : {2, 3}) terms *= BoxSamples::most_inside(static_cast<int>(extent(inputs[0], axis)));
  }
  // A term of a sum costs far less than an element, which must be stored.
  constexpr double kTermsPerElement = 16;
  double cost = static_cast<double>(element_count(result)) * (1 + (terms - 1) / kTermsPerElement);
  // The reference evaluator widens its operands, even those of which it reads little.
  if (!op::is_view(op)) {
    for (const ValueId id : inputs) cost = std::max(cost, static_cast<double>(count(id)));
  }
  return static_cast<int64_t>(std::min(cost, 0x1p62));
}

const Node* Emitter::producer(ValueId id) const {
  const auto node = std::ranges::lower_bound(graph_.nodes(), id, {}, &Node::output);
  return node != graph_.nodes().end() && node->output == id ? &*node : nullptr;
}

void Emitter::keep_coordinates(ValueId id) {
  keep_precision(id);
  const auto moves_or_maps = [&](ValueId value) -> const Node* {
    const Node* node = producer(value);
    if (node == nullptr) return nullptr;
    const bool fits =
        op::is_view(node->op) || op::is_elementwise(node->op) || op::is_one_of<op::Concat>(node->op);
    return fits ? node : nullptr;
  };
  for (std::vector<const Node*> open{moves_or_maps(id)}; !open.empty();) {
    const Node* node = open.back();
    open.pop_back();
    if (node == nullptr) continue;
    for (const ValueId input : node->inputs) {
      if (graph_.value(input).keeps_precision) continue;
      open.push_back(moves_or_maps(input));
      if (open.back() != nullptr) keep_precision(input);
    }
  }
}

ValueId Emitter::fold(const op::Operator& op, const Values& inputs, const Value& result) {
  std::vector<const Tensor*> operands;
  for (const ValueId id : inputs) operands.push_back(&tensor(id));
  spend(folding_cost(op, inputs, result.shape));
  const ValueId id =
      graph_.add_constant(result.name, std::make_shared<const Tensor>(fold_operator(op, operands, result)));
  if (result.keeps_precision) graph_.keep_precision(id);
  return id;
}

ValueId Emitter::folded(ValueId id) {
  if (graph_.value(id).constant) return id;
  if (!is_known(id)) fail(Fault::kUnsupported, "'", name(id), "' must be a constant");
  // Without recursion, since a file decides how long the chain is.
  std::set<ValueId> needed;
  for (Values waiting{id}; !waiting.empty();) {
    const auto found = deferred_.find(waiting.back());
    waiting.pop_back();
    if (found == deferred_.end() || found->second.folded != kAbsent || !needed.insert(found->first).second)
      continue;
    std::ranges::copy(graph_.nodes()[found->second.node].inputs, std::back_inserter(waiting));
  }
  for (const ValueId each : needed) {
    const Node& node = graph_.nodes()[deferred_[each].node];
    deferred_[each].folded = fold(node.op, node.inputs, Value(graph_.value(each)));
  }
  return deferred_[id].folded;
}

// Reading a constant stores nothing, but a loop may read a large one in each of its iterations.
const Tensor& Emitter::read(ValueId id) {
  constexpr int64_t kReadsPerElement = 16;
  const Tensor& known = tensor(id);
  spend(count(id) / kReadsPerElement);
  return known;
}

ValueId Emitter::emit(op::Operator op, Values inputs) {
  unify_floats(op, inputs);
  if (!std::ranges::all_of(inputs, [&](ValueId id) { return is_known(id); }))
    return marked(graph_.add_node(name_, std::move(op), std::move(inputs)));

  std::vector<const Value*> operands;
  int64_t stored = 0;
  int64_t cost = 0;
  for (const ValueId id : inputs) {
    operands.push_back(&graph_.value(id));
    const auto found = deferred_.find(id);
    stored = std::max(stored, found == deferred_.end() ? count(id) : found->second.stored);
    if (found != deferred_.end()) cost = std::max(cost, count(id));
  }
  Value result = infer_result(op, operands);
  result.name = name_;
  const int64_t largest = std::max(element_count(result.shape), cost);
  const bool is_worthwhile = largest <= kSmallConstant || largest / kMostGrowth <= stored ||
                             (!only_broadcasts(op) && largest <= kLargestComputedConstant);
  // Half of the allowance is kept for what must be folded.
  if (is_worthwhile && std::max(cost, folding_cost(op, inputs, result.shape)) <= allowance_ / 2)
    return marked(fold(op, inputs, result));
  const ValueId id = graph_.add_node(name_, std::move(op), std::move(inputs));
  deferred_[id] = {graph_.nodes().size() - 1, stored};
  return marked(id);
}

ValueId Emitter::reshape(ValueId x, Shape shape) {
  return shape == this->shape(x) ? x : emit(op::Reshape{std::move(shape)}, {x});
}

ValueId Emitter::transpose(ValueId x, std::vector<int> order) {
  return order == axis_range(0, rank(x)) ? x : emit(op::Transpose{std::move(order)}, {x});
}

ValueId Emitter::slice(ValueId x, int axis, int64_t start, int64_t count, int64_t step) {
  if (start == 0 && count == extent(x, axis) && step == 1) return x;
  return emit(op::Slice{axis, count == 0 ? 0 : start, count, count <= 1 ? 1 : step}, {x});
}

ValueId Emitter::expand(ValueId x, Shape shape) {
  return shape == this->shape(x) ? x : emit(op::Expand{std::move(shape)}, {x});
}

ValueId Emitter::cast(ValueId x, ElementType type) {
  return type == this->type(x) ? x : emit(op::Cast{type}, {x});
}

ValueId Emitter::concat(const Values& parts, int axis) {
  return parts.size() == 1 ? parts[0] : emit(op::Concat{axis}, parts);
}

ValueId Emitter::rearrange(ValueId x, const Shape& split, const std::vector<int>& order, Shape result) {
  Shape kept;
  std::vector<int> place(split.size(), -1);
  for (size_t axis = 0; axis < split.size(); ++axis) {
    if (split[axis] == 1) continue;
    place[axis] = static_cast<int>(kept.size());
    kept.push_back(split[axis]);
  }
  std::vector<int> kept_order;
  for (const int axis : order) {
    if (place.at(axis) >= 0) kept_order.push_back(place[axis]);
  }
  if (std::ranges::is_sorted(kept_order)) return reshape(x, std::move(result));
  if (kept.size() <= kMaxRank) return reshape(transpose(reshape(x, kept), kept_order), std::move(result));
  // With too many axes, each is brought into place by a transposition of its own.
  int64_t placed = 1;
  for (const int axis : kept_order) {
    const Shape parts{placed, extent_product(kept, 0, axis), kept[axis], extent_product(kept, axis + 1)};
    x = transpose(reshape(x, parts), {0, 2, 1, 3});
    placed *= std::exchange(kept[axis], 1);
  }
  return reshape(x, std::move(result));
}

ValueId Emitter::along(ValueId vector, int axis, int rank) {
  if (count(vector) == 1) return reshape(vector, {});
  require(axis >= 0 && axis < rank, "'", name(vector), "' must have one element");
  Shape shape(rank - axis, 1);
  shape[0] = count(vector);
  return reshape(vector, shape);
}

ValueId Emitter::normalize_from(ValueId x, op::Normalize::Kind kind, int first, float epsilon) {
  const Shape whole = shape(x);
  const ValueId rows = reshape(x, joined({part_of(whole, 0, first), {extent_product(whole, first)}}));
  return reshape(emit(op::Normalize{kind, first, epsilon}, {rows}), whole);
}

}  // namespace mf::lowering
