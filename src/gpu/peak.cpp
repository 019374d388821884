#include "gpu/peak.h"

#include <chrono>

namespace mf::gpu {

PeakTrial::PeakTrial(const Abilities& abilities, ElementType precision) {
  if (!abilities.uses_matrices(precision)) return;
  const MatrixShape shape = abilities.matrices->shape;
  kernel_ = {.code = "matrix_peak_" + shape.name(), .subgroup_size = abilities.matrices->lanes};
  products_a_thread_ = shape.block * shape.block * shape.columns / kernel_.subgroup_size;
}

double PeakTrial::measure(const std::function<void(const Parameters&, uint32_t)>& run) const {
  constexpr int kChains = 16;  // As in the kernels.
  // Enough groups to fill the largest GPU many times. Runs grow until submitting one costs under 1% of it,
  // and go on until the clock has risen.
  constexpr uint32_t kGroups = 16384;
  constexpr double kLongRunSeconds = 0.02;
  constexpr double kTotalSeconds = 1;
  Parameters parameters{.region = {.x0 = 1}, .requested_scale = 0.37F};
  double best = 0;
  for (double total = 0; total < kTotalSeconds;) {
    const auto start = std::chrono::steady_clock::now();
    run(parameters, kGroups);
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    best = std::max(best,
                    2.0 * kGroups * kThreads * kChains * products_a_thread_ * parameters.region.x0 / seconds);
    if (seconds < kLongRunSeconds) parameters.region.x0 *= 2;
    total += seconds;
  }
  return best;
}

}  // namespace mf::gpu
