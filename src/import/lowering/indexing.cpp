// Operators that look elements up, or put them in place, by index.
#include "import/lowering/indexing.h"

#include <algorithm>
#include <numeric>

#include "import/lowering/resampling.h"
#include "import/lowering/table.h"
#include "import/lowering/varying/intervals.h"
#include "import/stored_type.h"

namespace mf::lowering {
namespace {

constexpr ElementType kIndex = ElementType::kInt64;

int64_t checked_index(int64_t index, int64_t extent) {
  require(index >= -extent && index < extent, "the index ", index, " is out of range for an extent of ",
          extent);
  return index < 0 ? index + extent : index;
}

// The indices are within the axis.
ValueId pick(Emitter& g, ValueId x, int axis, const Ints& indices) {
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  const bool is_even = std::ranges::adjacent_find(
                           indices, [&](int64_t a, int64_t b) { return b - a != step; }) == indices.end();
  if (is_even && step != 0)
    return g.slice(x, axis, indices.empty() ? 0 : indices[0], std::ssize(indices), step);
  return resample(g, x, Combine::kPick,
                  {make_picks(g, x, axis, std::ssize(indices), [&](int64_t at) { return indices[at]; })});
}

// With known indices. The rule in varying/ takes the others.
ValueId gather(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const ValueId given = node.input(1);
  const int axis = node.axis(g.rank(x), 0);
  const Shape shape = g.shape(x);
  Ints indices = g.ints(given);
  for (int64_t& index : indices) index = checked_index(index, shape[axis]);
  return g.reshape(pick(g, x, axis, indices),
                   joined({part_of(shape, 0, axis), g.shape(given), part_of(shape, axis + 1)}));
}

ValueId gather_elements(Emitter& g, NodeReader& node) {
  ValueId x = node.input(0);
  const ValueId indices = node.input(1, g.rank(x));
  const int axis = node.axis(g.rank(x), 0);
  node.expect_within(1, -g.extent(x, axis), g.extent(x, axis) - 1, "an index");
  for (int other = 0; other < g.rank(x); ++other) {
    if (other != axis) x = g.slice(x, other, 0, g.extent(indices, other));
  }
  return g.emit(op::Gather{axis, true}, {x, indices});
}

ValueId gather_nd(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const ValueId given = g.cast(node.input(1, 1, kMaxRank), kIndex);
  const Shape shape = g.shape(x);
  const Shape lookups = part_of(g.shape(given), 0, g.rank(given) - 1);
  const size_t batch_rank = node.sizes("batch_dims", 1, 0, 0)[0];
  const size_t end = batch_rank + g.shape(given).back();
  require(batch_rank <= lookups.size() && end > batch_rank && end <= shape.size() &&
              part_of(shape, 0, batch_rank) == part_of(lookups, 0, batch_rank),
          "the indices ", to_string(g.shape(given)), " do not fit ", to_string(shape));
  const Ints coordinates = g.is_known(given) ? g.ints(given) : Ints();
  for (size_t i = 0; i < coordinates.size(); ++i)
    checked_index(coordinates[i], shape[batch_rank + i % (end - batch_rank)]);
  const int64_t batch = extent_product(shape, 0, batch_rank);
  const int64_t rows = extent_product(shape, batch_rank, end);
  ValueId indices = g.reshape(flat_indices(g, given, part_of(shape, batch_rank, end)),
                              {batch, extent_product(lookups, batch_rank)});
  if (batch != 1)
    indices =
        g.add(indices, g.reshape(g.times(g.iota(batch, kIndex), static_cast<double>(rows)), {batch, 1}));
  const ValueId table = g.reshape(x, {batch * rows, extent_product(shape, end)});
  return g.reshape(g.emit(op::Gather{0}, {table, indices}), joined({lookups, part_of(shape, end)}));
}

// Row targets[i] of the matrix `x` becomes row i of `updates`; of several, the last.
ValueId replace_rows(Emitter& g, ValueId x, const Ints& targets, ValueId updates) {
  const int64_t rows = g.extent(x, 0);
  g.spend(rows);
  Ints sources(rows);
  std::iota(sources.begin(), sources.end(), 0);
  for (size_t i = 0; i < targets.size(); ++i) sources[targets[i]] = rows + static_cast<int64_t>(i);
  return pick(g, g.concat({x, updates}, 0), 0, sources);
}

ValueId scatter_rows(Emitter& g, const NodeReader& node, ValueId x, const Ints& targets, ValueId updates) {
  const std::string reduction = node.word("reduction", "none");
  if (reduction == "none") return replace_rows(g, x, targets, updates);
  const Function function = reduction == "add"   ? Function::kAdd
                            : reduction == "mul" ? Function::kMul
                            : reduction == "min" ? Function::kMin
                                                 : Function::kMax;
  // A row that is named several times gets one update a round.
  struct Round {
    Ints targets;
    Ints sources;
  };
  std::vector<Round> rounds;
  std::map<int64_t, size_t> times_named;
  for (size_t i = 0; i < targets.size(); ++i) {
    const size_t round = times_named[targets[i]]++;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].targets.push_back(targets[i]);
    rounds[round].sources.push_back(static_cast<int64_t>(i));
  }
  for (const Round& round : rounds) {
    const ValueId old = pick(g, x, 0, round.targets);
    x = replace_rows(g, x, round.targets, g.combine(function, old, pick(g, updates, 0, round.sources)));
  }
  return x;
}

ValueId scatter_nd(Emitter& g, NodeReader& node) {
  const Shape shape = g.shape(node.input(0));
  const Shape given = g.shape(node.input(1, 1, kMaxRank));
  const size_t depth = given.back();
  require(depth > 0 && depth <= shape.size() &&
              g.shape(node.input(2)) == joined({part_of(given, 0, given.size() - 1), part_of(shape, depth)}),
          "the indices and the updates do not fit ", to_string(shape));
  const Ints coordinates = g.ints(node.input(1));
  Ints targets(coordinates.size() / depth);
  for (size_t i = 0; i < coordinates.size(); ++i) {
    const int64_t extent = shape[i % depth];
    targets[i / depth] = targets[i / depth] * extent + checked_index(coordinates[i], extent);
  }
  const int64_t width = extent_product(shape, depth);
  const ValueId rows = g.reshape(node.input(0), {extent_product(shape, 0, depth), width});
  return g.reshape(
      scatter_rows(g, node, rows, targets, g.reshape(node.input(2), {std::ssize(targets), width})), shape);
}

ValueId scatter_elements(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const Shape shape = g.shape(x);
  const Shape given = g.shape(node.input(1, g.rank(x)));
  require(g.shape(node.input(2)) == given, "the indices and the updates differ in shape");
  const int axis = node.axis(g.rank(x), 0);
  const Ints strides = row_major_strides(shape);
  Ints targets = g.ints(node.input(1));
  for (int64_t i = 0; i < std::ssize(targets); ++i) {
    int64_t target = 0;
    int64_t rest = i;
    for (int each = g.rank(x) - 1; each >= 0; rest /= given[each--])
      target += checked_index(each == axis ? targets[i] : rest % given[each], shape[each]) * strides[each];
    targets[i] = target;
  }
  const ValueId flat = g.reshape(x, {g.count(x)});
  return g.reshape(scatter_rows(g, node, flat, targets, g.reshape(node.input(2), {std::ssize(targets)})),
                   shape);
}

ValueId one_hot(Emitter& g, NodeReader& node) {
  Shape shape = g.shape(node.input(0));
  const int rank = g.rank(node.input(0)) + 1;
  const int axis = node.axis(rank, -1);
  const int64_t depth = g.ints(g.cast(node.single_input(1), kIndex))[0];
  require(depth > 0, "the depth must be positive");
  shape.insert(shape.begin() + axis, 1);
  const ValueId given = g.reshape(g.cast(node.input(0), kIndex), shape);
  const ValueId is_negative = g.less(given, g.scalar(0, kIndex));
  const ValueId indices = g.where(is_negative, g.plus(given, static_cast<double>(depth)), given);
  const ValueId is_hot = g.equal(indices, g.along(g.iota(depth, kIndex), axis, rank));
  const ValueId values = g.reshape(node.input(2), {2});
  const ValueId off = g.slice(values, 0, 0, 1);
  return g.where(is_hot, g.slice(values, 0, 1, 1), off);
}

ValueId triangle(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0, 2, kMaxRank);
  const int64_t rows = g.extent(x, g.rank(x) - 2);
  ValueId diagonal = g.reshape(g.iota(rows, kIndex), {rows, 1});
  if (node.has_input(1)) diagonal = g.add(diagonal, node.single_input(1));
  const ValueId columns = g.iota(g.shape(x).back(), kIndex);
  const ValueId is_kept = node.flag("upper", true) ? g.combine(Function::kLessOrEqual, diagonal, columns)
                                                   : g.combine(Function::kLessOrEqual, columns, diagonal);
  return g.where(is_kept, x, g.scalar_like(0, x));
}

ValueId eye(Emitter& g, NodeReader& node) {
  const ValueId like = node.input(0, 2);
  const ValueId rows = g.reshape(g.iota(g.extent(like, 0), kIndex), {g.extent(like, 0), 1});
  const ValueId diagonal = g.add(rows, g.int_list({node.integer("k", 0)}));
  const auto asked = exact_type(static_cast<StoredType>(node.integer("dtype", 0)));
  return g.cast(g.equal(diagonal, g.iota(g.extent(like, 1), kIndex)), asked.value_or(g.type(like)));
}

constexpr const char* kFixedToReduce = "with a reduction, the indices must be fixed";

constexpr OperatorRow kIndexingRows[] = {
    {"EyeLike", eye, "s", "dtype=float32|float16|int8|uint8|int32|int64|bool k"},
    {"Gather", gather, "xi", "axis"},
    {"GatherElements", gather_elements, "xi", "axis"},
    {"GatherND", gather_nd, "xi", "batch_dims"},
    {"OneHot", one_hot, "xcx", "axis"},
    {"Scatter", scatter_elements, "xvx", "axis"},
    {"ScatterElements", scatter_elements, "xvx", "axis reduction=none|add|mul|min|max", kFixedToReduce},
    {"ScatterND", scatter_nd, "xvx", "reduction=none|add|mul|min|max", kFixedToReduce},
    {"Trilu", triangle, "xx", "upper"},
};

}  // namespace

ValueId flat_indices(Emitter& g, ValueId indices, const Shape& extents) {
  if (Intervals(g).of(indices).lowest < 0)
    indices = g.where(g.less(indices, g.scalar(0, kIndex)), g.add(indices, g.int_list(extents)), indices);
  const ValueId offsets = g.mul(indices, g.int_list(row_major_strides(extents)));
  return g.reduce(op::Reduce::Kind::kSum, offsets, {g.rank(indices) - 1});
}

Rows indexing_operators() { return kIndexingRows; }

}  // namespace mf::lowering
