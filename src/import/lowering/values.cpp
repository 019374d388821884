// Operators that make a value from shapes and attributes, or pass one on.
#include <algorithm>
#include <cmath>

#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

// A built model has no tensor attributes, and gives a list of floats or of integers instead.
ValueId attribute_value(Emitter& g, const NodeReader& node, const char* key) {
  const Attribute& value = node.attribute(key);
  if (const auto* tensor = std::get_if<std::shared_ptr<const Tensor>>(&value)) return g.constant(*tensor);
  if (const auto* integers = std::get_if<Ints>(&value)) return g.int_list(*integers);
  const Floats reals = node.floats(key);
  return g.constant(Tensor::from_floats({std::ssize(reals)}, reals));
}

ValueId constant(Emitter& g, NodeReader& node) {
  for (const char* key : {"value_int", "value_float"}) {
    if (node.has(key)) return g.reshape(attribute_value(g, node, key), {});
  }
  for (const char* key : {"value_ints", "value_floats"}) {
    if (node.has(key)) return attribute_value(g, node, key);
  }
  return attribute_value(g, node, "value");
}

ValueId constant_of_shape(Emitter& g, NodeReader& node) {
  const ValueId value =
      node.has("value") ? attribute_value(g, node, "value") : g.scalar(0, ElementType::kFloat32);
  require(g.count(value) == 1, "'value' must have one element");
  return g.expand(g.reshape(value, {}), g.ints(node.input(0)));
}

ValueId shape(Emitter& g, NodeReader& node) {
  const int64_t rank = g.rank(node.input(0));
  auto bound = [&](const char* key, int64_t fallback) {
    const int64_t axis = node.integer(key, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return g.int_list(part_of(g.shape(node.input(0)), bound("start", 0), bound("end", rank)));
}

ValueId size(Emitter& g, NodeReader& node) { return g.reshape(g.int_list({g.count(node.input(0))}), {}); }

ValueId range(Emitter& g, NodeReader& node) {
  const Values bounds{node.single_input(0), node.single_input(1), node.single_input(2)};
  const ElementType type = g.type(bounds[0]);
  auto read = [&](ValueId id) {
    return is_float(type) ? double{g.floats(id)[0]} : static_cast<double>(g.ints(id)[0]);
  };
  const double start = read(bounds[0]);
  const double step = read(bounds[2]);
  const double steps = std::ceil((read(bounds[1]) - start) / step);
  require(std::isfinite(steps), "the range has no end");
  const auto count = static_cast<int64_t>(std::clamp(steps, 0.0, 0x1p62));
  if (!is_float(type)) return g.add(g.mul(g.iota(count, type), bounds[2]), bounds[0]);
  g.spend(count);
  Floats elements(count);
  for (int64_t i = 0; i < count; ++i) elements[i] = static_cast<float>(start + static_cast<double>(i) * step);
  return g.constant(Tensor::from_floats({count}, elements, type));
}

ValueId identity(Emitter& /*g*/, NodeReader& node) { return node.input(0); }

ValueId dropout(Emitter& g, NodeReader& node) {
  const bool trains = node.has_input(2) && g.floats(node.single_input(2))[0] != 0;
  if (trains && (!node.has_input(1) || g.floats(node.single_input(1))[0] != 0))
    fail(Fault::kUnsupported, "random dropout, as in training, is not supported");
  const ValueId x = node.input(0);
  if (node.wants_output(1))
    node.set_output(1, g.expand(g.scalar(1, node.opset() < 10 ? g.type(x) : ElementType::kBool), g.shape(x)));
  return x;
}

// The reader has put both branches' nodes in the model, and made their outputs this node's further inputs.
ValueId choose_branch(Emitter& g, NodeReader& node) {
  const size_t count = node.output_count();
  require(node.input_count() == 1 + 2 * count, "each branch must give ", count, " outputs");
  const size_t first = g.floats(node.single_input(0))[0] != 0 ? 1 : 1 + count;
  for (size_t i = 1; i < count; ++i) node.set_output(i, node.input(first + i));
  return node.input(first);
}

constexpr OperatorRow kValueRows[] = {
    {"Constant", constant, "", "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", constant_of_shape, "v", "value"},
    {"Dropout", dropout, "xcc", "ratio seed is_test=1", "does nothing; refused where it would drop elements"},
    {"Identity", identity},
    {"If", choose_branch, "vx*", "", "both branches run where the condition depends on the data"},
    {"Range", range, "vvv"},
    {"Shape", shape, "s", "start end"},
    {"Size", size, "s"},
};

}  // namespace

Rows value_operators() { return kValueRows; }

}  // namespace mf::lowering
