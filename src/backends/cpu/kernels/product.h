// The register-blocked loop of every Product.
#pragma once

#include <algorithm>

#include "backends/cpu/kernels/arithmetic.h"
#include "backends/cpu/memory.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// Walks Rows a group at a time, with no branch on whether they have a table.
template <int kRows>
class RowCursor {
 public:
  HWY_INLINE RowCursor(const Rows& rows, int first) : base_(rows.floats()) {
    if (rows.offsets != nullptr) {
      table_ = rows.offsets + first;
      return;
    }
    for (int row = 0; row < kRows; ++row) even_[row] = static_cast<int32_t>(row * rows.row_stride);
    base_ += first * rows.row_stride;
    base_step_ = kRows * rows.row_stride;
    table_step_ = 0;
  }

  [[nodiscard]] HWY_INLINE float* at(int row) const { return base_ + table_[row]; }
  HWY_INLINE void advance() {
    base_ += base_step_;
    table_ += table_step_;
  }

 private:
  int32_t even_[kRows];
  float* base_;
  const int32_t* table_ = even_;
  ptrdiff_t base_step_ = 0;
  ptrdiff_t table_step_ = kRows;
};

template <int kRows, int kVectors, class Visit>
HWY_INLINE void for_each_sum(Vector (&sums)[kRows][kVectors], const Visit& visit) {
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    HWY_UNROLL(8)
    for (int v = 0; v < kVectors; ++v) visit(sums[row][v], row, v);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void activate(const op::Elementwise& activation, Vector (&sums)[kRows][kVectors]) {
  if (activation.function == Function::kClip) {
    for_each_sum(sums, [&](Vector& sum, int, int) HWY_ATTR { sum = at_least(sum, splat(activation.a)); });
    if (activation.b == kInfinity) return;
    for_each_sum(sums, [&](Vector& sum, int, int) HWY_ATTR { sum = at_most(sum, splat(activation.b)); });
  } else if (activation.function == Function::kHardSwish) {
    for_each_sum(sums, [](Vector& sum, int, int) HWY_ATTR { sum = hard_swish(sum); });
  }
}

// Applies the epilogue to a group's sums, and stores them.
template <int kRows, int kVectors>
class GroupWriter {
 public:
  using Residual = work::Epilogue::Residual;
  using Sums = Vector[kRows][kVectors];

  HWY_INLINE GroupWriter(const Product& product, int first)
      : epilogue_(product.epilogue),
        last_columns_(product.columns - (kVectors - 1) * kLanes),
        output_(product.output, first),
        residual_(product.residual, first) {}

  // Rows that are far apart are no stream that the hardware would follow.
  HWY_INLINE void fetch_results(const Product& product, int first) const {
    // A shallower group is over before a fetch could arrive.
    constexpr int kLeastDepthToFetch = 32;
    if (product.fetcher != nullptr) return product.fetcher->announce_rows(kRows);
    if (product.depth < kLeastDepthToFetch) return;
    if (product.destination != nullptr) {
      HWY_UNROLL(1)
      for (int row = first; row < first + kRows; ++row)
        fetch_row(product.destination->floats() + product.destination->offset(row));
    } else if (product.output.offsets != nullptr) {
      HWY_UNROLL(1)
      for (int row = 0; row < kRows; ++row) {
        fetch_row(output_.at(row));
        if (epilogue_.residual != Residual::kNone) fetch_row(residual_.at(row));
      }
    }
  }

  HWY_INLINE void finish(Sums& sums) {
    if (epilogue_.residual == Residual::kBeforeActivation) add_residual(sums);
    activate(epilogue_.activation, sums);
    if (epilogue_.residual == Residual::kAfterActivation) add_residual(sums);
    residual_.advance();
  }

  template <bool kHasWholeVectors>
  HWY_INLINE void write(Sums& sums) {
    // A store might change the table, for all that the compiler knows.
    float* rows[kRows];
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) rows[row] = output_.at(row);
    if (kHasWholeVectors || HWY_LIKELY(last_columns_ == kLanes)) {
      for_each_sum(sums, [&](Vector& sum, int row, int v)
                             HWY_ATTR { hn::StoreU(sum, kFloats, rows[row] + v * kLanes); });
    } else {
      for_each_sum(sums, [&](Vector& sum, int row, int v)
                             HWY_ATTR { store_some(sum, kFloats, rows[row] + v * kLanes, columns_of(v)); });
    }
    output_.advance();
  }

 private:
  static HWY_INLINE void fetch_row(const float* row) {
    HWY_UNROLL(8)
    for (int column = 0; column < kVectors * kLanes; column += kMaxLanes) prefetch_to_l1(row + column);
  }

  [[nodiscard]] HWY_INLINE int columns_of(int vector) const {
    return vector + 1 < kVectors ? kLanes : last_columns_;
  }

  HWY_INLINE void add_residual(Sums& sums) const {
    for_each_sum(sums, [&](Vector& sum, int row, int v) HWY_ATTR {
      sum = hn::Add(sum, load_some(kFloats, residual_.at(row) + v * kLanes, columns_of(v)));
    });
  }

  const work::Epilogue epilogue_;
  int last_columns_;
  RowCursor<kRows> output_;
  RowCursor<kRows> residual_;
};

// As many groups of kRows as fit from `first` on, and then smaller ones.
template <class Arithmetic, int kRows, int kVectors>
HWY_NOINLINE HWY_FLATTEN void multiply_groups(const Product& product, int first, Lookahead ahead) {
  using Input = Arithmetic::Input;
  GroupWriter<kRows, kVectors> writer(product, first);
  const float* start = product.start + first * product.start_pitch;
  for (; first + kRows <= product.count; first += kRows) {
    if (Arithmetic::kIsFloat || product.fetcher != nullptr) writer.fetch_results(product, first);
    const Input* inputs[kRows];
    GroupSums<Arithmetic, kRows, kVectors> sums;
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row, start += product.start_pitch) {
      inputs[row] = reinterpret_cast<const Input*>(product.input) + product.rows[first + row];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums.at[row][v] = load(start + v * kLanes);
    }

    const float* weights = product.weights;
    const int32_t* const end = product.steps + product.depth;
    HWY_UNROLL(1)
    for (const int32_t* steps = product.steps; steps != end; ++steps, weights += kVectors * kLanes) {
      const ptrdiff_t step = *steps;
      // The others have no load to spare.
      if constexpr (!Arithmetic::kIsDepthwise && kVectors >= std::max(kPanelVectors - 1, 2)) ahead.advance();
      sums.add([&](int row) { return inputs[row] + step; }, weights);
    }
    if constexpr (Arithmetic::kIsFloat && !Arithmetic::kIsDepthwise) {
      if (product.probe != nullptr) {
        Vector total = sums.at[0][0];
        HWY_UNROLL(8)
        for (int row = 1; row < kRows; ++row) total = hn::Add(total, sums.at[row][0]);
        store(hn::Add(load(product.probe), total), product.probe);
      }
    }
    if constexpr (Arithmetic::kIsFloat) writer.finish(sums.at);
    writer.template write<!Arithmetic::kIsFloat>(sums.at);
  }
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
  constexpr int kRows = std::min(8, 6 * kPanelVectors / kVectors);
  Lookahead ahead{reinterpret_cast<const std::byte*>(product.weights), 0};
  if (product.ahead_bytes > 0) {
    const ptrdiff_t steps = ptrdiff_t{product.depth} * std::max(product.count / kRows, 1);
    ahead = {product.ahead, std::min<ptrdiff_t>(kCacheLineBytes, (product.ahead_bytes + steps - 1) / steps)};
  }
  multiply_groups<Arithmetic, kRows, kVectors>(product, 0, ahead);
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
