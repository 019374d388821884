// Reductions, resampling and normalisation, along lines of floats.
#include <algorithm>
#include <cmath>
#include <type_traits>

#include "backends/cpu/kernels/exponential.h"
#include "backends/cpu/kernels/primitives.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

using Kind = op::Reduce::Kind;

// Enough separate totals to hide the latency of an addition.
constexpr int kTotals = 4;

template <Kind kKind>
HWY_INLINE Vector combine(Vector total, Vector value) {
  if constexpr (kKind == Kind::kProduct) return hn::Mul(total, value);
  if constexpr (kKind == Kind::kMin) return minimum(total, value);
  if constexpr (kKind == Kind::kMax) return maximum(total, value);
  return hn::Add(total, value);
}

template <Kind kKind>
HWY_INLINE Vector include(Vector total, Vector value, Vector centre) {
  if constexpr (kKind == Kind::kSquares)
    return hn::MulAdd(hn::Sub(value, centre), hn::Sub(value, centre), total);
  return combine<kKind>(total, value);
}

template <class Visit>
HWY_INLINE auto with_kind(Kind kind, const Visit& visit) {
  switch (kind) {
    case Kind::kSquares: return visit(std::integral_constant<Kind, Kind::kSquares>());
    case Kind::kProduct: return visit(std::integral_constant<Kind, Kind::kProduct>());
    case Kind::kMin: return visit(std::integral_constant<Kind, Kind::kMin>());
    case Kind::kMax: return visit(std::integral_constant<Kind, Kind::kMax>());
    default: return visit(std::integral_constant<Kind, Kind::kSum>());
  }
}

// kVectors of columns from `column` on. Only a single vector may be short.
template <Kind kKind, int kVectors>
HWY_INLINE void reduce_some_columns(const ColumnReduction& job, int column) {
  const int left = kVectors == 1 ? job.columns - column : kLanes;
  Vector totals[kVectors];
  Vector centres[kVectors];
  for (int v = 0; v < kVectors; ++v) {
    totals[v] = splat(neutral_element(kKind));
    centres[v] = kKind == Kind::kSquares ? hn::LoadU(kFloats, job.centres + column + v * kLanes) : splat(0);
  }
  const float* from = job.data + column;
  for (int row = 0; row < job.count; ++row, from += job.row_stride) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v)
      totals[v] = include<kKind>(totals[v], load_some(kFloats, from + v * kLanes, left), centres[v]);
  }
  for (int v = 0; v < kVectors; ++v) {
    float* to = job.totals + column + v * kLanes;
    store_some(combine<kKind>(hn::LoadU(kFloats, to), totals[v]), kFloats, to, left);
  }
}

template <Kind kKind>
HWY_NOINLINE void reduce_columns_as(const ColumnReduction& job) {
  int column = 0;
  for (; column + kTotals * kLanes <= job.columns; column += kTotals * kLanes)
    reduce_some_columns<kKind, kTotals>(job, column);
  for (; column < job.columns; column += kLanes) reduce_some_columns<kKind, 1>(job, column);
}

template <Kind kKind>
HWY_INLINE float reduce_row_as(const float* row, int length, float centre) {
  const Vector centres = hn::Set(kFloats, centre);
  Vector totals[kTotals];
  for (Vector& total : totals) total = splat(neutral_element(kKind));
  int i = 0;
  for (; i + kTotals * kLanes <= length; i += kTotals * kLanes) {
    HWY_UNROLL(4)
    for (int v = 0; v < kTotals; ++v)
      totals[v] = include<kKind>(totals[v], hn::LoadU(kFloats, row + i + v * kLanes), centres);
  }
  Vector total = combine<kKind>(combine<kKind>(totals[0], totals[1]), combine<kKind>(totals[2], totals[3]));
  for (; i < length; i += kLanes) {
    const Vector next = include<kKind>(total, load_some(kFloats, row + i, length - i), centres);
    total = hn::IfThenElse(hn::FirstN(kFloats, std::min(length - i, kLanes)), next, total);
  }
  if constexpr (kKind == Kind::kMin || kKind == Kind::kMax) {
    if (!hn::AllFalse(kFloats, hn::IsNaN(total))) return NAN;
    return kKind == Kind::kMin ? hn::ReduceMin(kFloats, total) : hn::ReduceMax(kFloats, total);
  } else if constexpr (kKind == Kind::kProduct) {
    HWY_ALIGN float lanes[kLanes];
    store(total, lanes);
    for (int lane = 1; lane < kLanes; ++lane) lanes[0] *= lanes[lane];
    return lanes[0];
  } else {
    return hn::ReduceSum(kFloats, total);
  }
}

// kTaps is 0 where only the job knows.
template <bool kTakesMaximum, int kTaps>
HWY_NOINLINE void resample_pixels(const LineResampling& given) {
  const LineResampling job = given;
  const int taps = kTaps > 0 ? kTaps : job.taps;
  for (int position = 0; position < job.positions; ++position) {
    const int32_t* indices = job.indices + ptrdiff_t{position} * taps;
    float* to = job.output + position * job.output_stride;
    for (int column = 0; column < job.columns; column += kLanes) {
      Vector total = hn::Set(kFloats, job.fill);
      if (indices[0] != op::Resample::kFill) {
        for (int tap = 0; tap < taps; ++tap) {
          const Vector value =
              hn::LoadU(kFloats, job.source + ptrdiff_t{indices[tap]} * job.columns + column);
          if constexpr (kTakesMaximum) {
            total = tap == 0 ? value : maximum(total, value);
          } else {
            const Vector weight = hn::Set(kFloats, job.weights[ptrdiff_t{position} * taps + tap]);
            total = tap == 0 ? hn::Mul(value, weight) : hn::MulAdd(value, weight, total);
          }
        }
      }
      store_some(total, kFloats, to + column, job.columns - column);
    }
  }
}

// Pixels of one float, which lie side by side in the output: a vector of positions at a time.
void resample_floats(const LineResampling& job) {
  const IntegerVector entries = hn::Mul(hn::Iota(kIntegers, 0), hn::Set(kIntegers, job.taps));
  for (int first = 0; first < job.positions; first += kLanes) {
    const int left = job.positions - first;
    const IntegerVector places = hn::IfThenElseZero(hn::FirstN(kIntegers, std::min(left, kLanes)), entries);
    const ptrdiff_t entry = ptrdiff_t{first} * job.taps;
    const auto fills = hn::IsNegative(hn::GatherIndex(kIntegers, job.indices + entry, places));
    Vector total = splat(job.weights == nullptr ? -kInfinity : 0);
    for (int tap = 0; tap < job.taps; ++tap) {
      const IntegerVector indices = hn::GatherIndex(kIntegers, job.indices + entry + tap, places);
      const Vector value = hn::GatherIndex(kFloats, job.source, hn::IfThenZeroElse(fills, indices));
      total = job.weights == nullptr
                  ? maximum(total, value)
                  : hn::MulAdd(value, hn::GatherIndex(kFloats, job.weights + entry + tap, places), total);
    }
    store_some(hn::IfThenElse(hn::RebindMask(kFloats, fills), hn::Set(kFloats, job.fill), total), kFloats,
               job.output + first, left);
  }
}

// result = ((row - centre) * factor + offset) * scale + bias
HWY_INLINE void finish_row(const RowNormalization& job, const float* row, float centre, float factor,
                           float offset, float* result) {
  const int length = job.length;
  const float* scale = job.scale;
  const float* bias = job.bias;
  for (int i = 0; i < length; i += kLanes) {
    const int left = length - i;
    Vector value =
        hn::MulAdd(hn::Sub(load_some(kFloats, row + i, left), splat(centre)), splat(factor), splat(offset));
    if (scale != nullptr)
      value = hn::MulAdd(value, load_some(kFloats, scale + i, left), load_some(kFloats, bias + i, left));
    store_some(value, kFloats, result + i, left);
  }
}

// The sum of e^(row - largest). The terms go to `terms` unless that is null.
HWY_INLINE float sum_exponentials(const float* row, int length, float largest, float* terms) {
  Vector total = splat(0);
  for (int i = 0; i < length; i += kLanes) {
    const int left = length - i;
    const Vector term = exp_of_negative(hn::Sub(load_some(kFloats, row + i, left), splat(largest)));
    if (terms != nullptr) store_some(term, kFloats, terms + i, left);
    total = hn::Add(total, hn::IfThenElseZero(hn::FirstN(kFloats, std::min(left, kLanes)), term));
  }
  return hn::ReduceSum(kFloats, total);
}

// Replaces a column of scores by e^(score - largest), and returns their sum. Several go at once, as each is a
// long chain of instructions.
template <int kChains = 4>
HWY_INLINE Vector exponentiate(float* scores, int count, ptrdiff_t pitch, Vector largest) {
  Vector total = splat(0);
  for (; count >= kChains; count -= kChains, scores += kChains * pitch) {
    Vector weights[kChains];
    HWY_UNROLL(4)
    for (int i = 0; i < kChains; ++i)
      weights[i] = quick_exp_of_negative(hn::Sub(load(scores + i * pitch), largest));
    Vector sum = weights[0];
    HWY_UNROLL(4)
    for (int i = 0; i < kChains; ++i) {
      store(weights[i], scores + i * pitch);
      if (i > 0) sum = hn::Add(sum, weights[i]);
    }
    total = hn::Add(total, sum);
  }
  if constexpr (kChains > 1) return hn::Add(total, exponentiate<1>(scores, count, pitch, largest));
  return total;
}

}  // namespace

void reduce_columns(const ColumnReduction& job) {
  with_kind(job.kind, [&](auto kind) HWY_ATTR { reduce_columns_as<kind()>(job); });
}

float reduce_row(Kind kind, const float* row, int length, float centre) {
  return with_kind(kind, [&](auto known) HWY_ATTR { return reduce_row_as<known()>(row, length, centre); });
}

void blend_line(const float* line, const float* weight, bool is_first, float* totals, int length) {
  const Vector factor = splat(weight != nullptr ? *weight : 1);
  for (int i = 0; i < length; i += kLanes) {
    const int left = length - i;
    Vector value = load_some(kFloats, line + i, left);
    if (is_first) {
      value = hn::Mul(value, factor);
    } else {
      const Vector total = load_some(kFloats, totals + i, left);
      value = weight == nullptr ? maximum(total, value) : hn::MulAdd(value, factor, total);
    }
    store_some(value, kFloats, totals + i, left);
  }
}

void resample_line(const LineResampling& job) {
  if (job.columns == 1 && job.output_stride == 1) return resample_floats(job);
  if (job.weights == nullptr)
    return job.taps == 3 ? resample_pixels<true, 3>(job) : resample_pixels<true, 0>(job);
  job.taps == 2 ? resample_pixels<false, 2>(job) : resample_pixels<false, 0>(job);
}

void normalize(const RowNormalization& job, const float* row, float* result) {
  using enum op::Normalize::Kind;
  const auto length = static_cast<float>(job.length);
  if (job.kind == kStandardize || job.kind == kRootMeanSquare) {
    const float mean = job.kind == kStandardize ? reduce_row_as<Kind::kSum>(row, job.length, 0) / length : 0;
    const float variance = reduce_row_as<Kind::kSquares>(row, job.length, mean) / length;
    return finish_row(job, row, mean, 1 / std::sqrt(variance + job.epsilon), 0, result);
  }
  const float largest = reduce_row_as<Kind::kMax>(row, job.length, 0);
  const float total = sum_exponentials(row, job.length, largest, job.kind == kSoftmax ? result : nullptr);
  if (job.kind == kSoftmax) return finish_row(job, result, 0, 1 / total, 0, result);
  finish_row(job, row, largest, 1, -std::log(total), result);
}

void softmax_block(const SoftmaxBlock& job) {
  const SoftmaxBlock block = job;  // A copy, which no store can change.
  for (int column = 0; column < block.width; column += kLanes) {
    float* scores = block.scores + column;
    const Vector before = load(block.maxima + column);
    // A NaN may be lost here, but its own weight carries it on.
    Vector even = before;
    Vector odd = before;
    for (int key = 0; key < block.keys; key += 2) {
      even = hn::Max(even, load(scores + key * block.width));
      odd = hn::Max(odd, load(scores + std::min(key + 1, block.keys - 1) * block.width));
    }
    const Vector largest = hn::Max(even, odd);
    store(largest, block.maxima + column);

    const Vector total = exponentiate(scores, block.keys, block.width, largest);
    const Vector shrink = quick_exp_of_negative(hn::Sub(before, largest));
    store(hn::MulAdd(load(block.totals + column), shrink, total), block.totals + column);
    // After the first blocks, the maxima seldom change.
    if (hn::AllTrue(kFloats, hn::Eq(before, largest))) continue;
    for (int row = 0; row < block.sum_rows; ++row) {
      float* sums = block.sums + row * block.width + column;
      store(hn::Mul(load(sums), shrink), sums);
    }
  }
}

void mask_scores(const float* biases, float* scores, int count) {
  for (int i = 0; i < count; i += kLanes) {
    const Vector bias = load(biases + i);
    const auto masks = hn::Lt(bias, splat(op::Attention::kMaskingBias));
    store(hn::IfThenElse(masks, bias, hn::Add(load(scores + i), bias)), scores + i);
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
