// Operators that only rearrange elements.
#include <algorithm>

#include "base/arithmetic.h"
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

ValueId reshape(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  Shape shape = node.ints("shape", 1);
  for (int axis = 0; axis < std::ssize(shape) && !node.flag("allowzero"); ++axis) {
    if (shape[axis] == 0) shape[axis] = g.extent(x, checked_axis(axis, g.rank(x)));
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    const std::string wanted = to_string(shape);
    *open = 1;
    const int64_t rest = element_count(shape);
    require(rest > 0 && g.count(x) % rest == 0, "'", g.name(x), "' is ", to_string(g.shape(x)),
            ", which cannot become ", wanted);
    *open = g.count(x) / rest;
  }
  return g.reshape(x, shape);
}

ValueId flatten(Emitter& g, NodeReader& node) {
  const Shape shape = g.shape(node.input(0));
  const int rank = g.rank(node.input(0));
  const int axis = node.integer("axis", 1) == rank ? rank : node.axis(rank, 1);
  return g.reshape(node.input(0), {extent_product(shape, 0, axis), extent_product(shape, axis)});
}

ValueId squeeze(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const std::vector<int> axes = checked_axes(node.ints("axes", 1), g.rank(x));
  Shape shape;
  for (int axis = 0; axis < g.rank(x); ++axis) {
    const int64_t extent = g.extent(x, axis);
    const bool is_dropped = axes.empty() ? extent == 1 : std::ranges::count(axes, axis) > 0;
    require(!is_dropped || extent == 1, "axis ", axis, " has the extent ", extent, ", not 1");
    if (!is_dropped) shape.push_back(extent);
  }
  return g.reshape(x, shape);
}

ValueId unsqueeze(Emitter& g, NodeReader& node) {
  Shape shape = g.shape(node.input(0));
  const Ints given = node.ints("axes", 1);
  require(given.size() <= kMaxRank, "it cannot add ", given.size(), " axes");
  std::vector<int> axes = checked_axes(given, static_cast<int>(shape.size() + given.size()));
  std::ranges::sort(axes);
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return g.reshape(node.input(0), shape);
}

ValueId transpose(Emitter& g, NodeReader& node) {
  const int rank = g.rank(node.input(0));
  std::vector<int> order = axis_range(0, rank);
  std::ranges::reverse(order);
  return g.transpose(node.input(0), node.has("perm") ? checked_axes(node.ints("perm"), rank) : order);
}

ValueId expand(Emitter& g, NodeReader& node) {
  return g.expand(node.input(0), broadcast(g.shape(node.input(0)), g.ints(node.input(1))));
}

ValueId tile(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const Ints repeats = g.ints(node.input(1));
  require(std::ssize(repeats) == g.rank(x), "there must be one repeat count for each axis");
  Shape single;
  Shape repeated;
  Shape result;
  for (int axis = 0; axis < g.rank(x); ++axis) {
    const int64_t extent = g.extent(x, axis);
    result.push_back(element_count({repeats[axis], extent}));
    if (repeats[axis] != 1) {
      single.push_back(1);
      repeated.push_back(repeats[axis]);
    }
    if (extent != 1) {
      single.push_back(extent);
      repeated.push_back(extent);
    }
  }
  return single == repeated ? x : g.reshape(g.expand(g.reshape(x, single), repeated), result);
}

ValueId slice_axis(Emitter& g, ValueId x, int axis, int64_t start, int64_t end, int64_t step) {
  const int64_t extent = g.extent(x, axis);
  require(step != 0, "a step is 0");
  if (extent == 0) return x;
  if (start < 0) start += extent;
  if (end < 0) end += extent;
  step = std::clamp(step, -extent, extent);
  start = std::clamp<int64_t>(start, 0, step > 0 ? extent : extent - 1);
  end = step > 0 ? std::clamp<int64_t>(end, 0, extent) : std::clamp<int64_t>(end, -1, extent - 1);
  const int64_t distance = step > 0 ? end - start : start - end;
  return g.slice(x, axis, start, distance <= 0 ? 0 : (distance - 1) / std::abs(step) + 1, step);
}

ValueId slice(Emitter& g, NodeReader& node) {
  ValueId x = node.input(0);
  const Ints starts = node.ints("starts", 1);
  const Ints ends = node.ints("ends", 2);
  const Ints steps = node.has_input(4) ? g.ints(node.input(4)) : Ints(starts.size(), 1);
  std::vector<int> axes = checked_axes(node.ints("axes", 3), g.rank(x));
  if (axes.empty()) axes = axis_range(0, std::min<int64_t>(std::ssize(starts), g.rank(x)));
  require(ends.size() == starts.size() && steps.size() == starts.size() && axes.size() == starts.size(),
          "the starts, ends, axes and steps differ in number");
  for (size_t i = 0; i < axes.size(); ++i) x = slice_axis(g, x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

ValueId split(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const int axis = node.axis(g.rank(x), 0);
  const int64_t extent = g.extent(x, axis);
  const auto parts = static_cast<int64_t>(node.output_count());
  Ints counts = node.ints("split", 1);
  if (counts.empty()) {
    require(node.has("num_outputs") || extent % parts == 0, extent, " elements do not make ", parts,
            " equal parts");
    for (int64_t left = extent; std::ssize(counts) < parts; left -= counts.back())
      counts.push_back(std::min(left, ceil_div(extent, parts)));
  }
  require(std::ssize(counts) == parts && node.integer("num_outputs", parts) == parts,
          "the parts and the outputs differ in number");
  int64_t start = 0;
  for (size_t i = 0; i < counts.size(); start += counts[i++]) {
    require(counts[i] >= 0 && counts[i] <= extent - start, "the parts exceed the extent ", extent);
    node.set_output(i, g.slice(x, axis, start, counts[i]));
  }
  require(start == extent, "the parts add up to ", start, ", not ", extent);
  return node.further_output(0);
}

ValueId concat(Emitter& g, NodeReader& node) {
  return g.concat(node.all_inputs(), node.axis(g.rank(node.input(0)), {}));
}

ValueId depth_to_space(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0, 4);
  const Shape in = g.shape(x);
  const int64_t block = node.sizes("blocksize", 1, 1, {})[0];
  const int64_t channels = in[1] / (block * block);
  require(channels * block * block == in[1], in[1], " channels do not fill blocks of ", block, "x", block);
  const Shape result{in[0], channels, element_count({in[2], block}), element_count({in[3], block})};
  if (node.word("mode", "DCR") == "DCR")
    return g.rearrange(x, {in[0], block, block, channels, in[2], in[3]}, {0, 3, 4, 1, 5, 2}, result);
  return g.rearrange(x, {in[0], channels, block, block, in[2], in[3]}, {0, 1, 4, 2, 5, 3}, result);
}

ValueId space_to_depth(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0, 4);
  const Shape in = g.shape(x);
  const int64_t block = node.sizes("blocksize", 1, 1, {})[0];
  require(in[2] % block == 0 && in[3] % block == 0, to_string(in), " is not made of blocks of ", block);
  const auto order =
      node.word("mode", "DCR") == "DCR" ? std::vector{0, 3, 5, 1, 2, 4} : std::vector{0, 1, 3, 5, 2, 4};
  return g.rearrange(x, {in[0], in[1], in[2] / block, block, in[3] / block, block}, order,
                     {in[0], element_count({in[1], block, block}), in[2] / block, in[3] / block});
}

constexpr OperatorRow kViewRows[] = {
    {"Concat", concat, "x*", "axis"},
    {"DepthToSpace", depth_to_space, "x", "blocksize mode=DCR|CRD"},
    {"Expand", expand, "xv"},
    {"Flatten", flatten, "x", "axis"},
    {"Reshape", reshape, "xv", "allowzero shape"},
    {"Slice", slice, "xvvcc", "starts ends axes"},
    {"SpaceToDepth", space_to_depth, "x", "blocksize mode=DCR|CRD"},
    {"Split", split, "xv", "axis split num_outputs"},
    {"Squeeze", squeeze, "xc", "axes"},
    {"Tile", tile, "xv"},
    {"Transpose", transpose, "x", "perm"},
    {"Unsqueeze", unsqueeze, "xc", "axes"},
};

}  // namespace

Rows view_operators() { return kViewRows; }

}  // namespace mf::lowering
