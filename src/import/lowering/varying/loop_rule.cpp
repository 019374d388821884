// A Loop is unrolled. An iteration that only a run can rule out is computed anyway, and its results dropped.
#include <algorithm>

#include "import/lowering/varying/rules.h"

namespace mf::lowering {
namespace {

// The most iterations that depend on the data, unless the caller gives a bound. Detectors give fewer results.
constexpr int64_t kMostUncertainIterations = 1024;

Count truth_of(VaryingNode& v, const Padded& condition) {
  require(!varies(condition.extents) && v.g.count(condition.value) == 1, "a condition must have one element");
  return v.padding.tracer.elements(v.g.cast(condition.value, ElementType::kBool)).value().front();
}

// Whether to unroll this iteration. If not, a run that reaches it fails.
bool is_within_bound(VaryingNode& v, int64_t iteration, Count runs) {
  if (runs.is_constant() || iteration < v.given_bound().value_or(kMostUncertainIterations)) return true;
  if (!v.given_bound()) v.padding.ask_for_bound("its number of iterations");
  v.expect_within_bound(v.counts.equal(runs, 0));
  return false;
}

// An iteration that a run may never reach need not be valid, as one that indexes past the last row is not.
// The result is then empty, and only a run that does reach it fails.
std::vector<Padded> lower_iteration(VaryingNode& v, const std::vector<Padded>& parameters, Count runs,
                                    bool must_be_valid) {
  const std::string name = v.g.current_name();
  const Checks::Subject subject = v.checks.subject;
  std::vector<Padded> results;
  std::string complaint;
  try {
    results = v.body(parameters, runs);
  } catch (const Error& error) {
    if (must_be_valid || error.fault() != Fault::kInvalidModel) throw;
    complaint = error.what();
  }
  v.g.name_values(name);
  v.checks.subject = subject;
  if (results.empty()) v.checks.expect_equal(runs, 0, complaint);
  return results;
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
  // Only the ONNX reader lays out a body; a builder's Loop has none.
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
    const std::vector<Padded> given =
        lower_iteration(v, parameters, runs, iteration == 0 || runs.is_constant());
    if (given.empty()) break;
    // The next iteration takes these whether this one counts or not, so a counter stays a constant.
    std::copy_n(given.begin() + 1, carried, parameters.begin() + 1);
    for (size_t i = 0; i < carried; ++i) {
      if (v.node.wants_output(i)) results[i] = v.padding.either(runs, parameters[1 + i], results[i]);
    }
    for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(given[1 + carried + i]);
    each_runs.push_back(runs);
    goes_on = v.counts.min(goes_on, truth_of(v, given[0]));
  }
  // The caller's bound then counts iterations, and says nothing of the results' lengths.
  if (varies(each_runs)) v.drop_bound();
  for (size_t i = 0; i < outputs; ++i) {
    if (i == 0 || v.node.wants_output(i))
      v.set_output(i, i < carried ? results[i] : stacked(v, scans[i - carried], each_runs));
  }
  return v.further_output(0);
}

constexpr OperatorRow kLoopRows[] = {{"Loop", nullptr, "vx*", "", "unrolled"}};
constexpr VaryingRule kLoopRules[] = {{"Loop", loop_rule}};

}  // namespace

Rows loop_operators() { return kLoopRows; }
VaryingRules loop_rules() { return kLoopRules; }

}  // namespace mf::lowering
