// Operators that rearrange padded tensors.
#include <algorithm>

#include "import/lowering/varying/rules.h"

namespace mf::lowering {
namespace {

Padded with_extents(VaryingNode& v, const Padded& x, Extents extents) {
  extents = v.limited(std::move(extents));
  return {v.padding.reshaped(x, extents), extents};
}

// The extent that -1 stands for. Equal counts cancel, as in [n, 256, 7, 7] to [n, -1].
Count remaining_extent(Counts& counts, Extents whole, const Extents& others) {
  Extents divisors;
  for (const Count other : others) {
    const auto twin = std::ranges::find(whole, other);
    if (twin != whole.end() && other != 0) {
      whole.erase(twin);
    } else {
      divisors.push_back(other);
    }
  }
  const Count product = counts.product(whole);
  return counts.div(product, counts.product(divisors));
}

Padded reshape_rule(VaryingNode& v) {
  const Padded x = v.input(0);
  Extents extents = v.counts_in("shape", 1);
  require(extents.size() <= kMaxRank, "it asks for ", extents.size(), " axes, but the limit is ", kMaxRank);
  for (int axis = 0; axis < std::ssize(extents) && !v.node.flag("allowzero"); ++axis) {
    if (extents[axis] == 0) extents[axis] = x.extents[checked_axis(axis, v.g.rank(x.value))];
  }
  const Extents given = extents;
  const bool has_open_extent = std::ranges::count(given, -1) != 0;
  for (size_t axis = 0; axis < given.size(); ++axis) {
    // A count may itself turn out to be -1.
    const Count is_open = has_open_extent ? Count(given[axis] == -1) : v.counts.equal(given[axis], -1);
    Count& extent = extents[axis];
    if (is_open != 0) {
      Extents others = given;
      others.erase(others.begin() + axis);
      extent = v.counts.where(is_open, remaining_extent(v.counts, x.extents, others), extent);
    }
    if (!extent.is_constant()) extent = v.counts.clamp(extent, 0, v.g.count(x.value));
  }
  const Count elements = v.counts.product(x.extents);
  v.checks.expect_equal(elements, v.counts.product(extents), "the new shape has another number of elements");
  return with_extents(v, x, extents);
}

Padded flatten_rule(VaryingNode& v) {
  const Padded x = v.input(0);
  const int rank = v.g.rank(x.value);
  const int axis = v.node.integer("axis", 1) == rank ? rank : v.node.axis(rank, 1);
  const std::span all(x.extents);
  return with_extents(v, x, {v.counts.product(all.first(axis)), v.counts.product(all.subspan(axis))});
}

// The rank cannot depend on the data, so a varying axis goes only if it is named.
Padded squeeze_rule(VaryingNode& v) {
  Padded x = v.input(0);
  const std::vector<int> axes = checked_axes(v.node.ints("axes", 1), v.g.rank(x.value));
  Extents kept;
  for (int axis = 0; axis < std::ssize(x.extents); ++axis) {
    const Count extent = x.extents[axis];
    if (axes.empty() ? extent != 1 : std::ranges::count(axes, axis) == 0) {
      kept.push_back(extent);
      continue;
    }
    v.checks.expect_equal(extent, 1, text("the extent of axis ", axis, " is not 1"));
    x.value = v.padding.resized(x.value, axis, 1);
  }
  return {v.g.reshape(x.value, v.padding.bounds(kept)), kept};
}

Padded unsqueeze_rule(VaryingNode& v) {
  Padded result{v.lower_padded(), v.input(0).extents};
  std::vector<int> axes = checked_axes(v.node.ints("axes", 1), v.g.rank(result.value));
  std::ranges::sort(axes);
  for (const int axis : axes) result.extents.insert(result.extents.begin() + axis, 1);
  return result;
}

Padded transpose_rule(VaryingNode& v) {
  const Extents extents = v.input(0).extents;
  Padded result{v.lower_padded(), {extents.rbegin(), extents.rend()}};
  const std::vector<int> order = checked_axes(v.node.ints("perm"), v.g.rank(result.value));
  std::ranges::transform(order, result.extents.begin(), [&](int axis) { return extents[axis]; });
  return result;
}

Padded expand_rule(VaryingNode& v) {
  Extents wanted = v.counts_in(1);
  for (Count& extent : wanted) extent = extent.is_constant() ? extent : v.counts.max(extent, 0);
  const Extents extents = v.limited(v.padding.broadcast(v.input(0).extents, wanted));
  return {v.g.expand(v.padding.aligned(v.input(0), extents), v.padding.bounds(extents)), extents};
}

Padded tile_rule(VaryingNode& v) {
  Padded x = v.input(0);
  const Extents repeats = v.counts_in(1);
  require(repeats.size() == x.extents.size(), "there must be one repeat count for each axis");
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] == 1) continue;
    const Count times = v.limited(v.counts.max(repeats[axis], 0));
    Extents merged = x.extents;
    merged[axis] = v.counts.mul(times, merged[axis]);
    Shape single = v.g.shape(x.value);
    single.insert(single.begin() + axis, 1);
    x.extents.insert(x.extents.begin() + axis, times);
    x.value = v.g.expand(v.g.reshape(x.value, single), v.padding.bounds(x.extents));
    x = with_extents(v, x, merged);
  }
  return x;
}

Padded sliced(VaryingNode& v, Padded x, int axis, Count start, Count end, int64_t step) {
  // Beyond any extent, and small enough for plain arithmetic.
  constexpr int64_t kFar = INT32_MAX;
  require(step != 0, "a step is 0");
  step = std::clamp(step, -kFar, kFar);
  Counts& counts = v.counts;
  const Count extent = x.extents[axis];
  const auto from_front = [&](Count position) {
    if (position.is_constant()) position = std::clamp(position.offset, -kFar, kFar);
    const Count is_negative = counts.less(position, 0);
    return is_negative == 0 ? position : counts.where(is_negative, counts.add(position, extent), position);
  };
  start = counts.max(from_front(start), 0);
  if (step < 0) start = counts.min(start, counts.sub(extent, 1));
  end = from_front(end);
  const Count distance =
      step > 0 ? counts.sub(counts.min(end, extent), start) : counts.sub(start, counts.max(end, -1));
  const int64_t padded = v.g.extent(x.value, axis);
  x.extents[axis] = v.limited(counts.div_up(counts.clamp(distance, 0, padded), std::abs(step)));
  const int64_t most = v.padding.bound(x.extents[axis]);
  if (start.is_constant()) {
    x.value = v.g.slice(x.value, axis, start.offset, most, step);
  } else {
    const ValueId steps = v.g.times(v.padding.positions(most), static_cast<double>(step));
    x.value = v.g.emit(op::Gather{axis}, {x.value, v.g.add(steps, counts.value(start))});
  }
  return x;
}

Padded slice_rule(VaryingNode& v) {
  Padded x = v.input(0);
  const Extents starts = v.counts_in("starts", 1);
  const Extents ends = v.counts_in("ends", 2);
  const Ints steps = v.node.has_input(4) ? v.g.ints(v.node.input(4)) : Ints(starts.size(), 1);
  std::vector<int> axes = checked_axes(v.node.ints("axes", 3), v.g.rank(x.value));
  if (axes.empty()) axes = axis_range(0, std::min<int64_t>(std::ssize(starts), v.g.rank(x.value)));
  require(ends.size() == starts.size() && steps.size() == starts.size() && axes.size() == starts.size(),
          "the starts, ends, axes and steps differ in number");
  for (size_t i = 0; i < axes.size(); ++i) x = sliced(v, x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

Padded split_rule(VaryingNode& v) {
  const Padded x = v.input(0);
  const int axis = v.node.axis(v.g.rank(x.value), 0);
  const size_t parts = v.node.output_count();
  Extents sizes = v.counts_in("split", 1);
  // Only `num_outputs` allows a shorter last part.
  const bool is_exact = !sizes.empty() || !v.node.has("num_outputs");
  if (sizes.empty()) sizes.assign(parts, v.counts.div_up(x.extents[axis], static_cast<int64_t>(parts)));
  require(sizes.size() == parts, "the parts and the outputs differ in number");
  Count start = 0;
  for (size_t i = 0; i < parts; ++i) {
    const Count end = v.counts.add(start, sizes[i]);
    v.set_output(i, sliced(v, x, axis, std::exchange(start, end), end, 1));
  }
  if (is_exact) v.checks.expect_equal(start, x.extents[axis], "the parts do not add up to the extent");
  return v.further_output(0);
}

Padded pad_rule(VaryingNode& v) {
  Emitter& g = v.g;
  Padded x = v.input(0);
  const Extents pads = v.counts_in("pads", 1);
  const std::vector<int> axes = v.node.has_input(3) ? checked_axes(g.ints(v.node.input(3)), g.rank(x.value))
                                                    : axis_range(0, g.rank(x.value));
  require(pads.size() == 2 * axes.size(), "there must be two amounts for each axis");
  bool is_plain = !varies(pads);
  Extents extents = x.extents;
  for (size_t i = 0; i < axes.size(); ++i) {
    Count& extent = extents[axes[i]];
    is_plain &= extent.is_constant() || (pads[i] == 0 && pads[axes.size() + i] == 0);
    extent = v.limited(v.counts.max(v.counts.add(v.counts.add(extent, pads[i]), pads[axes.size() + i]), 0));
  }
  if (is_plain) return {v.lower_padded(), extents};
  if (v.node.word("mode", "constant") != "constant")
    fail(Fault::kUnsupported, "only a constant can pad an axis whose length depends on the data");
  const bool has_fill = v.node.has_input(2) && g.count(v.node.input(2)) > 0;
  const ValueId fill = has_fill ? v.node.single_input(2) : g.scalar_like(v.node.real("value", 0), x.value);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axes[i];
    if (pads[i] == 0 && pads[axes.size() + i] == 0) continue;
    const ValueId sources =
        g.sub(v.padding.positions(v.padding.bound(extents[axis])), v.counts.value(pads[i]));
    const ValueId is_after_start = g.less(v.counts.value(-1), sources);
    const ValueId is_inside =
        g.combine(Function::kMin, is_after_start, g.less(sources, v.counts.value(x.extents[axis])));
    const ValueId moved = g.emit(op::Gather{axis}, {x.value, sources});
    x.value = g.where(g.along(is_inside, axis, g.rank(moved)), moved, fill);
  }
  return {x.value, extents};
}

constexpr VaryingRule kViewRules[] = {
    {"Expand", expand_rule},       {"Flatten", flatten_rule}, {"Pad", pad_rule},
    {"Reshape", reshape_rule},     {"Slice", slice_rule},     {"Split", split_rule},
    {"Squeeze", squeeze_rule},     {"Tile", tile_rule},       {"Transpose", transpose_rule},
    {"Unsqueeze", unsqueeze_rule},
};

}  // namespace

VaryingRules view_rules() { return kViewRules; }

}  // namespace mf::lowering
