// Arithmetic on integers that only a run knows, such as the number of detections. Each has an interval, which
// gives the upper bounds to plan for.
#pragma once

#include <compare>
#include <map>
#include <tuple>

#include "import/lowering/varying/intervals.h"

namespace mf::lowering {

// offset + scale * variable. In this form n + (300 - n) is a constant, and 4 n / 4 is n again, at no cost.
struct Count {
  Count(int64_t constant = 0) : offset(constant) {}
  Count(ValueId scalar, int64_t factor, int64_t term)
      : offset(term), scale(factor), variable(factor == 0 ? kAbsent : scalar) {}

  [[nodiscard]] bool is_constant() const { return scale == 0; }
  auto operator<=>(const Count&) const = default;

  int64_t offset = 0;
  int64_t scale = 0;
  ValueId variable = kAbsent;  // An int64 scalar.
};

// A tensor's true extents. Its shape in the graph has the upper bound of each.
using Extents = std::vector<Count>;

class Counts {
 public:
  explicit Counts(Emitter& g) : g_(g) {}

  // Of a tensor with one element.
  Count variable(ValueId scalar, Interval interval);
  [[nodiscard]] Interval interval(Count count) const;

  // As an int64 scalar, and as an int64 vector.
  ValueId value(Count count);
  ValueId list(const Extents& counts);

  // A comparison gives 0 or 1.
  Count combine(Function function, Count a, Count b);
  Count add(Count a, Count b) { return combine(Function::kAdd, a, b); }
  Count sub(Count a, Count b) { return combine(Function::kSub, a, b); }
  Count mul(Count a, Count b) { return combine(Function::kMul, a, b); }
  Count div(Count a, Count b) { return combine(Function::kDiv, a, b); }
  Count min(Count a, Count b) { return combine(Function::kMin, a, b); }
  Count max(Count a, Count b) { return combine(Function::kMax, a, b); }
  Count less(Count a, Count b) { return combine(Function::kLess, a, b); }
  Count equal(Count a, Count b) { return combine(Function::kEqual, a, b); }
  Count clamp(Count count, Count lowest, Count highest) { return min(max(count, lowest), highest); }
  // For a count that is not negative.
  Count div_up(Count count, int64_t divisor) { return div(add(count, divisor - 1), divisor); }
  Count where(Count condition, Count a, Count b);
  Count product(std::span<const Count> factors);

 private:
  [[nodiscard]] std::optional<Count> chosen_operand(Function function, Count a, Count b) const;

  Emitter& g_;
  std::map<ValueId, Interval> intervals_;
  std::map<Count, ValueId> values_;
  // So that the same arithmetic on the same counts gives an equal count.
  std::map<std::tuple<Function, Count, Count, Count>, Count> results_;
};

}  // namespace mf::lowering
