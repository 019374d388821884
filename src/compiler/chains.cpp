#include "compiler/chains.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "compiler/regions.h"

namespace mf {
namespace {

// A step joins a chain only while halos make it compute at most this much more. Halos double with each
// level of a U-Net, so the exact figure matters little.
constexpr double kMostRecomputation = 1.25;

class ChainFormer {
 public:
  ChainFormer(const Plan& plan, const Readers& readers, int first, int end, Extent tile, uint64_t block_bytes)
      : plan_(plan),
        first_(first),
        block_bytes_(block_bytes),
        readers_(readers),
        windows_(largest_windows(plan, first, end, tile)) {}

  [[nodiscard]] Chain longest_chain_ending_at(int end) const {
    const Chain lone{end - 1, end, window(end - 1)};
    Chain chain = lone;
    while (chain.first > first_) {
      const int id = plan_.steps[chain.first - 1].output;
      // A value of half the size is worth taking in: it costs no more blocks, and may lead to a larger one.
      if (whole_bytes(chain.first - 1) <= block_bytes_ / 2 || readers_[id].back() >= end) break;
      Chain longer{chain.first - 1, end};
      longer.block = choose_block(longer);
      if (recomputation(longer) > kMostRecomputation) break;
      chain = longer;
    }
    // With a single block, a chain would only keep its inputs alive for longer.
    return largest_inner_bytes(chain) > block_bytes_ ? chain : lone;
  }

 private:
  [[nodiscard]] Extent window(int step) const { return windows_[step - first_]; }
  [[nodiscard]] uint64_t whole_bytes(int step) const {
    return window_bytes(plan_, plan_.values[plan_.steps[step].output], window(step));
  }

  [[nodiscard]] uint64_t largest_inner_bytes(const Chain& chain) const {
    uint64_t largest = 0;
    for (int index = chain.first; index < chain.end - 1; ++index) {
      largest = std::max(largest, whole_bytes(index));
    }
    return largest;
  }

  [[nodiscard]] Extent choose_block(const Chain& chain) const {
    const Extent whole = window(chain.end - 1);
    const auto count = static_cast<double>(ceil_div(largest_inner_bytes(chain), block_bytes_));
    // Square blocks have the least halo.
    const double columns = std::clamp(std::round(std::sqrt(count * whole.width / whole.height)), 1.0, count);
    const double rows = std::ceil(count / columns);
    return {snap(chain, static_cast<int>(std::ceil(whole.width / columns))),
            snap(chain, static_cast<int>(std::ceil(whole.height / rows)))};
  }

  // The next side for which the widest convolution at the chain's final resolution fills whole kernel tiles.
  [[nodiscard]] int snap(const Chain& chain, int side) const {
    constexpr int kTrialSide = 256;  // Long enough that a halo cannot be mistaken for another resolution.
    const int scale = evaluated_region(plan_.steps[chain.end - 1], {0, 0, 1, 1}).width();
    int halo = 0;
    Rect needed{0, 0, kTrialSide, kTrialSide};
    for (int index = chain.end - 1; index >= chain.first; --index) {
      const Step& step = plan_.steps[index];
      const int excess = evaluated_region(step, needed).width() - kTrialSide * scale;
      if (!std::holds_alternative<ConvStep>(step.operation) || excess < 0 || excess > kTrialSide / 2) break;
      halo = excess;
      needed = input_region(step, 0, needed);
    }
    const int snapped = (round_up(side * scale + halo, plan_.target.block_granule) - halo) / scale;
    // An upsampling convolution works on whole pairs of pixels.
    return scale == 1 ? round_up(snapped, 2) : snapped;
  }

  [[nodiscard]] double recomputation(const Chain& chain) const {
    const Extent whole = window(chain.end - 1);
    const Extent piece = largest_windows(plan_, chain.first, chain.end, chain.block)[0];
    const double blocks = std::max(1.0, static_cast<double>(whole.width) / chain.block.width) *
                          std::max(1.0, static_cast<double>(whole.height) / chain.block.height);
    return blocks * static_cast<double>(piece.area()) / static_cast<double>(window(chain.first).area());
  }

  const Plan& plan_;
  int first_;
  uint64_t block_bytes_;
  const Readers& readers_;
  std::vector<Extent> windows_;
};

}  // namespace

std::vector<Chain> form_chains(const Plan& plan, const Readers& readers, int first, int end, Extent tile,
                               uint64_t block_bytes) {
  if (end - first == 1) return {{first, end, tile}};
  const ChainFormer former(plan, readers, first, end, tile, block_bytes);
  std::vector<Chain> chains;
  for (; end > first; end = chains.back().first) chains.push_back(former.longest_chain_ending_at(end));
  std::ranges::reverse(chains);
  return chains;
}

}  // namespace mf
