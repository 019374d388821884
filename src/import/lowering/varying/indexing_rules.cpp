// Gathers on padded tensors, and scatters whose indices only a run knows.
#include <algorithm>

#include "import/lowering/indexing.h"
#include "import/lowering/varying/rules.h"

namespace mf::lowering {
namespace {

Extents some_of(const Extents& extents, size_t first, size_t end = SIZE_MAX) {
  end = std::min(end, extents.size());
  return {extents.begin() + std::min(first, end), extents.begin() + end};
}

Extents followed_by(Extents first, const Extents& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Padded gather_rule(VaryingNode& v) {
  const Padded x = v.input(0);
  const Padded indices = v.input(1);
  const int axis = v.node.axis(v.g.rank(x.value), 0);
  const Extents extents =
      followed_by(followed_by(some_of(x.extents, 0, axis), indices.extents), some_of(x.extents, axis + 1));
  if (x.extents[axis].is_constant() && !varies(indices.extents) && v.g.is_known(indices.value))
    return {v.lower_padded(), extents};
  return {v.g.emit(op::Gather{axis}, {x.value, v.padding.checked_indices(indices, {x.extents[axis]})}),
          extents};
}

// Along an axis on which an element keeps its place.
void expect_indices_to_fit(VaryingNode& v, int axis) {
  v.checks.expect(
      v.counts.combine(Function::kLessOrEqual, v.input(1).extents[axis], v.input(0).extents[axis]),
      "the indices are larger than the data");
}

Padded gather_elements_rule(VaryingNode& v) {
  Padded x = v.input(0);
  const ValueId indices = v.node.input(1, v.g.rank(x.value));
  const int axis = v.node.axis(v.g.rank(x.value), 0);
  for (int other = 0; other < v.g.rank(indices); ++other) {
    if (other == axis) continue;
    expect_indices_to_fit(v, other);
    x.value = v.padding.resized(x.value, other, v.g.extent(indices, other));
  }
  return {
      v.g.emit(op::Gather{axis, true}, {x.value, v.padding.checked_indices(v.input(1), {x.extents[axis]})}),
      v.input(1).extents};
}

// How many coordinates each row of the indices has.
size_t index_depth(VaryingNode& v, size_t skipped_axes) {
  const Shape given = v.g.shape(v.node.input(1, 1, kMaxRank));
  v.expect_constant_extents(1, given.size() - 1);
  require(given.back() > 0 && skipped_axes < given.size() &&
              skipped_axes + given.back() <= v.input(0).extents.size(),
          "the indices ", to_string(given), " do not fit ", to_string(v.g.shape(v.node.input(0))));
  return given.back();
}

// Exporters write x[mask] as a GatherND of the mask's transposed coordinates. One number for each element is
// far less work. Absent if the indices are anything else.
ValueId numbers_in_mask(Padding& padding, ValueId indices, const Shape& mask) {
  Emitter& g = padding.g;
  const Node* moved = g.producer(indices);
  const auto* transpose = moved != nullptr ? std::get_if<op::Transpose>(&moved->op) : nullptr;
  const Node* listed =
      transpose != nullptr && transpose->order == std::vector{1, 0} ? g.producer(moved->inputs[0]) : nullptr;
  const auto* non_zero = listed != nullptr ? std::get_if<op::NonZero>(&listed->op) : nullptr;
  if (non_zero == nullptr || non_zero->shape != mask) return kAbsent;
  const int64_t most = non_zero->most;
  return g.reshape(padding.coordinates(listed->inputs, {Shape{element_count(mask)}, most}), {most});
}

Padded gather_nd_rule(VaryingNode& v) {
  Padded x = v.input(0);
  const Padded indices = v.input(1);
  const size_t batch_rank = v.node.sizes("batch_dims", 1, 0, 0)[0];
  const size_t end = batch_rank + index_depth(v, batch_rank);
  const Extents extents =
      followed_by(some_of(indices.extents, 0, indices.extents.size() - 1), some_of(x.extents, end));
  const Shape shape = v.g.shape(x.value);
  if (const ValueId numbers = numbers_in_mask(v.padding, indices.value, part_of(shape, 0, end));
      numbers != kAbsent) {
    const ValueId rows = v.g.reshape(x.value, joined({{extent_product(shape, 0, end)}, part_of(shape, end)}));
    return {v.g.emit(op::Gather{0}, {rows, numbers}), extents};
  }
  v.expect_extents(1, followed_by(some_of(x.extents, 0, batch_rank), some_of(indices.extents, batch_rank)));
  for (int axis = 0; std::cmp_less(axis, batch_rank); ++axis)
    x.value = v.padding.resized(x.value, axis, v.g.extent(indices.value, axis));
  v.node.replace_input(0, x.value);
  v.node.replace_input(1, v.padding.checked_indices(indices, some_of(x.extents, batch_rank, end)));
  return {v.lower_padded(), extents};
}

Padded one_hot_rule(VaryingNode& v) {
  v.expect_constant_extents(2);
  Padded result{v.lower_padded(), v.input(0).extents};
  const int axis = v.node.axis(v.g.rank(result.value), -1);
  result.extents.insert(result.extents.begin() + axis, v.g.extent(result.value, axis));
  return result;
}

// Each target numbers a row of the data, whose first `depth` axes count the rows. Of several updates to one
// row, the last wins.
Padded scattered(VaryingNode& v, size_t depth, const Padded& targets) {
  Emitter& g = v.g;
  if (v.node.word("reduction", "none") != "none")
    fail(Fault::kUnsupported, "with a reduction, its indices and their number must not depend on the data");
  const Padded x = v.input(0);
  const Shape shape = g.shape(x.value);
  const int64_t rows = extent_product(shape, 0, depth);
  const int64_t width = extent_product(shape, depth);
  const int64_t count = g.count(targets.value);
  const Extents wanted = followed_by(targets.extents, some_of(x.extents, depth));
  v.expect_extents(2, wanted);
  const ValueId updates = g.reshape(v.padding.fitted(v.node.input(2), wanted), {count, width});
  const ValueId last =
      g.emit(op::Invert{rows}, {g.reshape(v.padding.masked(targets, v.counts.value(-1)), {count})});
  const ValueId chosen = g.emit(op::Gather{0}, {updates, g.plus(last, -1)});
  const ValueId is_updated = g.reshape(g.cast(last, ElementType::kBool), {rows, 1});
  return {g.reshape(g.where(is_updated, chosen, g.reshape(x.value, {rows, width})), shape), x.extents};
}

// `indices` has a coordinate for each of the data's first axes along its own last one.
Padded scattered_by_coordinates(VaryingNode& v, ValueId indices, const Extents& extents) {
  const size_t depth = v.g.shape(indices).back();
  const Shape rows = part_of(v.g.shape(v.node.input(0)), 0, depth);
  const ValueId targets = flat_indices(v.g, v.g.cast(indices, ElementType::kInt64), rows);
  return scattered(v, depth, {v.g.reshape(targets, v.padding.bounds(extents)), extents});
}

Padded scatter_nd_rule(VaryingNode& v) {
  const Extents ends = some_of(v.input(0).extents, 0, index_depth(v, 0));
  const Padded indices = v.input(1);
  return scattered_by_coordinates(v, v.padding.checked_indices(indices, ends),
                                  some_of(indices.extents, 0, indices.extents.size() - 1));
}

// Exporters scatter whole rows by broadcasting one index along each. That is far less work as rows.
bool scatters_rows(const VaryingNode& v, int axis) {
  const Node* made = v.g.producer(v.node.input(1));
  if (made == nullptr || !op::is_one_of<op::Expand>(made->op)) return false;
  const Extents row = some_of(v.input(0).extents, axis + 1);
  const Shape source = v.g.shape(made->inputs[0]);
  return some_of(v.input(1).extents, axis + 1) == row &&
         extent_product(source, source.size() - std::min(source.size(), row.size())) == 1;
}

Padded scatter_elements_rule(VaryingNode& v) {
  Emitter& g = v.g;
  const int rank = g.rank(v.node.input(0));
  const int axis = v.node.axis(rank, 0);
  ValueId indices = v.node.input(1, rank);
  const int depth = g.count(indices) > 0 && scatters_rows(v, axis) ? axis + 1 : rank;
  for (int other = depth; other < rank; ++other) indices = g.slice(indices, other, 0, 1);
  const Extents extents = some_of(v.input(1).extents, 0, depth);
  const Shape shape = v.padding.bounds(extents);
  indices = v.padding.checked_indices({g.reshape(indices, shape), extents}, {v.input(0).extents[axis]});
  Values coordinates;
  for (int other = 0; other < depth; ++other) {
    if (other != axis) expect_indices_to_fit(v, other);
    const ValueId own = other == axis ? g.cast(indices, ElementType::kInt64)
                                      : g.along(v.padding.positions(shape[other]), other, depth);
    coordinates.push_back(g.reshape(g.expand(own, shape), {element_count(shape), 1}));
  }
  return scattered_by_coordinates(v, g.concat(coordinates, 1), extents);
}

constexpr VaryingRule kIndexingRules[] = {
    {"Gather", gather_rule},
    {"GatherElements", gather_elements_rule},
    {"GatherND", gather_nd_rule},
    {"OneHot", one_hot_rule},
    {"Scatter ScatterElements", scatter_elements_rule},
    {"ScatterND", scatter_nd_rule},
};

}  // namespace

VaryingRules indexing_rules() { return kIndexingRules; }

}  // namespace mf::lowering
