// The product of a recurrence's step. It has few rows, often one, so it reads several panels at once to have
// enough separate sums.
#include <algorithm>

#include "backends/cpu/kernels/arithmetic.h"
#include "backends/cpu/kernels/primitives.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

constexpr int kPanel = op::Recurrence::kPanel;
constexpr int kPanelParts = kPanel / kLanes;
// Three quarters of the registers.
constexpr int kMostSums = 6 * kPanelVectors;
constexpr int kMostStates = std::min(6, kMostSums / kPanelParts);
constexpr int kMostPanels = 4;

template <int kStates, int kPanels>
HWY_NOINLINE void multiply_state_group(const StateProduct& product, int first, int panel) {
  constexpr int kVectors = kPanels * kPanelParts;
  const ptrdiff_t panel_pitch = ptrdiff_t{product.depth} * kPanel;
  const ptrdiff_t pitch = ptrdiff_t{product.panels} * kPanel;
  float* results = product.sums + first * pitch + panel * kPanel;
  const float* states[kStates];
  Vector sums[kStates][kVectors];
  HWY_UNROLL(6)
  for (int row = 0; row < kStates; ++row) {
    states[row] = product.states[first + row];
    HWY_UNROLL(12)
    for (int v = 0; v < kVectors; ++v) sums[row][v] = load(results + row * pitch + v * kLanes);
  }
  const float* weights = product.weights + panel * panel_pitch;
  HWY_UNROLL(1)
  for (ptrdiff_t k = 0, depth = product.depth; k < depth; ++k, weights += kPanel) {
    Vector columns[kVectors];
    HWY_UNROLL(12)
    for (int v = 0; v < kVectors; ++v) {
      columns[v] = hn::LoadU(kFloats, weights + v / kPanelParts * panel_pitch + v % kPanelParts * kLanes);
      if constexpr (kStates > 1) keep_in_register(columns[v]);
    }
    HWY_UNROLL(6)
    for (int row = 0; row < kStates; ++row) {
      const Vector value = hn::Set(kFloats, states[row][k]);
      HWY_UNROLL(12)
      for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(value, columns[v], sums[row][v]);
    }
  }
  HWY_UNROLL(6)
  for (int row = 0; row < kStates; ++row) {
    HWY_UNROLL(12)
    for (int v = 0; v < kVectors; ++v) store(sums[row][v], results + row * pitch + v * kLanes);
  }
}

// Panels [panel, end), in groups of kPanels as far as they go.
template <int kStates, int kPanels = std::clamp(kMostSums / (kStates * kPanelParts), 1, kMostPanels)>
HWY_INLINE void multiply_state_panels(const StateProduct& product, int first, int panel, int end) {
  for (; panel + kPanels <= end; panel += kPanels)
    multiply_state_group<kStates, kPanels>(product, first, panel);
  if constexpr (kPanels > 1) multiply_state_panels<kStates, kPanels / 2>(product, first, panel, end);
}

template <int kStates = kMostStates>
HWY_INLINE void multiply_state_rows(const StateProduct& product, int first, int panel, int end) {
  for (; first + kStates <= std::ssize(product.states); first += kStates)
    multiply_state_panels<kStates>(product, first, panel, end);
  if constexpr (kStates > 1) multiply_state_rows<(kStates > 4 ? 4 : kStates / 2)>(product, first, panel, end);
}

}  // namespace

void multiply_states(const StateProduct& product) {
  for (int panel = 0; panel < product.panels; panel += kMostPanels)
    multiply_state_rows(product, 0, panel, std::min(panel + kMostPanels, product.panels));
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
