// Weighted sums of a few pixels, with the lanes along their channels.
#include <algorithm>

#include "backends/cpu/kernels/primitives.h"
#include "base/half.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector load_channels(const float* from, int count) { return load_some(kFloats, from, count); }

HWY_INLINE Vector load_channels(const uint16_t* from, int count) {
  if constexpr (kConvertsHalves)
    return hn::PromoteTo(kFloats, hn::BitCast(Halves(), load_some(HalfBits(), from, count)));
  HWY_ALIGN float values[kLanes]{};
  std::transform(from, from + std::min(count, kLanes), values, half_to_float);
  return load(values);
}

// Only a single vector may be short.
template <class Stored, bool kTakesMaximum, int kVectors>
HWY_INLINE void pool_some_channels(const PixelPooling& job, int channel) {
  const int left = kVectors == 1 ? job.channels - channel : kLanes;
  Vector totals[kVectors];
  HWY_UNROLL(8)
  for (Vector& total : totals) total = hn::Set(kFloats, job.start);
  for (const WeightedLine& row : job.rows) {
    const Stored* line = reinterpret_cast<const Stored*>(job.source) + row.offset + channel;
    for (const WeightedLine& column : job.columns) {
      const Vector weight = hn::Set(kFloats, row.weight * column.weight);
      HWY_UNROLL(8)
      for (int v = 0; v < kVectors; ++v) {
        const Vector value = load_channels(line + column.offset + v * kLanes, left);
        totals[v] =
            kTakesMaximum ? maximum(totals[v], hn::Mul(value, weight)) : hn::MulAdd(value, weight, totals[v]);
      }
    }
  }
  HWY_UNROLL(8)
  for (int v = 0; v < kVectors; ++v) hn::StoreU(totals[v], kFloats, job.result + channel + v * kLanes);
}

template <class Stored, bool kTakesMaximum>
HWY_NOINLINE void pool_pixels_as(const PixelPooling& job) {
  constexpr int kVectors = 8;  // Enough separate totals to hide the latency of an addition.
  int channel = 0;
  for (; channel + kVectors * kLanes <= job.channels; channel += kVectors * kLanes)
    pool_some_channels<Stored, kTakesMaximum, kVectors>(job, channel);
  for (; channel < job.channels; channel += kLanes)
    pool_some_channels<Stored, kTakesMaximum, 1>(job, channel);
}

// The two pixels around each of a vector of places, along one axis.
struct Neighbours {
  HWY_INLINE Neighbours(Vector place, int extent, int stride) {
    const auto is_near = hn::And(hn::Gt(place, splat(-1)), hn::Lt(place, splat(extent)));
    place = hn::IfThenElseZero(is_near, place);
    const Vector low = hn::Floor(place);
    weights[1] = hn::Sub(place, low);
    weights[0] = hn::Sub(splat(1), weights[1]);
    for (int side = 0; side < 2; ++side) {
      const Vector pixel = hn::Add(low, splat(side));
      exists[side] = hn::And(is_near, hn::And(hn::Ge(pixel, splat(0)), hn::Lt(pixel, splat(extent))));
      const IntegerVector index = hn::ConvertInRangeTo(kIntegers, hn::IfThenElseZero(exists[side], pixel));
      offsets[side] = hn::Mul(index, hn::Set(kIntegers, stride));
    }
  }

  Vector weights[2];
  IntegerVector offsets[2];
  hn::Mask<Floats> exists[2];
};

template <class Stored>
HWY_NOINLINE void sample_window_as(const DeformedWindow& given) {
  constexpr int kCorners = 4;
  constexpr int32_t kOutside = INT32_MIN;
  const DeformedWindow job = given;
  for (int first = 0; first < job.points; first += kLanes) {
    Vector taps[2];
    Vector moves[2];
    hn::LoadInterleaved2(kFloats, job.taps + 2 * first, taps[0], taps[1]);
    hn::LoadInterleaved2(kFloats, job.offsets + 2 * first, moves[0], moves[1]);
    const Neighbours rows(hn::Add(hn::Add(taps[0], splat(job.corner[0])), moves[0]), job.extents[0],
                          job.strides[0]);
    const Neighbours columns(hn::Add(hn::Add(taps[1], splat(job.corner[1])), moves[1]), job.extents[1],
                             job.strides[1]);
    const Vector mask = job.mask != nullptr ? hn::LoadU(kFloats, job.mask + first) : splat(1);
    HWY_ALIGN float weights[kCorners][kLanes];
    HWY_ALIGN int32_t offsets[kCorners][kLanes];
    HWY_UNROLL(4)
    for (int i = 0; i < kCorners; ++i) {
      const auto exists = hn::RebindMask(kIntegers, hn::And(rows.exists[i / 2], columns.exists[i % 2]));
      store(hn::Mul(hn::Mul(rows.weights[i / 2], columns.weights[i % 2]), mask), weights[i]);
      hn::Store(hn::IfThenElse(exists, hn::Add(rows.offsets[i / 2], columns.offsets[i % 2]),
                               hn::Set(kIntegers, kOutside)),
                kIntegers, offsets[i]);
    }
    for (int lane = 0; lane < std::min(kLanes, job.points - first); ++lane) {
      const Stored* group = reinterpret_cast<const Stored*>(job.source) + job.starts[first + lane];
      const Stored* pixels[kCorners];
      HWY_UNROLL(4)
      for (int i = 0; i < kCorners; ++i)
        pixels[i] = offsets[i][lane] != kOutside ? group + offsets[i][lane]
                                                 : reinterpret_cast<const Stored*>(job.zeros);
      float* result = job.result + job.places[first + lane];
      for (int channel = 0; channel < job.channels; channel += kLanes) {
        const int left = job.channels - channel;
        Vector total = hn::Zero(kFloats);
        HWY_UNROLL(4)
        for (int i = 0; i < kCorners; ++i)
          total =
              hn::MulAdd(load_channels(pixels[i] + channel, left), hn::Set(kFloats, weights[i][lane]), total);
        store_some(total, kFloats, result + channel, left);
      }
    }
  }
}

}  // namespace

void pool_pixels(const PixelPooling& job) {
  if (job.type == ElementType::kFloat32)
    return job.takes_maximum ? pool_pixels_as<float, true>(job) : pool_pixels_as<float, false>(job);
  job.takes_maximum ? pool_pixels_as<uint16_t, true>(job) : pool_pixels_as<uint16_t, false>(job);
}

void sample_window(const DeformedWindow& job) {
  job.type == ElementType::kFloat32 ? sample_window_as<float>(job) : sample_window_as<uint16_t>(job);
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
