#include "import/lowering/varying/checks.h"

namespace mf::lowering {

void Checks::expect(Count holds, const std::string& complaint) {
  if (holds == 1) return;
  for (const ValueId condition : subject.conditions)
    holds = counts_.where(counts_.variable(condition, {0, 1}), holds, 1);
  require(holds != 0, complaint);
  // A code follows from the node alone, so that the plans for other sizes share it.
  const int64_t code = static_cast<int64_t>(subject.number) - static_cast<int64_t>(kMaxNodes) - 1;
  if (holds == 1 || !codes_.emplace(holds, code).second) return;
  std::string& all = complaints_[code];
  // Each iteration of a loop may word the same node's complaint anew.
  constexpr size_t kLongEnough = 512;
  if (all.size() < kLongEnough && all.find(complaint) == std::string::npos)
    all += (all.empty() ? subject.title + ": " : "; or ") + complaint;
}

void Checks::expect_equal(Count a, Count b, const std::string& complaint) {
  expect(counts_.equal(a, b), complaint);
}

void Checks::expect_within(ValueId integers, int64_t lowest, int64_t highest, const std::string& complaint) {
  const Interval known = intervals_.of(integers);
  if (g_.count(integers) == 0 ||
      (known.lowest >= static_cast<double>(lowest) && known.highest <= static_cast<double>(highest)))
    return;
  const ValueId all = g_.reshape(g_.cast(integers, ElementType::kInt64), {g_.count(integers)});
  const auto extreme = [&](op::Reduce::Kind kind) {
    return counts_.variable(g_.reduce(kind, all, {0}), known);
  };
  expect(counts_.combine(Function::kLessOrEqual, lowest, extreme(op::Reduce::Kind::kMin)), complaint);
  expect(counts_.combine(Function::kLessOrEqual, extreme(op::Reduce::Kind::kMax), highest), complaint);
}

Count Checks::status() {
  if (codes_.empty()) return 0;
  Extents outcomes;
  Ints codes;
  for (const auto& [holds, code] : codes_) {
    outcomes.push_back(holds);
    codes.push_back(code);
  }
  const ValueId is_broken = g_.equal(counts_.list(outcomes), counts_.value(0));
  const ValueId found = g_.where(is_broken, g_.int_list(codes), counts_.value(0));
  return counts_.variable(g_.reduce(op::Reduce::Kind::kMin, found, {0}), {-kInfinity, 0});
}

}  // namespace mf::lowering
