// The register-blocked loop of every Product. `Arithmetic` says what an input and a weight are.
#pragma once

#include <algorithm>

#include "cpu/kernels/simd.h"
#include "cpu/memory.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// Where a product has got to in fetching ahead, and how many bytes it moves on with each step.
struct Lookahead {
  const std::byte* next;
  ptrdiff_t step;
};

// Rows [first, first + kRows).
template <class Arithmetic, int kRows, int kVectors>
HWY_INLINE void multiply_group(const Product& product, int first, Lookahead& ahead) {
  using Input = Arithmetic::Input;
  const Input* inputs[kRows];
  Vector sums[kRows][kVectors];
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    inputs[row] = reinterpret_cast<const Input*>(product.input) + product.rows[first + row];
    const float* start = product.start + (first + row) * product.start_pitch;
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) sums[row][v] = load(start + v * kLanes);
  }

  const float* weights = product.weights;
  const int32_t* steps = product.steps;
  const int32_t* const end = steps + product.depth;
  HWY_UNROLL(1)
  do {
    const ptrdiff_t step = *steps;
    typename Arithmetic::Weights columns[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) columns[v] = Arithmetic::prepare(load(weights + v * kLanes));
    weights += kVectors * kLanes;
    // Narrower panels have no load to spare.
    if constexpr (Arithmetic::kFetchesAhead && kVectors >= kPanelVectors - 1) {
      prefetch_to_l2(ahead.next);
      ahead.next += ahead.step;
    }
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v)
        sums[row][v] = Arithmetic::add_product(inputs[row] + step, v, columns[v], sums[row][v]);
    }
  } while (++steps != end);

  const int last_columns = product.columns - (kVectors - 1) * kLanes;
  const Rows output = product.output;
  if constexpr (Arithmetic::kHasEpilogue) {
    const Rows residual = product.residual;
    const Vector low = hn::Set(kFloats, product.low);
    const Vector high = hn::Set(kFloats, product.high);
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      if (residual.data != nullptr) {
        const float* from = residual.floats() + residual.offset(first + row);
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) {
          sums[row][v] = hn::Add(
              sums[row][v], load_some(kFloats, from + v * kLanes, v + 1 < kVectors ? kLanes : last_columns));
        }
      }
      float* to = output.floats() + output.offset(first + row);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v)
        store_some(clip(sums[row][v], low, high), kFloats, to + v * kLanes,
                   v + 1 < kVectors ? kLanes : last_columns);
    }
  } else {
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      float* to = output.floats() + output.offset(first + row);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) store(sums[row][v], to + v * kLanes);
    }
  }
}

// As many groups of kRows as fit from `first` on, and then smaller ones.
template <class Arithmetic, int kRows, int kVectors>
HWY_NOINLINE void multiply_groups(const Product& product, int first, Lookahead ahead) {
  for (; first + kRows <= product.count; first += kRows)
    multiply_group<Arithmetic, kRows, kVectors>(product, first, ahead);
  if constexpr (kRows > 1) {
    constexpr int kFewer = kRows > 4 ? 4 : kRows / 2;
    if (first < product.count) multiply_groups<Arithmetic, kFewer, kVectors>(product, first, ahead);
  }
}

template <class Arithmetic, int kVectors = kPanelVectors>
HWY_INLINE void multiply_with(const Product& product) {
  if constexpr (kVectors > 1)
    if (product.columns <= (kVectors - 1) * kLanes) return multiply_with<Arithmetic, kVectors - 1>(product);
  // The sums fill three quarters of the registers, as far as there are general ones to point at the rows.
  constexpr int kRows = std::min(Arithmetic::kMaxRows, 6 * kPanelVectors / kVectors);
  Lookahead ahead{reinterpret_cast<const std::byte*>(product.weights), 0};
  if (product.ahead_bytes > 0) {
    const ptrdiff_t steps = ptrdiff_t{product.depth} * std::max(product.count / kRows, 1);
    ahead = {product.ahead, std::min<ptrdiff_t>(kCacheLineBytes, (product.ahead_bytes + steps - 1) / steps)};
  }
  multiply_groups<Arithmetic, kRows, kVectors>(product, 0, ahead);
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
