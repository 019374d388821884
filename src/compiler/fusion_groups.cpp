#include "compiler/tiling.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "compiler/regions.h"

namespace mf {
namespace {

// A step joins a fusion group only while halos make it compute at most this much more. Halos double with each
// level of a U-Net, so the exact figure matters little.
constexpr double kMostRecomputation = 1.25;

class FusionGroupFormer {
 public:
  FusionGroupFormer(const Plan& plan, const Readers& readers, int first, int end, Extent tile,
                    uint64_t subtile_bytes)
      : plan_(plan),
        first_(first),
        subtile_bytes_(subtile_bytes),
        readers_(readers),
        windows_(largest_windows(plan, first, end, tile)) {}

  [[nodiscard]] FusionGroup longest_group_ending_at(int end) const {
    const FusionGroup lone{end - 1, end, window(end - 1)};
    FusionGroup group = lone;
    while (group.first > first_) {
      const int id = plan_.steps[group.first - 1].output;
      // A value of half the size is worth taking in: it costs no more sub-tiles, and may lead to a larger
      // one.
      if (whole_bytes(group.first - 1) <= subtile_bytes_ / 2 || readers_[id].back() >= end) break;
      FusionGroup longer{group.first - 1, end};
      longer.subtile = choose_subtile(longer);
      if (recomputation(longer) > kMostRecomputation) break;
      group = longer;
    }
    // With a single sub-tile, a fusion group would only keep its inputs alive for longer.
    return largest_inner_bytes(group) > subtile_bytes_ ? group : lone;
  }

 private:
  [[nodiscard]] Extent window(int step) const { return windows_[step - first_]; }
  [[nodiscard]] uint64_t whole_bytes(int step) const {
    return window_bytes(plan_, plan_.values[plan_.steps[step].output], window(step));
  }

  [[nodiscard]] uint64_t largest_inner_bytes(const FusionGroup& group) const {
    uint64_t largest = 0;
    for (int index = group.first; index < group.end - 1; ++index) {
      largest = std::max(largest, whole_bytes(index));
    }
    return largest;
  }

  [[nodiscard]] Extent choose_subtile(const FusionGroup& group) const {
    const Extent whole = window(group.end - 1);
    const auto count = static_cast<double>(ceil_div(largest_inner_bytes(group), subtile_bytes_));
    // Square sub-tiles have the least halo.
    const double columns = std::clamp(std::round(std::sqrt(count * whole.width / whole.height)), 1.0, count);
    const double rows = std::ceil(count / columns);
    return {snap(group, static_cast<int>(std::ceil(whole.width / columns))),
            snap(group, static_cast<int>(std::ceil(whole.height / rows)))};
  }

  // The next side for which the widest convolution at the fusion group's final resolution fills whole kernel
  // tiles.
  [[nodiscard]] int snap(const FusionGroup& group, int side) const {
    constexpr int kTrialSide = 256;  // Long enough that a halo cannot be mistaken for another resolution.
    const int scale = evaluated_region(plan_.steps[group.end - 1], {0, 0, 1, 1}).width();
    int halo = 0;
    Rect needed{0, 0, kTrialSide, kTrialSide};
    for (int index = group.end - 1; index >= group.first; --index) {
      const Step& step = plan_.steps[index];
      const int excess = evaluated_region(step, needed).width() - kTrialSide * scale;
      if (!std::holds_alternative<ConvStep>(step.operation) || excess < 0 || excess > kTrialSide / 2) break;
      halo = excess;
      needed = input_region(step, 0, needed);
    }
    const int snapped = (round_up(side * scale + halo, plan_.target.subtile_granule) - halo) / scale;
    // An upsampling convolution works on whole pairs of pixels.
    return scale == 1 ? round_up(snapped, 2) : snapped;
  }

  [[nodiscard]] double recomputation(const FusionGroup& group) const {
    const Extent whole = window(group.end - 1);
    const Extent piece = largest_windows(plan_, group.first, group.end, group.subtile)[0];
    const double subtiles = std::max(1.0, static_cast<double>(whole.width) / group.subtile.width) *
                            std::max(1.0, static_cast<double>(whole.height) / group.subtile.height);
    return subtiles * static_cast<double>(piece.area()) / static_cast<double>(window(group.first).area());
  }

  const Plan& plan_;
  int first_;
  uint64_t subtile_bytes_;
  const Readers& readers_;
  std::vector<Extent> windows_;
};

}  // namespace

std::vector<FusionGroup> form_fusion_groups(const Plan& plan, const Readers& readers, int first, int end,
                                            Extent tile, uint64_t subtile_bytes) {
  if (end - first == 1) return {{first, end, tile}};
  const FusionGroupFormer former(plan, readers, first, end, tile, subtile_bytes);
  std::vector<FusionGroup> groups;
  for (; end > first; end = groups.back().first) groups.push_back(former.longest_group_ending_at(end));
  std::ranges::reverse(groups);
  return groups;
}

}  // namespace mf
