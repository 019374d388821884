// The host's side of kernels/tensor/patch_conv.slang.
#include <algorithm>

#include "backends/gpu/tensor/conv_launch.h"

namespace mf::gpu {
namespace {

constexpr int kPatchThreads = 128;
constexpr int kPatchWidth = 16;
constexpr int64_t kEnoughPatches = 256;  // Two for each multiprocessor of an H100.
constexpr int kPatchRuns = 1024;         // Of 16 bytes, in shared memory.

struct PatchShare {
  int rows = 0;
  int quads = 0;
  int column_threads = 0;

  [[nodiscard]] int height() const { return kPatchThreads / kPatchWidth / column_threads * rows; }
  [[nodiscard]] int group_quads() const { return quads * column_threads; }
};

// From the most sums a thread to the fewest.
constexpr PatchShare kPatchShares[] = {{4, 2, 4}, {4, 2, 2}, {4, 2, 1}, {4, 1, 4}, {4, 1, 2},
                                       {4, 1, 1}, {2, 1, 4}, {2, 1, 2}, {2, 1, 1}, {1, 1, 4}};

// For one run of each tap's channels.
int64_t staged_runs(const PatchShare& share, const op::Conv& geometry, Extent taps) {
  const int64_t width = int64_t{kPatchWidth - 1} * (taps.width == 1 ? 1 : geometry.stride[1]) +
                        int64_t{taps.width - 1} * geometry.dilation[1] + 1;
  const int64_t height =
      int64_t{share.height() - 1} * geometry.stride[0] + int64_t{taps.height - 1} * geometry.dilation[0] + 1;
  return std::min<int64_t>(width, kPatchRuns) * std::min<int64_t>(height, kPatchRuns) +
         taps.area() * kQuad * share.group_quads();
}

}  // namespace

std::optional<StepKernel> ConvLaunch::finish_patches(const std::string& suffix, int tap_runs,
                                                     const DeviceCaps& caps) {
  const Extent taps{taps_across_, taps_ / taps_across_};
  const int quads = ceil_div(parameters.columns, kQuad);
  const int images = narrow(parameters.rows / parameters.size.area());
  std::optional<PatchShare> chosen;
  std::array<int64_t, 3> groups{};
  int64_t sums = 0;
  for (const PatchShare& share : kPatchShares) {
    if (taps_ == 1 || (chosen && groups[0] * groups[1] * groups[2] >= kEnoughPatches)) break;
    if (staged_runs(share, geometry_, taps) > kPatchRuns || (caps.has_few_registers && share.quads > 1))
      continue;
    const std::array<int64_t, 3> needed{int64_t{groups_} * ceil_div(quads, share.group_quads()),
                                        ceil_div(parameters.size.width, kPatchWidth),
                                        int64_t{images} * ceil_div(parameters.size.height, share.height())};
    const int64_t covered = needed[0] * needed[1] * needed[2] * kPatchThreads * share.rows * share.quads;
    // A third of the sums may be for nothing.
    if (std::ranges::max(needed) > kMostGroups ||
        2 * covered > int64_t{3} * groups_ * quads * parameters.rows)
      continue;
    chosen = share;
    groups = needed;
    sums = covered * kQuad;
  }
  // A long depth is better sliced among few workgroups.
  if (!chosen ||
      (2 * groups[0] * groups[1] * groups[2] < kEnoughPatches && taps_ * tap_runs >= kLongDepthRuns))
    return std::nullopt;

  int slab = std::min(tap_runs, narrow(kPatchRuns / staged_runs(*chosen, geometry_, taps)));
  while (tap_runs % slab != 0) --slab;
  use("patch_conv" + suffix);
  describe(kPatchWidth, "x", chosen->height(), "x", kQuad * chosen->group_quads());
  set(id::kRows, chosen->rows);
  set(id::kQuads, chosen->quads);
  set(id::kColumnThreads, chosen->column_threads);
  set(id::kSlabQuads, slab);
  return finish(
      parameters,
      {static_cast<uint32_t>(groups[0]), static_cast<uint32_t>(groups[1]), static_cast<uint32_t>(groups[2])},
      2.0 * static_cast<double>(sums) * depth());
}

}  // namespace mf::gpu
