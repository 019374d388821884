// The host's side of kernels/tensor/recurrence.slang.
#include "backends/gpu/tensor/launches.h"
#include "backends/gpu/tensor/tensor_kernels.h"

namespace mf::gpu {
namespace {

struct RecurrenceParameters {
  std::array<int32_t, 4> projections;  // The offset and the strides.
  std::array<float, 4> activation_a;
  std::array<float, 4> activation_b;
  int32_t lengths_offset, lengths_stride;
  int32_t steps, batch, directions, hidden;
  int32_t first, end;
  int32_t parts, passes;
  int32_t runs_back;
  float clip;
};

}  // namespace

StepKernel kernel_for(const TensorStep& step, const work::Recurrence& part, const DeviceCaps& /*caps*/) {
  // With the partial sums, all the shared memory that WebGPU promises.
  constexpr int kSharedStates = 3072;
  constexpr int kThreads = 256;
  constexpr int kPanel = op::Recurrence::kPanel;
  const op::Recurrence& recurrence = part.operation;
  const bool resets_first = recurrence.cell == op::Recurrence::Cell::kGruResettingFirst;
  const int hidden = narrow(step.shape[3]);
  if (const int most = resets_first ? kSharedStates / 2 : kSharedStates; hidden > most)
    fail(Fault::kUnsupported, "its hidden size is ", hidden, "; on a GPU the limit is ", most);
  // A lone step has no state to pass on, so each pass can have a workgroup of its own.
  const bool spreads = part.count == 1 && !resets_first;
  const int slices = spreads ? 16 : 4;
  const int passes = ceil_div(hidden, kThreads / (kPanel / kQuad) / slices / recurrence.gates() * kPanel);

  LaunchWriter launch(step, "recurrence");
  launch.set(id::kKind, recurrence.cell);
  launch.set(id::kInputCount, step.inputs.size());
  launch.set(id::kDepthSlices, slices);
  launch.set(id::kCouplesGates, recurrence.couples_gates);
  const Operand& projections = step.inputs[0];
  RecurrenceParameters parameters{
      .projections = {narrow(projections.offset), narrow(projections.strides[0]),
                      narrow(projections.strides[1]), narrow(projections.strides[2])},
      .lengths_offset = narrow(step.inputs[3].offset),
      .lengths_stride = narrow(step.inputs[3].strides[0]),
      .steps = narrow(step.shape[0]) - recurrence.states(),
      .batch = narrow(step.shape[1]),
      .directions = narrow(step.shape[2]),
      .hidden = hidden,
      .first = part.first,
      .end = part.first + part.count,
      .parts = spreads ? passes : 1,
      .passes = spreads ? 1 : passes,
      .runs_back = recurrence.runs_back ? 1 : 0,
      .clip = recurrence.clip};
  for (int i = 0; i < std::ssize(recurrence.activations); ++i) {
    launch.set(id::kFirstActivation + i, recurrence.activations[i].function);
    parameters.activation_a[i] = recurrence.activations[i].a;
    parameters.activation_b[i] = recurrence.activations[i].b;
  }
  const int64_t sequences = step.shape[1] * step.shape[2];
  return launch.finish(parameters, sequences * parameters.parts,
                       2.0 * static_cast<double>(sequences) * part.count * recurrence.gates() *
                           round_up(hidden, kPanel) * hidden);
}

}  // namespace mf::gpu
