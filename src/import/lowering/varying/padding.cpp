#include "import/lowering/varying/padding.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "import/limits.h"

namespace mf::lowering {

bool varies(std::span<const Count> extents) { return !std::ranges::all_of(extents, &Count::is_constant); }

int64_t Padding::bound(Count count) {
  if (count.is_constant()) {
    require(count.offset >= 0, "the extent ", count.offset, " is negative");
    return count.offset;
  }
  const double highest = counts.interval(count).highest;
  if (highest >= static_cast<double>(kMaxTensorElements)) ask_for_bound("its length");
  return static_cast<int64_t>(std::max(highest, 0.0));
}

void Padding::ask_for_bound(const char* what) const {
  fail(Fault::kInvalidArgument, what,
       " depends on the data and has no upper bound; give one as the dimension '", g.current_name(), "'");
}

Shape Padding::bounds(const Extents& extents) {
  Shape shape;
  for (const Count extent : extents) shape.push_back(bound(extent));
  return shape;
}

ValueId Padding::positions(int64_t count) {
  if (!positions_.contains(count)) positions_.emplace(count, g.iota(count, ElementType::kInt64));
  return positions_.at(count);
}

ValueId Padding::resized(ValueId x, int axis, int64_t extent) {
  if (extent <= g.extent(x, axis)) return g.slice(x, axis, 0, extent);
  Shape added = g.shape(x);
  added[axis] = extent - added[axis];
  return g.concat({x, g.expand(g.scalar_like(0, x), added)}, axis);
}

ValueId Padding::fitted(ValueId x, const Extents& extents) {
  require(g.rank(x) == std::ssize(extents), "'", g.name(x), "' is ", to_string(g.shape(x)),
          ", but must have rank ", extents.size());
  for (int axis = 0; axis < g.rank(x); ++axis) x = resized(x, axis, bound(extents[axis]));
  return x;
}

ValueId Padding::masked(ValueId x, int axis, Count count, ValueId fill) {
  const int64_t extent = g.extent(x, axis);
  if (count == extent) return x;
  const auto [mask, is_new] = masks_.try_emplace({count, extent});
  if (is_new) {
    const ValueId end = counts.value(count);
    mask->second = g.less(positions(extent), end);
  }
  return g.where(g.along(mask->second, axis, g.rank(x)), x, fill);
}

ValueId Padding::masked(const Padded& x, ValueId fill) {
  ValueId result = x.value;
  for (int axis = 0; axis < g.rank(result); ++axis) result = masked(result, axis, x.extents[axis], fill);
  return result;
}

ValueId Padding::extreme(ElementType type, bool is_highest) {
  if (type == ElementType::kBool) return g.scalar(is_highest ? 1 : 0, type);
  return g.cast(g.scalar(is_highest ? kInfinity : -kInfinity, kSingle), type);
}

Extents Padding::broadcast(Extents a, Extents b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    Count& extent = a[axis];
    const Count other = b[axis];
    if (other == extent || other == 1) continue;
    if (extent == 1 || (other.is_constant() && !extent.is_constant())) {
      extent = other;
    } else if (extent.is_constant()) {
      require(!other.is_constant(), "the extents ", extent.offset, " and ", other.offset, " do not fit");
    } else {
      extent = counts.where(counts.equal(extent, 1), other, extent);
    }
  }
  return a;
}

ValueId Padding::aligned(const Padded& x, const Extents& extents) {
  require(x.extents.size() <= extents.size(), "'", g.name(x.value), "' has too many axes");
  ValueId result = x.value;
  for (int axis = 0; axis < std::ssize(x.extents); ++axis) {
    const Count own = x.extents[axis];
    const Count wanted = extents[extents.size() - x.extents.size() + axis];
    if (own == 1 || own == wanted) continue;
    const Count is_single = counts.equal(own, 1);
    checks.expect(counts.max(is_single, counts.equal(own, wanted)),
                  "its inputs' lengths differ, and neither is 1");
    // Where the count is 1, every position reads the first element.
    const ValueId last = counts.value(counts.sub(own, 1));
    result = g.emit(op::Gather{axis}, {result, g.combine(Function::kMin, positions(bound(wanted)), last)});
  }
  return result;
}

// The product of the constant extents in front, and then of each count with the constants after it. Within
// such a run the true elements come first, as along one axis.
Extents Padding::runs_of(const Extents& extents) {
  Extents runs{1};
  for (const Count extent : extents) {
    if (!extent.is_constant()) runs.emplace_back(1);
    runs.back() = counts.mul(runs.back(), extent);
  }
  return runs;
}

ValueId Padding::reshaped(const Padded& x, const Extents& extents) {
  const auto padded_runs = [&](const Extents& each) {
    Shape runs{1};
    for (const Count extent : each) {
      if (!extent.is_constant()) runs.push_back(1);
      runs.back() = element_count({runs.back(), bound(extent)});
    }
    return runs;
  };
  const Extents from = runs_of(x.extents);
  const Extents to = runs_of(extents);
  const Shape padded_from = padded_runs(x.extents);
  const Shape padded_to = padded_runs(extents);
  // The last runs are equal if the others are, since the number of elements stays.
  if (from.size() == to.size() && std::equal(from.begin(), from.end() - 1, to.begin())) {
    const int last = static_cast<int>(from.size()) - 1;
    if (last == 0) return g.reshape(x.value, bounds(extents));
    return g.reshape(resized(g.reshape(x.value, padded_from), last, padded_to.back()), bounds(extents));
  }
  // Each element's number among the true ones, and from that its place among the padded ones.
  ValueId numbers = positions(padded_to[0]);
  for (size_t run = 1; run < to.size(); ++run) {
    const ValueId starts = g.mul(numbers, counts.value(to[run]));
    numbers = g.add(g.reshape(starts, {g.count(starts), 1}), positions(padded_to[run]));
  }
  ValueId places = numbers;
  Count true_size = 1;
  int64_t padded_size = 1;
  for (size_t run = from.size() - 1; run > 0; --run) {
    const Count gap = counts.mul(counts.sub(padded_from[run], from[run]), padded_size);
    true_size = counts.mul(true_size, from[run]);
    padded_size = element_count({padded_size, padded_from[run]});
    const ValueId gaps_passed = g.div(numbers, counts.value(true_size));
    places = g.add(places, g.mul(gaps_passed, counts.value(gap)));
  }
  return g.reshape(g.emit(op::Gather{0}, {g.reshape(x.value, {g.count(x.value)}), places}), bounds(extents));
}

Padded Padding::either(Count condition, const Padded& first, const Padded& second) {
  if (condition.is_constant()) return condition == 0 ? second : first;
  if (first.extents.size() != second.extents.size())
    fail(Fault::kUnsupported, "the rank of its result depends on the data");
  if (first.value != second.value && g.is_sequence(first.value))
    fail(Fault::kUnsupported, "the members of a sequence depend on the data");
  Extents extents(first.extents.size());
  std::ranges::transform(first.extents, second.extents, extents.begin(),
                         [&](Count a, Count b) { return counts.where(condition, a, b); });
  if (first.value == second.value) return {first.value, extents};
  const Values operands{g.cast(counts.value(condition), ElementType::kBool), fitted(first.value, extents),
                        fitted(second.value, extents)};
  return {g.emit(op::Elementwise{Function::kWhere}, operands), extents};
}

ValueId Padding::as_member(const Padded& x) {
  return members_.emplace(g.emit(op::Reshape{g.shape(x.value)}, {x.value}), x.extents).first->first;
}

Padded Padding::member(ValueId id) const {
  if (const auto found = members_.find(id); found != members_.end()) return {id, found->second};
  return whole(id);
}

Padded Padding::whole(ValueId id) const {
  const Shape shape = g.shape(id);
  return {id, {shape.begin(), shape.end()}};
}

bool Padding::are_below(ValueId indices, Count end) {
  for (int depth = 0; depth < kDeepestTrace; ++depth) {
    if (const auto found = index_ends_.find(indices); found != index_ends_.end()) return found->second == end;
    const Node* node = g.producer(indices);
    if (node == nullptr || !(op::is_view(node->op) || op::is_one_of<op::Cast, op::Gather>(node->op))) break;
    indices = node->inputs[0];
  }
  return false;
}

ValueId Padding::checked_indices(const Padded& indices, const Extents& ends) {
  const Interval known = intervals.of(indices.value);
  const bool may_be_negative = known.lowest < 0;
  const bool are_in_range = std::ranges::all_of(ends, [&](Count end) {
    const double least = counts.interval(end).lowest;
    return (known.highest < least && -known.lowest <= least) ||
           (!may_be_negative && are_below(indices.value, end));
  });
  // The operators themselves count from a constant end.
  const bool must_wrap = may_be_negative && varies(ends);
  if (g.count(indices.value) == 0 || (are_in_range && !must_wrap)) return indices.value;
  ValueId places = g.cast(indices.value, ElementType::kInt64);
  const ValueId end = ends.size() == 1 ? counts.value(ends[0]) : counts.list(ends);
  if (may_be_negative) places = g.where(g.less(places, counts.value(0)), g.add(places, end), places);
  if (!are_in_range) {
    ValueId is_inside = g.less(places, end);
    if (may_be_negative) is_inside = g.combine(Function::kMin, is_inside, g.less(counts.value(-1), places));
    is_inside = masked({is_inside, indices.extents}, g.scalar(1, ElementType::kBool));
    const ValueId all = g.reduce(op::Reduce::Kind::kMin, g.reshape(is_inside, {g.count(is_inside)}), {0});
    checks.expect(counts.variable(all, {0, 1}), "an index is out of range");
  }
  return must_wrap ? places : indices.value;
}

FlagBlocks Padding::in_blocks(const Padded& mask) {
  // Each block adds up the sums of all those before it, so there should not be too many.
  constexpr int64_t kShortestBlock = 1024;
  constexpr int64_t kMostBlocks = 2048;
  const auto [entry, is_new] = blocks_.try_emplace({mask.value, mask.extents});
  if (!is_new) return entry->second;
  const ValueId flags = g.cast(masked(mask, g.scalar_like(0, mask.value)), ElementType::kBool);
  const int64_t count = g.count(flags);
  const int64_t length =
      std::clamp<int64_t>(count, 1, std::max(kShortestBlock, ceil_div(count, kMostBlocks)));
  const int64_t blocks = ceil_div(count, length);
  const ValueId flat = g.reshape(g.cast(flags, kInt32), {count});
  const ValueId rows = g.reshape(resized(flat, 0, blocks * length), {blocks, length});
  const ValueId sums = g.reduce(op::Reduce::Kind::kSum, rows, {1});
  const ValueId total = blocks == 1 ? sums : g.reduce(op::Reduce::Kind::kSum, sums, {0});
  entry->second = {{rows, sums}, counts.variable(total, {0, static_cast<double>(count)})};
  return entry->second;
}

ValueId Padding::coordinates(Values blocks, const op::NonZero& non_zero) {
  const auto [entry, is_new] = coordinates_.try_emplace({blocks, non_zero.shape, non_zero.most});
  if (is_new) entry->second = g.emit(non_zero, std::move(blocks));
  return entry->second;
}

ValueId Padding::joined_places(const Extents& lengths) {
  const auto [entry, is_new] = joined_places_.try_emplace(lengths);
  if (!is_new) return entry->second;
  Ints starts;
  Ints owners;
  for (const Count length : lengths) {
    starts.push_back(std::ssize(owners));
    g.spend(bound(length));
    owners.insert(owners.end(), bound(length), std::ssize(starts) - 1);
  }
  const int64_t all = std::ssize(owners);
  const ValueId listed = counts.list(lengths);
  const ValueId ends = g.emit(op::Gather{0}, {g.add(listed, g.int_list(starts)), g.int_list(owners, kInt32)});
  const FlagBlocks flags = in_blocks({g.less(positions(all), ends), Extents{all}});
  entry->second = g.reshape(coordinates(flags.operands, {Shape{all}, all}), {all});
  return entry->second;
}

}  // namespace mf::lowering
