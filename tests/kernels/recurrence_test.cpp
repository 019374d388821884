// Recurrent layers, on every back end, against the reference evaluator.
#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "support/tensor_harness.h"

namespace mf::test {
namespace {

using enum ElementType;
using enum Function;
using Cell = op::Recurrence::Cell;

class RecurrenceKernels : public testing::TestWithParam<KernelSet> {
 protected:
  static op::Recurrence usual(Cell cell) {
    return {.cell = cell,
            .runs_back = true,
            .activations = {{{cell == Cell::kPlain ? kTanh : kSigmoid}, {kTanh}, {kTanh}}}};
  }

  static Plan check(const op::Recurrence& recurrence, int64_t steps, const std::vector<int64_t>& lengths,
                    int64_t directions, int64_t hidden, bool has_peepholes = false) {
    constexpr int64_t kPanel = op::Recurrence::kPanel;
    TensorCase net;
    const int64_t batch = std::ssize(lengths);
    const double reach = 1 / std::sqrt(static_cast<double>(hidden));
    std::vector operands{
        net.add(op::Transpose{{1, 0, 2, 3}},
                {net.input({batch, steps, directions, recurrence.gates() * hidden})}),
        net.constant(net.draw({directions, recurrence.gates(), ceil_div(hidden, kPanel), hidden, kPanel},
                              kFloat32, -reach, reach)),
        net.input({recurrence.states(), batch, directions, hidden}),
        net.input(Tensor::from_integers({batch}, lengths, kInt32))};
    if (has_peepholes || recurrence.cell == Cell::kGru)
      operands.push_back(net.input({directions, has_peepholes ? 3 : 1, hidden}));
    return expect_tensors_match(GetParam(), net.output(net.add(recurrence, operands)));
  }
};

TEST_P(RecurrenceKernels, RunEveryCellBothWays) {
  for (const Cell cell : {Cell::kPlain, Cell::kLstm, Cell::kGru, Cell::kGruResettingFirst}) {
    SCOPED_TRACE(static_cast<int>(cell));
    check(usual(cell), 4, {4, 1, 0, 3, 4, 4, 9, -2, 2, 4}, 2, 90);
  }
}

TEST_P(RecurrenceKernels, TakeAnLstmsOptions) {
  const op::Recurrence recurrence{
      .cell = Cell::kLstm,
      .activations = {{{kHardSigmoid, 0.3F, 0.4F}, {kScaledTanh, 2, 0.7F}, {kSoftsign}}},
      .clip = 0.8F,
      .couples_gates = true};
  check(recurrence, 3, std::vector<int64_t>(27, 3), 1, 7, true);
}

// A GPU takes a launch for each step, and a CPU's threads share each.
TEST_P(RecurrenceKernels, ShareTheStepsOfAWideLayer) {
  check(usual(Cell::kLstm), 4, {3}, 1, 200, true);
  check(usual(Cell::kGru), 3, {3, 2}, 2, 210);
}

TEST_P(RecurrenceKernels, CarryTheStatesOfALongSequenceInFewLaunches) {
  const Plan plan = check(usual(Cell::kLstm), 1100, {1100, 600}, 2, 5);
  const auto recurs = [](const Step& step) {
    return std::holds_alternative<work::Recurrence>(std::get<TensorStep>(step.operation).work);
  };
  EXPECT_EQ(std::ranges::count_if(plan.steps, recurs), plan.target.splits_recurrences ? 3 : 1);
}

INSTANTIATE_TEST_SUITE_P(All, RecurrenceKernels, testing::ValuesIn(tensor_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

}  // namespace
}  // namespace mf::test
