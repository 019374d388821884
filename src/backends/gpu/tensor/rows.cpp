// Steps in which several threads share a result or a row.
#include <algorithm>

#include "backends/gpu/tensor/tensor_kernels.h"
#include "backends/gpu/tensor/walk.h"

namespace mf::gpu {
namespace {

constexpr int kRowThreads = WalkParameters::kThreads;
// The loads that a thread keeps in flight. More gain nothing.
constexpr int kLargestBatch = 4;
// Threads whose loads of 16 bytes fill a cache line between them.
constexpr int kLineThreads = 8;

Walk walk_over_reduced(const TensorStep& step, const work::Reduce& reduce, int width) {
  TensorStep reduced;
  reduced.shape = reduce.extents;
  reduced.output.strides.resize(reduce.extents.size());
  reduced.inputs.emplace_back().strides.assign(step.inputs[0].strides.begin() + std::ssize(step.shape),
                                               step.inputs[0].strides.end());
  return {reduced, reduce.extents.size(), width};
}

// Whether the reduced elements are nearer in memory than those of the next result.
bool is_along_rows(const TensorStep& step, const work::Reduce& reduce) {
  const std::vector<int64_t>& strides = step.inputs[0].strides;
  return step.shape.back() == 1 ||
         (reduce.extents.back() > 1 && std::abs(strides.back()) < std::abs(strides[step.shape.size() - 1]));
}

}  // namespace

StepKernel kernel_for(const TensorStep& step, const work::Reduce& reduce, const DeviceCaps& /*caps*/) {
  LaunchWriter launch(step, "reduce");
  const bool along_rows = is_along_rows(step, reduce);
  const Walk results(step, step.shape.size(), along_rows ? 1 : kQuad);
  const Walk reduced = walk_over_reduced(step, reduce, along_rows ? kQuad : 1);
  results.store(launch);
  launch.store(reduced.records);
  (along_rows ? reduced : results).describe_runs(launch);
  launch.set_aligned(1, along_rows ? reduced.has_aligned_runs(1) && results.has_aligned_places(1)
                                   : results.has_aligned_runs(1) && reduced.has_aligned_places(1));
  for (const int slot : {0, 2}) launch.set_aligned(slot, !along_rows && results.has_aligned_runs(slot));

  // Neighbouring threads should read neighbouring elements, and there should be enough threads.
  const int wanted =
      power_of_two(kEnoughThreads / results.count(), along_rows ? kLineThreads : 1,
                   along_rows ? kRowThreads : kRowThreads / power_of_two(results.count(), 1, kLineThreads));
  const int sharers = power_of_two(ceil_div(reduced.count(), 2), 1, wanted);
  launch.set(id::kInputCount, step.inputs.size());
  launch.set(id::kKind, reduce.kind);
  launch.set(id::kInnerRank, reduced.rank());
  launch.set(id::kIsAlongRows, along_rows);
  launch.set(id::kBatch, reduced.count() >= kLargestBatch * sharers ? kLargestBatch : 1);
  return launch.finish(WalkParameters(results, {sharers, reduced.count(), bits_of(reduce.scale)}),
                       ceil_div<int64_t>(results.count(), kRowThreads / sharers));
}

StepKernel kernel_for(const TensorStep& step, const work::Normalize& normalize, const DeviceCaps& /*caps*/) {
  // Each sharer adds up all the sharers' parts, so with enough rows it is better to read twice.
  constexpr int kUsualSharers = 64;
  LaunchWriter launch(step, "normalize");
  const Walk rows(step, step.shape.size() - 1, 1);
  const int length = narrow(step.shape.back());
  const int runs = ceil_div(length, kQuad);
  const int sharers = power_of_two(ceil_div(runs, kLargestBatch), kQuad,
                                   power_of_two(kEnoughThreads / rows.count(), kUsualSharers, kRowThreads));
  const int batch = std::min(ceil_div(runs, sharers), kLargestBatch);
  rows.store(launch);
  for (const int slot : {0, 1}) launch.set_aligned(slot, rows.has_aligned_places(slot));
  launch.set(id::kIsRagged, length % kQuad != 0);
  launch.set(id::kKind, normalize.kind);
  launch.set(id::kSharers, sharers);
  launch.set(id::kBatch, batch);
  launch.set(id::kHasMoreBatches, runs > batch * sharers);
  launch.set(id::kHasScale, !normalize.scale.empty());

  std::vector<float> affine(2 * round_up<size_t>(normalize.scale.size(), kQuad));
  for (size_t i = 0; i < normalize.scale.size(); ++i) {
    const size_t place = i / kQuad * 2 * kQuad + i % kQuad;
    affine[place] = normalize.scale[i];
    affine[place + kQuad] = normalize.bias[i];
  }
  launch.store(affine);
  return launch.finish(
      WalkParameters(rows, {length, bits_of(normalize.epsilon), kQuad * sharers * batch, kQuad * sharers}),
      ceil_div<int64_t>(rows.count(), kRowThreads / sharers));
}

}  // namespace mf::gpu
