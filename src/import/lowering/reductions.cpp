// Reductions and running sums.
#include <algorithm>

#include "import/lowering/resampling.h"
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

using Kind = op::Reduce::Kind;
using Axes = std::vector<int>;

// These keep the reduced axes. With no axes, what they do to each element remains.
template <Kind K>
ValueId plain(Emitter& g, ValueId x, const Axes& axes) {
  if (axes.empty()) return K == Kind::kSquares ? g.mul(x, x) : x;
  return g.reduce(K, x, axes);
}

ValueId mean(Emitter& g, ValueId x, const Axes& axes) {
  if (axes.empty()) return x;
  double count = 1;
  for (const int axis : axes) count *= static_cast<double>(g.extent(x, axis));
  if (is_float(g.type(x))) return g.reduce(Kind::kSum, x, axes, static_cast<float>(1 / count));
  const ValueId sum = g.reduce(Kind::kSum, g.cast(x, ElementType::kInt64), axes);
  return g.cast(g.div(sum, g.scalar_like(count, sum)), g.type(x));
}

ValueId first_norm(Emitter& g, ValueId x, const Axes& axes) {
  return plain<Kind::kSum>(g, g.apply(Function::kAbs, x), axes);
}

// A sum can exceed fp16 where its root or its logarithm does not.
template <Kind K, Function F>
ValueId function_of_sum(Emitter& g, ValueId x, const Axes& axes) {
  const ValueId wide = g.cast(x, ElementType::kFloat32);
  const ValueId sum = plain<K>(g, wide, axes);
  g.keep_precision(sum);
  return g.cast(g.apply(F, sum), g.type(x));
}

ValueId log_sum_exp(Emitter& g, ValueId x, const Axes& axes) {
  // Finite, so that an infinite largest element does not give infinity minus infinity.
  const float largest = g.type(x) == ElementType::kFloat16 ? 65504 : std::numeric_limits<float>::max();
  const ValueId peak = g.apply(Function::kClip, plain<Kind::kMax>(g, x, axes), -largest, largest);
  const ValueId powers = g.apply(Function::kExp, g.sub(x, peak));
  return g.add(function_of_sum<Kind::kSum, Function::kLog>(g, powers, axes), peak);
}

ValueId drop_axes(Emitter& g, const NodeReader& node, ValueId reduced, const Axes& axes) {
  if (node.flag("keepdims", true)) return reduced;
  Shape shape = g.shape(reduced);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) shape.erase(shape.begin() + *axis);
  return g.reshape(reduced, shape);
}

template <ValueId (*Reduce)(Emitter&, ValueId, const Axes&)>
ValueId reduction(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  Axes axes = checked_axes(node.ints("axes", 1), g.rank(x));
  std::ranges::sort(axes);
  if (axes.empty() && !node.flag("noop_with_empty_axes")) axes = axis_range(0, g.rank(x));
  return drop_axes(g, node, Reduce(g, x, axes), axes);
}

ValueId reversed(Emitter& g, ValueId x, int axis) {
  return g.slice(x, axis, g.extent(x, axis) - 1, g.extent(x, axis), -1);
}

ValueId place_of_largest(Emitter& g, const NodeReader& node, ValueId x) {
  const int axis = node.axis(g.rank(x), 0);
  require(g.extent(x, axis) > 0, "the axis is empty");
  if (!node.flag("select_last_index")) return drop_axes(g, node, g.reduce(Kind::kArgMax, x, {axis}), {axis});
  const ValueId from_end = g.reduce(Kind::kArgMax, reversed(g, x, axis), {axis});
  return drop_axes(g, node, g.sub(g.int_list({g.extent(x, axis) - 1}), from_end), {axis});
}

ValueId arg_max(Emitter& g, NodeReader& node) { return place_of_largest(g, node, node.input(0)); }

ValueId arg_min(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  // -1 - x reverses the order of integers, signed or not, without overflow.
  return place_of_largest(g, node,
                          is_float(g.type(x)) ? g.apply(Function::kNeg, x) : g.sub(g.scalar_like(-1, x), x));
}

ValueId hard_max(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  if (g.count(x) == 0) return x;
  // As for Softmax, older opsets take all the axes from `axis` on as one row.
  const Shape shape = g.shape(x);
  const int axis = node.axis(g.rank(x), node.opset() < 13 ? 1 : -1);
  const size_t end = node.opset() < 13 ? shape.size() : axis + 1;
  const int64_t length = extent_product(shape, axis, end);
  const ValueId rows = g.reshape(x, {extent_product(shape, 0, axis), length, extent_product(shape, end)});
  const ValueId places = g.reshape(g.iota(length, ElementType::kInt64), {length, 1});
  return g.reshape(g.cast(g.equal(g.reduce(Kind::kArgMax, rows, {1}), places), g.type(x)), shape);
}

// After the round with a given shift, each element holds the sum or the product of twice that many.
template <Function F>
ValueId running(Emitter& g, NodeReader& node) {
  ValueId x = node.input(0);
  const ElementType type = g.type(x);
  const int axis = checked_axis(g.ints(node.single_input(1))[0], g.rank(x));
  if (g.count(x) == 0) return x;
  const bool runs_back = node.flag("reverse");
  auto shifted = [&](int64_t shift) {
    return pad_axis(g, x, axis, runs_back ? -shift : shift, runs_back ? shift : -shift,
                    F == Function::kMul ? 1 : 0);
  };
  const Emitter::Precise precise(g);
  if (is_float(type)) x = g.cast(x, ElementType::kFloat32);
  if (node.flag("exclusive")) x = shifted(1);
  for (int64_t shift = 1; shift < g.extent(x, axis); shift *= 2) x = g.combine(F, x, shifted(shift));
  return g.cast(x, type);
}

constexpr const char* kReduction = "axes keepdims noop_with_empty_axes";

constexpr OperatorRow kReductionRows[] = {
    {"ArgMax", arg_max, "x", "axis keepdims select_last_index"},
    {"ArgMin", arg_min, "x", "axis keepdims select_last_index"},
    {"CumProd", running<Function::kMul>, "xc", "exclusive reverse"},
    {"CumSum", running<Function::kAdd>, "xc", "exclusive reverse"},
    {"Hardmax", hard_max, "x", "axis"},
    {"ReduceL1", reduction<first_norm>, "xc", kReduction},
    {"ReduceL2", reduction<function_of_sum<Kind::kSquares, Function::kSqrt>>, "xc", kReduction},
    {"ReduceLogSum", reduction<function_of_sum<Kind::kSum, Function::kLog>>, "xc", kReduction},
    {"ReduceLogSumExp", reduction<log_sum_exp>, "xc", kReduction},
    {"ReduceMax", reduction<plain<Kind::kMax>>, "xc", kReduction},
    {"ReduceMean", reduction<mean>, "xc", kReduction},
    {"ReduceMin", reduction<plain<Kind::kMin>>, "xc", kReduction},
    {"ReduceProd", reduction<plain<Kind::kProduct>>, "xc", kReduction},
    {"ReduceSum", reduction<plain<Kind::kSum>>, "xc", kReduction},
    {"ReduceSumSquare", reduction<plain<Kind::kSquares>>, "xc", kReduction},
};

}  // namespace

Rows reduction_operators() { return kReductionRows; }

}  // namespace mf::lowering
