// A Loop is unrolled. An iteration that only a run can rule out is computed anyway, and its results dropped.
#include <algorithm>

#include "import/lowering/varying/rules.h"

namespace mf::lowering {
namespace {

// Without the caller's bound: as many as a detector has results.
constexpr int64_t kMostUncertainIterations = 1024;

Count truth_of(VaryingNode& v, const Padded& condition) {
  require(!varies(condition.extents) && v.g.count(condition.value) == 1, "a condition must have one element");
  return v.padding.tracer.elements(v.g.cast(condition.value, ElementType::kBool)).value().front();
}

// Whether an iteration that may run has room.
bool is_within_bound(VaryingNode& v, int64_t iteration, Count runs) {
  if (runs.is_constant() || iteration < v.given_bound().value_or(kMostUncertainIterations)) return true;
  if (!v.given_bound()) v.padding.ask_for_bound("its number of iterations");
  v.expect_within_bound(v.counts.equal(runs, 0));
  return false;
}

Padded stacked(VaryingNode& v, const std::vector<Padded>& parts, const Extents& runs) {
  const Extents& extents = parts[0].extents;
  const Shape row = joined({{1}, v.padding.bounds(extents)});
  Padded all{kAbsent, {0}};
  Values rows;
  for (size_t i = 0; i < parts.size(); ++i) {
    rows.push_back(v.g.reshape(v.padding.fitted(parts[i].value, extents), row));
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      v.checks.expect(v.counts.where(runs[i], v.counts.equal(parts[i].extents[axis], extents[axis]), 1),
                      "its iterations give results of different shapes");
    }
    all.extents[0] = v.counts.add(all.extents[0], runs[i]);
  }
  all.value = v.g.concat(rows, 0);
  std::ranges::copy(extents, std::back_inserter(all.extents));
  return all;
}

Padded loop_rule(VaryingNode& v) {
  using namespace loop_inputs;
  const size_t outputs = v.node.output_count();
  const size_t carried = v.node.input_count() - kCarried - outputs;
  // Only a file can give it one.
  require(v.node.input_count() >= kCarried + outputs && carried <= outputs, "it has no body");
  const Count trips = v.node.has_input(kTrips) ? v.count_in(kTrips) : INT64_MAX;
  Count goes_on = v.node.has_input(kFirstCondition) ? truth_of(v, v.input(kFirstCondition)) : 1;
  const Shape number_shape = v.g.shape(v.node.input(kIteration));
  std::vector<Padded> parameters;
  for (size_t i = kIteration; i < kCarried + carried; ++i) parameters.push_back(v.input(i));
  std::vector<Padded> results(parameters.begin() + 1, parameters.end());
  std::vector<std::vector<Padded>> scans(outputs - carried);

  Extents each_runs;
  for (int64_t iteration = 0;; ++iteration) {
    const Count runs = v.counts.min(goes_on, v.counts.less(iteration, trips));
    // Even an empty scan needs the shape of an iteration's result.
    const bool is_needed = iteration == 0 && !scans.empty();
    if ((runs == 0 || !is_within_bound(v, iteration, runs)) && !is_needed) break;
    parameters[0].value = v.g.reshape(v.counts.value(iteration), number_shape);
    const std::vector<Padded> given = v.body(parameters, runs);
    // The next iteration takes these whether this one counts or not, so a counter stays a constant.
    std::copy_n(given.begin() + 1, carried, parameters.begin() + 1);
    for (size_t i = 0; i < carried; ++i) results[i] = v.padding.either(runs, parameters[1 + i], results[i]);
    for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(given[1 + carried + i]);
    each_runs.push_back(runs);
    goes_on = v.counts.min(goes_on, truth_of(v, given[0]));
  }
  for (size_t i = 0; i < outputs; ++i) {
    if (i == 0 || v.node.wants_output(i))
      v.set_output(i, i < carried ? results[i] : stacked(v, scans[i - carried], each_runs));
  }
  return v.further_output(0);
}

constexpr OperatorRow kLoopRows[] = {{"Loop", nullptr, "vvvx*", "", "unrolled"}};
constexpr VaryingRule kLoopRules[] = {{"Loop", loop_rule}};

}  // namespace

Rows loop_operators() { return kLoopRows; }
VaryingRules loop_rules() { return kLoopRules; }

}  // namespace mf::lowering
