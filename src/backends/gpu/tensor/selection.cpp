// Steps that choose elements by their values.
#include <algorithm>

#include "backends/gpu/tensor/launches.h"
#include "backends/gpu/tensor/tensor_kernels.h"

namespace mf::gpu {
namespace {

// As kernels/tensor/selection.slang has them.
struct SelectionParameters {
  static constexpr int kThreads = 256;

  SelectionParameters(const TensorStep& step, std::initializer_list<int64_t> numbers) {
    for (int slot = 0; slot < slot_count(step); ++slot) {
      const Operand& operand = operand_at(step, slot);
      places.at(slot)[0] = narrow(operand.offset);
      std::ranges::transform(operand.strides, &places.at(slot)[1], narrow<int64_t>);
    }
    std::ranges::transform(numbers, own.begin(), narrow<int64_t>);
  }

  std::array<std::array<int32_t, 4>, 5> places{};
  std::array<int32_t, 12> own{};
};

}  // namespace

StepKernel kernel_for(const TensorStep& step, const work::TopK& top, const DeviceCaps& /*caps*/) {
  const bool merges = top.merged_span != 0;
  LaunchWriter launch(step, merges ? "top_k_merge" : "top_k");
  const int64_t span = merges ? top.merged_span : top.span;
  const int64_t runs_a_row = ceil_div(top.length, span);
  const int64_t runs = step.shape[0] * runs_a_row;
  const int64_t groups =
      merges ? ceil_div<int64_t>(runs * std::min(step.shape[2], span), SelectionParameters::kThreads)
             : ceil_div(runs, kSortedSpan / span);
  return launch.finish(
      SelectionParameters(step, {top.length, span, runs_a_row, runs, step.shape[2], top.largest ? -1 : 0}),
      groups);
}

StepKernel kernel_for(const TensorStep& step, const work::NonZero& non_zero, const DeviceCaps& /*caps*/) {
  LaunchWriter launch(step, "non_zero");
  SelectionParameters parameters(step, {non_zero.blocks, non_zero.length, step.shape[0], step.shape[1]});
  std::ranges::transform(non_zero.extents, &parameters.own[4], narrow<int64_t>);
  return launch.finish(parameters, non_zero.blocks);
}

StepKernel kernel_for(const TensorStep& step, const work::Suppress& suppress, const DeviceCaps& /*caps*/) {
  LaunchWriter launch(step, "suppress");
  return launch.finish(
      SelectionParameters(step, {step.shape[0], step.shape[1], step.shape[2], suppress.boxes}),
      step.shape[0] * step.shape[1]);
}

StepKernel kernel_for(const TensorStep& step, const work::Invert& invert, const DeviceCaps& /*caps*/) {
  LaunchWriter launch(step, "invert");
  return launch.finish(SelectionParameters(step, {invert.targets, step.shape[0]}),
                       ceil_div<int64_t>(invert.targets, SelectionParameters::kThreads));
}

}  // namespace mf::gpu
