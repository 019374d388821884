// Sizes the submissions of a blocking run. A driver resets a GPU that spends two seconds on one, and what a
// device says of itself does not tell its speed. So an executor starts small, and grows by what it measures.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "backends/gpu/kernel.h"
#include "compiler/schedule.h"

namespace mf::gpu {

// The amount of work in a launch, as the pacer counts it: about the arithmetic that a weak GPU could do
// meanwhile.
double paced_cost(const Plan& plan, const Launch& launch);

// For one thread at a time.
class Pacer {
 public:
  // The most that the next submission should hold.
  [[nodiscard]] double budget() const { return budget_; }
  // Whether one launch may take so long that it is worth compiling its kernel again to divide it.
  [[nodiscard]] bool is_dangerous(double cost) const;
  // Of a submission that has finished.
  void note(double cost, double seconds);

 private:
  [[nodiscard]] double cost_per_second() const { return seconds_ > 0 ? cost_ / seconds_ : 0; }

  double budget_ = 1e9;  // A fraction of a second, even for a software driver.
  double largest_ = 0;
  // Sums over recent submissions, in which each counts for half as much as the next.
  double cost_ = 0;
  double seconds_ = 0;
};

// Calls visit(launch, cost): for a convolution on blocked tensors that exceeds the budget, with one band of
// its rows after another, and for any other launch once. The bands together give the same bits as the whole.
template <class Visit>
void for_each_band(const Plan& plan, const Launch& launch, const Pacer& pacer, const Visit& visit) {
  constexpr int kGranule = 16;  // Even, as upsampling needs, and the height of the kernels' tallest tile.
  const double cost = paced_cost(plan, launch);
  if (cost <= pacer.budget() || !std::holds_alternative<ConvStep>(plan.steps[launch.step].operation))
    return visit(launch, cost);
  const double cost_per_row = cost / launch.region.height();
  for (Launch band = launch; band.region.y0 < launch.region.y1; band.region.y0 = band.region.y1) {
    const auto rows = static_cast<int>(std::min<double>(pacer.budget() / cost_per_row, kMaxImageSide));
    band.region.y1 = std::min(band.region.y0 + std::max(rows / kGranule, 1) * kGranule, launch.region.y1);
    visit(band, cost_per_row * band.region.height());
  }
}

// Calls visit(range, cost) for ranges that each fit the budget, and together hold all of `groups`.
template <class Visit>
void for_each_range(std::array<uint32_t, 3> groups, double cost, const Pacer& pacer, const Visit& visit) {
  const auto axis = std::ranges::max_element(groups) - groups.begin();
  const double cost_per_layer = cost / groups[axis];
  for (GroupRange range{.count = groups}; range.first[axis] < groups[axis];
       range.first[axis] += range.count[axis]) {
    range.count[axis] = static_cast<uint32_t>(
        std::clamp<double>(pacer.budget() / cost_per_layer, 1, groups[axis] - range.first[axis]));
    visit(range, cost_per_layer * range.count[axis]);
  }
}

}  // namespace mf::gpu
