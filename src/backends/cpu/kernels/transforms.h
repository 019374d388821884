// Winograd's input and output transforms of one tile, for one vector of channels.
#pragma once

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// Upsampled, five coarse pixels (a, b, c, d, e) give a patch's (a, b, b, c, c, d, d, e).
constexpr int kCoarsePatch = 5;

// `factor` is a constant. Many processors have adders beside their multipliers.
HWY_INLINE Vector add_multiple(Vector sum, Vector v, double factor) {
  return factor == 1 ? hn::Add(sum, v) : hn::MulAdd(v, splat(factor), sum);
}

// A line's transform at a point is its dot product with the coefficients of the polynomial whose roots are
// the other points. For 0 and infinity, that comes from (z^2 - 1)(z^2 - 4)(z^2 - 1/4).
HWY_INLINE Vector at_end_point(Vector a, Vector b, Vector c, Vector d) {
  return hn::MulAdd(hn::Sub(c, b), splat(5.25), hn::Sub(a, d));
}

// For the points p and -p it is z (z + p) or z (z - p), times a quadratic in z^2 from the other two pairs.
template <int kPair>
HWY_INLINE Vector at_other_pairs(Vector a, Vector b, Vector c) {
  constexpr double kFirst = kPoints[(kPair + 1) % 3] * kPoints[(kPair + 1) % 3];
  constexpr double kSecond = kPoints[(kPair + 2) % 3] * kPoints[(kPair + 2) % 3];
  return hn::NegMulAdd(b, splat(kFirst + kSecond), add_multiple(c, a, kFirst * kSecond));
}

template <int kPair>
HWY_INLINE void transform_at_pair(const Vector (&in)[kPatch], Vector (&out)[kPatch]) {
  const Vector even = at_other_pairs<kPair>(in[2], in[4], in[6]);
  const Vector odd = at_other_pairs<kPair>(in[1], in[3], in[5]);
  out[2 * kPair + 1] = add_multiple(even, odd, kPoints[kPair]);
  out[2 * kPair + 2] = kPair == 0 ? hn::Sub(even, odd) : hn::NegMulAdd(odd, splat(kPoints[kPair]), even);
}

HWY_INLINE void transform_line(const Vector (&in)[kPatch], Vector (&out)[kPatch]) {
  out[0] = at_end_point(in[0], in[2], in[4], in[6]);
  out[7] = at_end_point(in[7], in[5], in[3], in[1]);
  transform_at_pair<0>(in, out);
  transform_at_pair<1>(in, out);
  transform_at_pair<2>(in, out);
}

// The same for an upsampled line, less the factors of 1 + p that the weights carry.
HWY_INLINE void transform_line(const Vector (&in)[kCoarsePatch], Vector (&out)[kPatch]) {
  out[0] = at_end_point(in[0], in[1], in[2], in[3]);
  out[7] = at_end_point(in[4], in[3], in[2], in[1]);
  out[1] = out[2] = at_other_pairs<0>(in[1], in[2], in[3]);
  out[3] = out[4] = at_other_pairs<1>(in[1], in[2], in[3]);
  out[5] = out[6] = at_other_pairs<2>(in[1], in[2], in[3]);
}

// kSide is kPatch or kCoarsePatch.
template <int kSide>
HWY_INLINE void transform_input(const float* patch, ptrdiff_t row_floats, float* slots) {
  Vector rows[kSide][kPatch];
  HWY_UNROLL(8)
  for (int y = 0; y < kSide; ++y, patch += row_floats) {
    Vector row[kSide];
    HWY_UNROLL(8)
    for (int x = 0; x < kSide; ++x) row[x] = load(patch + x * kBlock);
    transform_line(row, rows[y]);
  }
  HWY_UNROLL(8)
  for (int j = 0; j < kPatch; ++j) {
    Vector column[kSide];
    Vector result[kPatch];
    HWY_UNROLL(8)
    for (int y = 0; y < kSide; ++y) column[y] = rows[y][j];
    transform_line(column, result);
    HWY_UNROLL(8)
    for (int i = 0; i < kPatch; ++i, slots += kSlotFloats) {
      const int position = position_of(i, j);
      if (kSide == kPatch || (has_coarse_product(position) && coarse_input_of(position) == position))
        store(result[i], slots);
    }
  }
}

// Output i is the sum of the products, each times the i-th power of its point.
HWY_INLINE void restore_line(const Vector (&in)[kPatch], Vector (&out)[kTile]) {
  const Vector sums[] = {hn::Add(in[1], in[2]), hn::Add(in[3], in[4]), hn::Add(in[5], in[6])};
  const Vector differences[] = {hn::Sub(in[1], in[2]), hn::Sub(in[3], in[4]), hn::Sub(in[5], in[6])};
  double second = 1;
  double third = 1;
  HWY_UNROLL(8)
  for (int i = 0; i < kTile; ++i, second *= kPoints[1], third *= kPoints[2]) {
    const Vector* pairs = i % 2 == 0 ? sums : differences;
    out[i] = add_multiple(add_multiple(pairs[0], pairs[1], second), pairs[2], third);
  }
  out[0] = hn::Add(out[0], in[0]);
  out[kTile - 1] = hn::Add(out[kTile - 1], in[kPatch - 1]);
}

enum class Ending { kPlain, kPool, kNarrow };

// Adds up each quad of lanes, and packs the sums at the front of a vector of zeros.
HWY_INLINE Vector sum_quads(Vector v) {
  v = hn::Add(v, hn::Reverse2(kFloats, v));
  v = hn::Add(v, hn::Reverse4(kFloats, v));
  const hn::RebindToSigned<Floats> indices;
  const auto firsts = hn::And(hn::ShiftLeft<2>(hn::Iota(indices, 0)), hn::Set(indices, kLanes - 1));
  return hn::IfThenElseZero(hn::FirstN(kFloats, kLanes / kQuad),
                            hn::TableLookupLanes(v, hn::IndicesFromVec(kFloats, firsts)));
}

// Writes the part of 6x6 pixels, or 3x3 when pooling, that starts at column `lane` of a block. No value is
// below `floor`, which is 0 or less.
template <Ending kEnding>
HWY_INLINE void transform_output(const float* slots, int lane, Vector bias, Vector floor, float* tile,
                                 ptrdiff_t row_floats) {
  slots += lane;
  Vector columns[kPatch][kTile];
  HWY_UNROLL(8)
  for (int j = 0; j < kPatch; ++j) {
    Vector column[kPatch];
    HWY_UNROLL(8)
    for (int i = 0; i < kPatch; ++i, slots += kSlotFloats) column[i] = load(slots);
    // The point 1 reaches every output with weight 1.
    if (j == 1) column[1] = hn::Add(column[1], bias);
    restore_line(column, columns[j]);
  }
  Vector rows[kTile][kTile];
  HWY_UNROLL(8)
  for (int y = 0; y < kTile; ++y) {
    Vector row[kPatch];
    HWY_UNROLL(8)
    for (int j = 0; j < kPatch; ++j) row[j] = columns[j][y];
    restore_line(row, rows[y]);
    if constexpr (kEnding == Ending::kPlain) {
      HWY_UNROLL(8)
      for (int x = 0; x < kTile; ++x) store(at_least(rows[y][x], floor), tile + x * kBlock + lane);
      tile += row_floats;
    } else if constexpr (kEnding == Ending::kNarrow) {
      HWY_UNROLL(8)
      for (int x = 0; x < kTile; ++x) {
        if (kLanes < kBlock && lane == 0) clear_block(tile + x * kBlock);
        hn::StoreU(at_least(sum_quads(rows[y][x]), floor), kFloats, tile + x * kBlock + lane / kQuad);
      }
      tile += row_floats;
    } else if (y % 2 == 1) {
      HWY_UNROLL(8)
      for (int x = 0; x < kTile; x += 2) {
        const Vector upper = hn::Max(rows[y - 1][x], rows[y - 1][x + 1]);
        const Vector lower = hn::Max(rows[y][x], rows[y][x + 1]);
        store(at_least(hn::Max(upper, lower), floor), tile + x / 2 * kBlock + lane);
      }
      tile += row_floats;
    }
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
