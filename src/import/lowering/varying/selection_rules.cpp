// Operators that choose elements by their values. Their results are where most varying lengths begin.
#include <algorithm>
#include <cmath>

#include "import/lowering/varying/rules.h"
#include "ir/strided.h"

namespace mf::lowering {
namespace {

FlagBlocks limited_flags(VaryingNode& v, const Padded& mask) {
  FlagBlocks flags = v.padding.in_blocks(mask);
  flags.total = v.limited(flags.total);
  return flags;
}

ValueId coordinates_of(VaryingNode& v, const FlagBlocks& flags, Shape shape) {
  return v.padding.coordinates(flags.operands, {std::move(shape), v.padding.bound(flags.total)});
}

Padded non_zero_rule(VaryingNode& v) {
  const Padded x = v.input(0);
  // Before opset 11 there was no Range, so exporters list a vector of ones. That keeps its length.
  if (x.extents.size() == 1 && v.g.is_known(x.value) && std::ranges::count(v.g.floats(x.value), 0.0F) == 0) {
    const ValueId all = v.padding.positions(v.g.count(x.value));
    const ValueId listed = v.padding.masked({all, x.extents}, v.counts.value(0));
    return {v.g.reshape(listed, {1, v.g.count(all)}), {1, x.extents[0]}, true};
  }
  const FlagBlocks flags = limited_flags(v, x);
  // As in ONNX Runtime, a scalar counts as a vector.
  const Shape shape = x.extents.empty() ? Shape{1} : v.g.shape(x.value);
  const ValueId places = coordinates_of(v, flags, shape);
  if (x.extents.size() == 1) v.padding.note_indices(places, x.extents[0]);
  return {places, {std::ssize(shape), flags.total}, true};
}

Padded compress_rule(VaryingNode& v) {
  Padded x = v.input(0);
  if (!v.node.has("axis")) {
    const Extents flat{v.counts.product(x.extents)};
    x = {v.padding.reshaped(x, flat), flat};
  }
  const int axis = v.node.axis(v.g.rank(x.value), 0);
  const ValueId condition = v.node.input(1, 1);
  const Count length = v.counts.min(v.input(1).extents[0], x.extents[axis]);
  const FlagBlocks flags = limited_flags(v, {condition, {length}});
  const ValueId places = coordinates_of(v, flags, v.g.shape(condition));
  x.extents[axis] = flags.total;
  return {v.g.emit(op::Gather{axis}, {x.value, v.g.reshape(places, {v.g.count(places)})}), x.extents};
}

ValueId top_positions(Emitter& g, ValueId keys, int axis, const op::TopK& top) {
  const AxisOrder order = with_innermost(row_major_order(g.rank(keys)), axis);
  std::vector<int> back = axis_range(0, g.rank(keys) - 1);
  back.insert(back.begin() + axis, g.rank(keys) - 1);
  const ValueId moved = g.transpose(keys, order);
  const Shape rows = part_of(g.shape(moved), 0, order.size() - 1);
  const ValueId found = g.emit(top, {g.reshape(moved, {element_count(rows), g.extent(keys, axis)})});
  return g.transpose(g.reshape(found, joined({rows, {top.k}})), back);
}

Padded top_k_rule(VaryingNode& v) {
  Emitter& g = v.g;
  const ValueId x = v.node.input(0, 1, kMaxRank);
  Extents extents = v.input(0).extents;
  const int axis = v.node.axis(g.rank(x), -1);
  const bool largest = v.node.flag("largest", true);
  const Count length = extents[axis];
  const Count k = v.node.has("k") ? v.node.integer("k") : v.count_in(1);
  if (k.is_constant()) {
    require(k.offset >= 0 && (!length.is_constant() || k.offset <= length.offset), "it cannot take ",
            k.offset, " elements of ", g.extent(x, axis));
  }
  const Count taken = v.counts.clamp(k, 0, length);
  v.checks.expect_equal(k, taken, "it cannot take that many elements");
  extents[axis] = v.limited(taken);
  // The padding loses every tie, since it comes last.
  const ValueId last =
      !largest && is_float(g.type(x)) ? g.scalar_like(NAN, x) : v.padding.extreme(g.type(x), !largest);
  const ValueId places = top_positions(g, v.padding.masked(x, axis, length, last), axis,
                                       {v.padding.bound(extents[axis]), largest});
  v.padding.note_indices(places, length);
  v.set_output(1, {g.cast(places, ElementType::kInt64), extents});
  return {g.emit(op::Gather{axis, true}, {x, places}), extents};
}

// The lower corner and then the upper one, in fp32.
ValueId box_corners(Emitter& g, ValueId boxes, bool has_centres) {
  g.keep_coordinates(boxes);
  boxes = g.cast(boxes, kSingle);
  const ValueId first = g.slice(boxes, 2, 0, 2);
  const ValueId second = g.slice(boxes, 2, 2, 2);
  if (!has_centres)
    return g.concat({g.combine(Function::kMin, first, second), g.combine(Function::kMax, first, second)}, 2);
  const ValueId half = g.times(second, 0.5);
  return g.concat({g.sub(first, half), g.add(first, half)}, 2);
}

// As op::Suppress gives them, with zeros past `most`.
ValueId kept_boxes(VaryingNode& v, Count most) {
  Emitter& g = v.g;
  const Emitter::Precise precise(g);
  const auto threshold = [&](size_t index) {
    const bool is_given = v.node.has_input(index) && g.count(v.node.input(index)) > 0;
    return is_given ? g.cast(v.node.single_input(index), kSingle) : kAbsent;
  };
  const ValueId limit = threshold(3) != kAbsent ? threshold(3) : g.scalar(0, kSingle);
  if (g.is_known(limit))
    require(g.floats(limit)[0] >= 0 && g.floats(limit)[0] <= 1,
            "the threshold of overlap must be from 0 to 1");
  ValueId scores = v.node.input(1);
  ValueId least = threshold(4);
  if (least == kAbsent) {
    // Then even a score of minus infinity passes.
    least = v.padding.extreme(kSingle, false);
    scores =
        g.apply(Function::kClip, g.cast(scores, kSingle), std::numeric_limits<float>::lowest(), kInfinity);
  }
  const int64_t boxes = g.extent(scores, 2);
  const Values operands{
      box_corners(g, v.padding.fitted(v.node.input(0), {g.extent(scores, 0), boxes, 4}),
                  v.node.flag("center_point_box")),
      v.padding.masked({scores, v.input(1).extents}, v.padding.extreme(g.type(scores), false)),
      g.concat({g.reshape(limit, {1}), g.reshape(least, {1})}, 0)};
  // One box beyond the caller's bound is enough to tell that it was exceeded.
  const int64_t each = std::min(v.padding.bound(most) - 1, v.given_bound().value_or(boxes)) + 1;
  const ValueId kept = g.emit(op::Suppress{each}, operands);
  return most.is_constant() ? kept : v.padding.masked(kept, 2, most, g.scalar(0, kInt32));
}

Padded suppression_rule(VaryingNode& v) {
  Emitter& g = v.g;
  const Shape given = g.shape(v.node.input(0, 3));
  const Shape scores = g.shape(v.node.input(1, 3));
  const Extents boxes = v.input(0).extents;
  const Extents scored = v.input(1).extents;
  require(boxes[2] == 4, "the boxes are ", to_string(given), ", but each must have 4 elements");
  v.expect_extents(1, {boxes[0], scored[1], boxes[1]});
  const bool has_most = v.node.has_input(2) && g.count(v.node.input(2)) > 0;
  const ValueId kept = kept_boxes(v, v.counts.clamp(has_most ? v.count_in(2) : 0, 0, scores[2]));

  const Shape shape = g.shape(kept);
  const FlagBlocks flags = limited_flags(v, {kept, Extents(shape.begin(), shape.end())});
  const ValueId places = coordinates_of(v, flags, {g.count(kept)});
  const ValueId numbers = g.emit(op::Gather{0}, {g.reshape(kept, {g.count(kept)}), places});
  // The maximum makes it plain that no index is negative, which spares each later Gather three steps.
  const ValueId indices =
      g.combine(Function::kMax, g.plus(g.cast(numbers, ElementType::kInt64), -1), v.counts.value(0));
  const ValueId image_and_class = g.slice(coordinates_of(v, flags, shape), 0, 0, 2);
  const ValueId rows = g.concat({image_and_class, indices}, 0);
  // With one image and one class, the other two columns hold zeros.
  if (scores[0] * scores[1] == 1) v.padding.note_indices(rows, scored[2]);
  return {g.transpose(rows, {1, 0}), {flags.total, 3}};
}

constexpr OperatorRow kSelectionRows[] = {
    {"Compress", nullptr, "xx", "axis"},
    {"NonMaxSuppression", nullptr, "xxxxx", "center_point_box=0|1"},
    {"NonZero", nullptr},
    {"TopK", nullptr, "xv", "axis k largest sorted", "always sorts, with NaN as the largest"},
};

constexpr VaryingRule kSelectionRules[] = {
    {"Compress", compress_rule},
    {"NonMaxSuppression", suppression_rule},
    {"NonZero", non_zero_rule},
    {"TopK", top_k_rule},
};

}  // namespace

Rows selection_operators() { return kSelectionRows; }
VaryingRules selection_rules() { return kSelectionRules; }

}  // namespace mf::lowering
