#include "backends/cpu/kernels/primitives.h"
#include "backends/cpu/kernels/product.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

// Lane i of the result is the sum of the lanes of sums[i].
template <int kColumns>
HWY_INLINE Vector sum_each(const Vector (&sums)[kColumns]) {
  const auto merge = [](Vector a, Vector b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(kFloats, a, b), hn::InterleaveUpper(kFloats, a, b));
  };
  const Vector second = sums[kColumns / 2];
  Vector totals = merge(merge(sums[0], sums[kColumns - 1]), merge(second, second));
  // Each block of four lanes now has its own part of the totals.
#if HWY_MAX_BYTES > 16
  totals = hn::Add(totals, hn::SwapAdjacentBlocks(totals));
#endif
#if HWY_MAX_BYTES > 32
  totals = hn::Add(totals, hn::ConcatLowerUpper(kFloats, totals, totals));
#endif
  return totals;
}

template <int kColumns>
HWY_NOINLINE void multiply_narrow_groups(const Product& product) {
  constexpr int kRows = std::min(8, 12 / kColumns);
  const Rows output = product.output;
  Vector probe = hn::Zero(kFloats);
  for (int first = 0; first < output.count; first += kRows) {
    if (product.fetcher != nullptr) product.fetcher->announce_rows(kRows);
    // A short last group repeats its last row.
    const auto row_of = [&](int row) { return std::min(first + row, output.count - 1); };
    const float* inputs[kRows];
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row)
      inputs[row] = reinterpret_cast<const float*>(product.input) + product.rows[row_of(row)];
    GroupSums<NarrowArithmetic, kRows, kColumns> sums;
    sums.clear();
    const float* weights = product.weights;
    HWY_UNROLL(1)
    for (int k = 0; k < product.depth; ++k, weights += kColumns * kLanes) {
      const ptrdiff_t step = product.steps[k];
      sums.add([&](int row) { return inputs[row] + step; }, weights);
    }
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      const Vector totals = hn::Add(sum_each<kColumns>(sums.at[row]), load(product.start));
      store(totals, output.floats() + row_of(row) * output.row_stride);
      probe = hn::Add(probe, totals);
    }
  }
  if (product.probe != nullptr) store(hn::Add(load(product.probe), probe), product.probe);
}

struct PairArithmetic : FloatArithmetic {
  static HWY_INLINE Vector read(const float* input) {
    double pair = 0;
    std::memcpy(&pair, input, sizeof(pair));
    return hn::BitCast(kFloats, hn::Set(hn::Repartition<double, Floats>(), pair));
  }
};

// Even lanes sum the even steps, and odd lanes the odd ones.
template <int kRows>
HWY_NOINLINE HWY_FLATTEN void multiply_paired_groups(const Product& product, int first) {
  GroupWriter<kRows, 1> writer(product, first);
  const float* start = product.start + first * product.start_pitch;
  for (; first + kRows <= product.count; first += kRows) {
    writer.fetch_results(product, first);
    const float* inputs[kRows];
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row)
      inputs[row] = reinterpret_cast<const float*>(product.input) + product.rows[first + row];
    GroupSums<PairArithmetic, kRows, 2> halves;
    halves.clear();
    const float* weights = product.weights;
    const int32_t* const end = product.steps + product.depth;
    HWY_UNROLL(1)
    for (const int32_t* steps = product.steps; steps != end; steps += 2, weights += 2 * kLanes) {
      const ptrdiff_t step = *steps;
      halves.add([&](int row) { return inputs[row] + step; }, weights);
    }
    Vector sums[kRows][1];
    Vector total = splat(0);
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row, start += product.start_pitch) {
      const auto& [low, high] = halves.at[row];
      sums[row][0] = hn::Add(hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low)),
                             load(start));
      total = hn::Add(total, sums[row][0]);
    }
    if (product.probe != nullptr) store(hn::Add(load(product.probe), total), product.probe);
    writer.finish(sums);
    writer.template write<false>(sums);
  }
  if constexpr (kRows > 1)
    if (first < product.count) multiply_paired_groups<std::max(kRows / 3, 1)>(product, first);
}

}  // namespace

void multiply_pairs(const Product& product) {
  multiply_paired_groups<std::min(8, 3 * kPanelVectors)>(product, 0);
}

void multiply_narrow(const Product& product) {
  if (product.columns == 1) return multiply_narrow_groups<1>(product);
  product.columns == 2 ? multiply_narrow_groups<2>(product) : multiply_narrow_groups<kColors>(product);
}

void multiply(const Product& product) { multiply_with<FloatArithmetic>(product); }
void multiply_depthwise(const Product& product) { multiply_with<DepthwiseArithmetic>(product); }

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
