// Winograd's input and output transforms of one tile, for one vector of channels.
#pragma once

#include "cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// Upsampled, four coarse pixels (a, b, c, d) give a patch's (a, b, b, c, c, d).
constexpr int kCoarsePatch = 4;
constexpr double kPointSquared = double{kPoint} * kPoint;

// The transform at 0, and one pixel further along, at infinity.
HWY_INLINE Vector at_end_point(Vector first, Vector middle, Vector last) {
  return hn::MulAdd(splat(kPointSquared), first, hn::NegMulAdd(splat(kPointSquared + 1), middle, last));
}

HWY_INLINE void transform_line(const Vector (&in)[kPatch], Vector (&out)[kPatch]) {
  const Vector near_even = hn::NegMulAdd(splat(kPointSquared), in[2], in[4]);
  const Vector near_odd = hn::NegMulAdd(splat(kPointSquared), in[1], in[3]);
  const Vector far_even = hn::Sub(in[4], in[2]);
  const Vector far_odd = hn::Sub(in[3], in[1]);
  out[0] = at_end_point(in[0], in[2], in[4]);
  out[1] = hn::Add(near_even, near_odd);
  out[2] = hn::Sub(near_even, near_odd);
  out[3] = hn::MulAdd(splat(kPoint), far_odd, far_even);
  out[4] = hn::NegMulAdd(splat(kPoint), far_odd, far_even);
  out[5] = at_end_point(in[1], in[3], in[5]);
}

// The same for an upsampled line, less the constant factors that the weights carry.
HWY_INLINE void transform_line(const Vector (&in)[kCoarsePatch], Vector (&out)[kPatch]) {
  out[0] = at_end_point(in[0], in[1], in[2]);
  out[1] = hn::NegMulAdd(splat(kPointSquared), in[1], in[2]);
  out[kMinusOne] = hn::Zero(kFloats);
  out[3] = out[4] = hn::Sub(in[2], in[1]);
  out[5] = at_end_point(in[1], in[2], in[3]);
}

// kSide is kPatch or kCoarsePatch. Position p goes to slots[p * slot_floats].
template <int kSide>
HWY_INLINE void transform_input(const float* patch, ptrdiff_t row_floats, float* slots,
                                ptrdiff_t slot_floats) {
  Vector rows[kSide][kPatch];
  HWY_UNROLL(6)
  for (int y = 0; y < kSide; ++y, advance(patch, row_floats)) {
    Vector row[kSide];
    HWY_UNROLL(6)
    for (int x = 0; x < kSide; ++x) row[x] = load(patch + x * kBlock);
    transform_line(row, rows[y]);
  }
  HWY_UNROLL(6)
  for (int j = 0; j < kPatch; ++j) {
    Vector column[kSide];
    Vector result[kPatch];
    HWY_UNROLL(6)
    for (int y = 0; y < kSide; ++y) column[y] = rows[y][j];
    transform_line(column, result);
    HWY_UNROLL(6)
    for (int i = 0; i < kPatch; ++i, advance(slots, slot_floats))
      if (kSide == kPatch || has_coarse_product(position_of(i, j))) store(result[i], slots);
  }
}

HWY_INLINE void restore_line(const Vector (&in)[kPatch], Vector (&out)[kTile]) {
  const Vector near_even = hn::Add(in[1], in[2]);
  const Vector near_odd = hn::Sub(in[1], in[2]);
  const Vector far_even = hn::Add(in[3], in[4]);
  const Vector far_odd = hn::Sub(in[3], in[4]);
  out[0] = hn::Add(hn::Add(in[0], near_even), far_even);
  out[1] = hn::MulAdd(splat(kPoint), far_odd, near_odd);
  out[2] = hn::MulAdd(splat(kPointSquared), far_even, near_even);
  out[3] = hn::Add(hn::MulAdd(splat(kPointSquared * kPoint), far_odd, near_odd), in[5]);
}

// Writes 4x4 pixels, or 2x2 when pooling, none below `floor`.
template <bool kPool>
HWY_INLINE void transform_output(const float* slots, ptrdiff_t slot_floats, Vector bias, Vector floor,
                                 float* tile, ptrdiff_t row_floats) {
  Vector columns[kPatch][kTile];
  HWY_UNROLL(6)
  for (int j = 0; j < kPatch; ++j) {
    Vector column[kPatch];
    HWY_UNROLL(6)
    for (int i = 0; i < kPatch; ++i, advance(slots, slot_floats)) column[i] = load(slots);
    // The point 1 reaches every output with weight 1.
    if (j == 1) column[1] = hn::Add(column[1], bias);
    restore_line(column, columns[j]);
  }
  Vector rows[kTile][kTile];
  HWY_UNROLL(4)
  for (int y = 0; y < kTile; ++y) {
    const Vector row[kPatch] = {columns[0][y], columns[1][y], columns[2][y],
                                columns[3][y], columns[4][y], columns[5][y]};
    restore_line(row, rows[y]);
    if constexpr (!kPool) {
      HWY_UNROLL(4)
      for (int x = 0; x < kTile; ++x) store(hn::Max(floor, rows[y][x]), tile + x * kBlock);
      advance(tile, row_floats);
    } else if (y % 2 == 1) {
      HWY_UNROLL(2)
      for (int x = 0; x < kTile; x += 2) {
        const Vector upper = hn::Max(rows[y - 1][x], rows[y - 1][x + 1]);
        const Vector lower = hn::Max(rows[y][x], rows[y][x + 1]);
        store(hn::Max(floor, hn::Max(upper, lower)), tile + x / 2 * kBlock);
      }
      advance(tile, row_floats);
    }
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
