// A recurrence loops inside its kernel, so the plan does not grow with the sequence, except by a bounded
// number of launches on a GPU.
#include <algorithm>

#include "base/arithmetic.h"
#include "compiler/mir/tensor_lowering.h"

namespace mf {
namespace {

Strided row_major_singles(ValueMap& held, ValueId id) {
  const Value& value = held.graph().value(id);
  const AxisOrder order = row_major_order(value.shape.size());
  const Expression source = held.expression(id);
  const Strided& leaf = source.leaves[0];
  Strided dense = laid_out(leaf.value, value.shape, order);
  bool is_ready = source.is_view() && held.mir().type_of(leaf) == ElementType::kFloat32 && leaf.offset == 0;
  for (const int axis : order)
    is_ready &= value.shape[axis] == 1 || leaf.strides[axis] == dense.strides[axis];
  if (is_ready) return dense;
  dense = held.mir().add_tensor(value.name, ElementType::kFloat32, value.shape, order);
  held.write(value.name, source, dense);
  return dense;
}

// Workgroups cannot wait for each other, so a launch of several steps has one workgroup for each sequence.
// `planned` counts the launches so far.
int64_t steps_a_launch(const op::Recurrence& recurrence, const Shape& result, int64_t planned) {
  // One workgroup reads this many weights in about the time of a launch.
  constexpr int64_t kWeightsOfALaunch = 100'000;
  constexpr int64_t kEnoughSequences = 32;
  constexpr int64_t kMostSingleSteps = 4096;
  // These keep a launch to a small part of the watchdog's time on a weak GPU.
  constexpr int64_t kMostProducts = int64_t{1} << 26;
  constexpr int64_t kMostSteps = 512;
  // Each recurrence takes a small share of what is left of these.
  constexpr int64_t kMostLaunches = 65536;
  constexpr int64_t kShares = 16;
  const int64_t steps = result[0] - recurrence.states();
  const int64_t weights = recurrence.gates() * result[3] * result[3];
  if (weights > kWeightsOfALaunch && result[1] * result[2] < kEnoughSequences &&
      planned + steps <= kMostSingleSteps && recurrence.cell != op::Recurrence::Cell::kGruResettingFirst)
    return 1;
  const int64_t launches = std::max<int64_t>((kMostLaunches - planned) / kShares, 1);
  return std::max(std::clamp<int64_t>(kMostProducts / weights, 1, kMostSteps), ceil_div(steps, launches));
}

}  // namespace

void mir_step(ValueMap& held, const Node& node, const op::Recurrence& recurrence) {
  std::vector inputs{held.view_for_contraction(node.inputs[0], 3), row_major_singles(held, node.inputs[1]),
                     row_major_singles(held, node.inputs[2]), held.view(node.inputs[3])};
  if (node.inputs.size() > 4) inputs.push_back(row_major_singles(held, node.inputs[4]));
  Mir& mir = held.mir();
  const Value& value = held.graph().value(node.output);
  // It carries the states, whose roundings would add up in fp16.
  const Strided result = mir.add_tensor(value.name, ElementType::kFloat32, value.shape, row_major_order(4));
  const int64_t steps = inputs[0].shape[0];
  const int64_t most = mir.plan.target.splits_recurrences
                           ? steps_a_launch(recurrence, value.shape, std::ssize(mir.steps))
                           : steps;
  for (int64_t first = 0; first < steps; first += most) {
    const work::Recurrence work{recurrence, static_cast<int>(first),
                                static_cast<int>(std::min(most, steps - first))};
    mir.steps.push_back({value.name, TensorStep{work}, inputs, result});
  }
  held.hold(node.output, {{result}});
}

}  // namespace mf
