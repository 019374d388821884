#include "import/lowering/varying/intervals.h"

#include <algorithm>
#include <cmath>

namespace mf::lowering {
namespace {

template <class Combine>
Interval over_corners(Interval a, Interval b, const Combine& combine) {
  const auto [lowest, highest] = std::minmax({combine(a.lowest, b.lowest), combine(a.lowest, b.highest),
                                              combine(a.highest, b.lowest), combine(a.highest, b.highest)});
  return {lowest, highest};
}

Interval quotient_interval(Interval a, Interval b) {
  if (b.lowest >= 1)
    return over_corners(a, b, [](double x, double y) { return std::isinf(y) ? 0 : std::trunc(x / y); });
  const double size = std::max(-a.lowest, a.highest);
  return {a.lowest >= 0 && b.lowest >= 0 ? 0 : -size, size};
}

Interval truth_interval(bool always, bool never) { return {always ? 1.0 : 0.0, never ? 0.0 : 1.0}; }

}  // namespace

Interval hull(Interval a, Interval b) {
  return {std::min(a.lowest, b.lowest), std::max(a.highest, b.highest)};
}

Interval interval_of(Function function, Interval a, Interval b) {
  // Ends that overflow to the far infinity would give NaN further on.
  constexpr double kFar = 0x1p64;
  for (Interval* each : {&a, &b}) *each = {std::min(each->lowest, kFar), std::max(each->highest, -kFar)};
  switch (function) {
    case Function::kAdd: return {a.lowest + b.lowest, a.highest + b.highest};
    case Function::kSub: return {a.lowest - b.highest, a.highest - b.lowest};
    case Function::kMul:
      return over_corners(a, b, [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; });
    case Function::kDiv: return quotient_interval(a, b);
    case Function::kModulo:
    case Function::kRemainder:
      return a.lowest >= 0 && b.lowest >= 0 ? Interval{0, std::min(a.highest, b.highest)} : Interval{};
    case Function::kMin: return {std::min(a.lowest, b.lowest), std::min(a.highest, b.highest)};
    case Function::kMax: return {std::max(a.lowest, b.lowest), std::max(a.highest, b.highest)};
    case Function::kEqual: return truth_interval(false, a.highest < b.lowest || b.highest < a.lowest);
    case Function::kLess: return truth_interval(a.highest < b.lowest, a.lowest >= b.highest);
    case Function::kLessOrEqual: return truth_interval(a.highest <= b.lowest, a.lowest > b.highest);
    default: return {};
  }
}

Interval interval_of(ElementType type) {
  switch (type) {
    case ElementType::kFloat32: return {-0x1p24, 0x1p24};
    case ElementType::kFloat16: return {-0x1p11, 0x1p11};
    case ElementType::kInt8: return {INT8_MIN, INT8_MAX};
    case ElementType::kUint8: return {0, UINT8_MAX};
    case ElementType::kInt32: return {INT32_MIN, INT32_MAX};
    case ElementType::kBool: return {0, 1};
    case ElementType::kInt64: break;
  }
  return {};
}

Interval Intervals::of(ValueId id, int depth) {
  if (is_float(g_.type(id))) return {};
  if (const auto found = found_.find(id); found != found_.end()) return found->second;
  const Interval held = interval_of(g_.type(id));
  Interval result = held;
  if (const Node* node = g_.producer(id); node != nullptr) {
    if (depth < kDeepestTrace) result = of_result(*node, depth + 1);
  } else if (g_.is_known(id) && g_.count(id) > 0) {
    const auto [lowest, highest] = std::ranges::minmax(g_.ints(id));
    result = {static_cast<double>(lowest), static_cast<double>(highest)};
  }
  if (result.lowest < held.lowest || result.highest > held.highest) result = held;
  return found_[id] = result;
}

Interval Intervals::of_result(const Node& node, int depth) {
  const auto input = [&](size_t index) { return of(node.inputs[index], depth); };
  const auto up_to = [](int64_t highest) { return Interval{0, static_cast<double>(highest)}; };
  if (op::is_view(node.op) || op::is_one_of<op::Cast>(node.op)) return input(0);
  if (op::is_one_of<op::Gather>(node.op)) return hull(input(0), up_to(0));
  const auto below = [&](int64_t end) { return up_to(std::max<int64_t>(end, 1) - 1); };
  if (op::is_one_of<op::TopK>(node.op)) return below(g_.extent(node.inputs[0], 1));
  if (op::is_one_of<op::Suppress>(node.op)) return up_to(g_.extent(node.inputs[0], 1));
  if (const auto* non_zero = std::get_if<op::NonZero>(&node.op))
    return below(std::ranges::max(non_zero->shape));
  if (op::is_one_of<op::Concat>(node.op)) {
    Interval all = input(0);
    for (size_t i = 1; i < node.inputs.size(); ++i) all = hull(all, input(i));
    return all;
  }
  if (const auto* resample = std::get_if<op::Resample>(&node.op))
    return hull(input(0), {resample->fill, resample->fill});
  if (const auto* reduce = std::get_if<op::Reduce>(&node.op)) {
    using enum op::Reduce::Kind;
    const int64_t terms = g_.count(node.inputs[0]) / std::max<int64_t>(g_.count(node.output), 1);
    if (reduce->kind == kArgMax) return below(terms);
    if (reduce->kind == kSum) return interval_of(Function::kMul, input(0), up_to(terms));
    return terms > 0 && (reduce->kind == kMin || reduce->kind == kMax) ? input(0) : Interval{};
  }
  const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
  if (elementwise == nullptr || node.inputs.size() == 1) return {};
  if (elementwise->function == Function::kWhere) return hull(input(1), input(2));
  return interval_of(elementwise->function, input(0), input(1));
}

}  // namespace mf::lowering
