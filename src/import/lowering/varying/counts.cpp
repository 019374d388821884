#include "import/lowering/varying/counts.h"

#include <algorithm>
#include <cmath>

#include "ir/reference_tensors.h"

namespace mf::lowering {
namespace {

// Sums and products of two such counts' parts do not overflow.
bool is_modest(Count count) {
  constexpr int64_t kLargest = int64_t{1} << 31;
  return std::ranges::all_of(std::array{count.offset, count.scale},
                             [](int64_t part) { return part >= -kLargest && part <= kLargest; });
}

std::optional<Count> affine_result(Function function, Count a, Count b) {
  if (!is_modest(a) || !is_modest(b)) return std::nullopt;
  if (!a.is_constant() && !b.is_constant() && a.variable != b.variable) return std::nullopt;
  const ValueId variable = a.is_constant() ? b.variable : a.variable;
  if (function == Function::kAdd) return Count(variable, a.scale + b.scale, a.offset + b.offset);
  if (function == Function::kSub) return Count(variable, a.scale - b.scale, a.offset - b.offset);
  if (function == Function::kMul && (a.is_constant() || b.is_constant()))
    return Count(variable, a.scale * b.offset + b.scale * a.offset, a.offset * b.offset);
  if (function != Function::kDiv) return std::nullopt;
  if (b.is_constant() && b.offset != 0 && a.scale % b.offset == 0 && a.offset % b.offset == 0)
    return Count(variable, a.scale / b.offset, a.offset / b.offset);
  // 0 / 0 has no meaning in a model, so it may as well be the ratio.
  if (!b.is_constant() && a.scale % b.scale == 0 && a.scale / b.scale * b.offset == a.offset)
    return a.scale / b.scale;
  return std::nullopt;
}

std::optional<Count> only_member(Interval interval) {
  if (interval.lowest != interval.highest || std::abs(interval.lowest) > 0x1p52) return std::nullopt;
  return static_cast<int64_t>(interval.lowest);
}

}  // namespace

Count Counts::variable(ValueId scalar, Interval interval) {
  scalar = g_.cast(g_.reshape(scalar, {}), ElementType::kInt64);
  if (g_.is_known(scalar)) return g_.ints(scalar)[0];
  if (const std::optional<Count> constant = only_member(interval)) return *constant;
  intervals_.emplace(scalar, interval);
  return {scalar, 1, 0};
}

Interval Counts::interval(Count count) const {
  const auto exactly = [](int64_t value) {
    return Interval{static_cast<double>(value), static_cast<double>(value)};
  };
  if (count.is_constant()) return exactly(count.offset);
  return interval_of(Function::kAdd, exactly(count.offset),
                     interval_of(Function::kMul, exactly(count.scale), intervals_.at(count.variable)));
}

ValueId Counts::value(Count count) {
  if (const auto found = values_.find(count); found != values_.end()) return found->second;
  if (count.is_constant()) return values_[count] = g_.constant(Tensor::from_integers({}, {count.offset}));
  const ValueId scaled = count.scale == 1 ? count.variable : g_.mul(count.variable, value(count.scale));
  return values_[count] = count.offset == 0 ? scaled : g_.add(scaled, value(count.offset));
}

ValueId Counts::list(const Extents& counts) {
  Values parts;
  for (const Count count : counts) parts.push_back(g_.reshape(value(count), {1}));
  return parts.empty() ? g_.int_list({}) : g_.concat(parts, 0);
}

// Of a minimum, a maximum or a comparison that the difference's sign decides.
std::optional<Count> Counts::chosen_operand(Function function, Count a, Count b) const {
  const std::optional<Count> difference = affine_result(Function::kSub, a, b);
  const Interval gap =
      difference ? interval(*difference) : interval_of(Function::kSub, interval(a), interval(b));
  if (gives_bool(function)) {
    if (function == Function::kEqual && a == b) return 1;
    return only_member(interval_of(function, gap, {0, 0}));
  }
  if (function != Function::kMin && function != Function::kMax) return std::nullopt;
  if (gap.highest <= 0) return function == Function::kMin ? a : b;
  if (gap.lowest >= 0) return function == Function::kMin ? b : a;
  return std::nullopt;
}

Count Counts::combine(Function function, Count a, Count b) {
  if (a.is_constant() && b.is_constant()) return reference::apply_to_integers(function, a.offset, b.offset);
  if (const std::optional<Count> result = affine_result(function, a, b)) return *result;
  if (const std::optional<Count> result = chosen_operand(function, a, b)) return *result;
  const auto [entry, is_new] = results_.try_emplace({function, a, b, 0});
  if (is_new) {
    const ValueId first = value(a);
    entry->second =
        variable(g_.combine(function, first, value(b)), interval_of(function, interval(a), interval(b)));
  }
  return entry->second;
}

Count Counts::where(Count condition, Count a, Count b) {
  if (a == b || condition.is_constant()) return condition == 0 ? b : a;
  const auto [entry, is_new] = results_.try_emplace({Function::kWhere, condition, a, b});
  if (is_new) {
    const Values operands{g_.cast(value(condition), ElementType::kBool), value(a), value(b)};
    entry->second =
        variable(g_.emit(op::Elementwise{Function::kWhere}, operands), hull(interval(a), interval(b)));
  }
  return entry->second;
}

Count Counts::product(std::span<const Count> factors) {
  Count result = 1;
  for (const Count factor : factors) result = mul(result, factor);
  return result;
}

}  // namespace mf::lowering
