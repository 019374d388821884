// Sizes the submissions of a blocking run. A driver resets a GPU that spends two seconds on one, and what a
// device says of itself does not tell its speed. So a runner starts small, and grows by what it measures.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "backends/gpu/kernel.h"
#include "compiler/schedule.h"

namespace mf::gpu {

// The amount of work in a launch, as the pacer counts it: about the arithmetic that a weak GPU could do
// meanwhile.
double paced_effort(const Plan& plan, const Launch& launch);

// For one thread at a time.
class Pacer {
 public:
  // The most that the next submission should hold.
  [[nodiscard]] double budget() const { return budget_; }
  // Whether one launch may take so long that it is worth compiling its kernel again to divide it.
  [[nodiscard]] bool is_dangerous(double effort) const;
  // Of a submission that has finished.
  void note(double effort, double seconds);

 private:
  [[nodiscard]] double effort_a_second() const { return seconds_ > 0 ? effort_ / seconds_ : 0; }

  double budget_ = 1e9;  // A fraction of a second, even for a software driver.
  double largest_ = 0;
  // Sums over recent submissions, in which each counts for half as much as the next.
  double effort_ = 0;
  double seconds_ = 0;
};

// Calls visit(launch, effort): for a convolution on features that exceeds the budget, with one band of its
// rows after another, and for any other launch once. The bands together give the same bits as the whole.
template <class Visit>
void for_each_band(const Plan& plan, const Launch& launch, const Pacer& pacer, const Visit& visit) {
  constexpr int kGranule = 16;  // Even, as upsampling needs, and the height of the kernels' tallest tile.
  const double effort = paced_effort(plan, launch);
  if (effort <= pacer.budget() || !std::holds_alternative<ConvStep>(plan.steps[launch.step].operation))
    return visit(launch, effort);
  const double effort_a_row = effort / launch.region.height();
  for (Launch band = launch; band.region.y0 < launch.region.y1; band.region.y0 = band.region.y1) {
    const auto rows = static_cast<int>(std::min<double>(pacer.budget() / effort_a_row, kMaxImageSide));
    band.region.y1 = std::min(band.region.y0 + std::max(rows / kGranule, 1) * kGranule, launch.region.y1);
    visit(band, effort_a_row * band.region.height());
  }
}

// Calls visit(range, effort) for ranges that each fit the budget, and together hold all of `groups`.
template <class Visit>
void for_each_range(std::array<uint32_t, 3> groups, double effort, const Pacer& pacer, const Visit& visit) {
  const auto axis = std::ranges::max_element(groups) - groups.begin();
  const double effort_a_layer = effort / groups[axis];
  for (GroupRange range{.count = groups}; range.first[axis] < groups[axis];
       range.first[axis] += range.count[axis]) {
    range.count[axis] = static_cast<uint32_t>(
        std::clamp<double>(pacer.budget() / effort_a_layer, 1, groups[axis] - range.first[axis]));
    visit(range, effort_a_layer * range.count[axis]);
  }
}

}  // namespace mf::gpu
