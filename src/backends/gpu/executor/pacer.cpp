#include "backends/gpu/executor/pacer.h"

#include "compiler/cost.h"

namespace mf::gpu {

double paced_cost(const Plan& plan, const Launch& launch) {
  // A weak GPU is short of arithmetic more than of bandwidth. With a strong one's ratio, the copies that
  // start a job would make it seem fast, and the convolutions after them would get too long a submission.
  constexpr double kFlopsPerByte = 4;
  return written_flops(plan, launch) + kFlopsPerByte * moved_bytes(plan, launch);
}

bool Pacer::is_dangerous(double cost) const {
  constexpr double kAlwaysSafeCost = 1e10;  // Under a second on the weakest GPU.
  constexpr double kSafeSeconds = 0.5;
  return cost > std::max(kAlwaysSafeCost, kSafeSeconds * cost_per_second());
}

void Pacer::note(double cost, double seconds) {
  // A twentieth of the watchdog's time, since kernels differ in speed and clocks fall. It also keeps progress
  // moving, and a job that takes less goes in one submission.
  constexpr double kAimSeconds = 0.1;
  // A short submission says little about a far longer one, which has other kernels.
  constexpr double kMostGrowth = 16;
  // With less, a submission's fixed cost would be measured as slowness, and shrink the next one further.
  constexpr double kLeastBudget = 5e7;
  if (cost <= 0 || seconds <= 0) return;
  cost_ = cost_ / 2 + cost;
  seconds_ = seconds_ / 2 + seconds;
  largest_ = std::max(largest_, cost);
  budget_ = std::max(std::min(kAimSeconds * cost_per_second(), kMostGrowth * largest_), kLeastBudget);
}

}  // namespace mf::gpu
