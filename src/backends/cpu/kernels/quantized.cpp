// Products of integers, and the rescaling of their sums. Both are exact.
#include "backends/cpu/kernels/primitives.h"
#include "backends/cpu/kernels/product.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

using Longs = hn::Repartition<int64_t, Floats>;
using LongVector = hn::Vec<Longs>;
using Bytes = hn::Repartition<uint8_t, Floats>;

HWY_INLINE IntegerVector load_integers(const void* aligned) {
  return hn::BitCast(kIntegers, load(static_cast<const float*>(aligned)));
}

// Each of these rescales one vector of columns, and counts from the lowest of the output's type. The results
// are yet to be clamped.

HWY_INLINE IntegerVector output_offset(const Rescaling& job, int column) {
  return hn::Add(load_integers(job.panel->zeros + column),
                 hn::Set(kIntegers, unsigned_offset(job.rescale->type)));
}

class FloatRescaler {
 public:
  HWY_INLINE void prepare(const Rescaling& job, int column) {
    scales_ = load(job.panel->scales + column);
    offset_ = hn::Sub(output_offset(job, column), hn::BitCast(kIntegers, splat(kIntegerFloat)));
  }

  HWY_INLINE IntegerVector operator()(IntegerVector sums) const {
    // Far above the range, a float's bits still count upwards.
    const Vector scaled = hn::Max(hn::Mul(hn::ConvertTo(kFloats, sums), scales_), splat(INT16_MIN));
    return hn::Add(hn::BitCast(kIntegers, hn::Add(scaled, splat(kIntegerFloat))), offset_);
  }

 private:
  Vector scales_;
  IntegerVector offset_;
};

// With shifts over 32 and one rounding, as they mostly are, only the upper half of a product matters.
class UpperHalfRescaler {
 public:
  HWY_INLINE void prepare(const Rescaling& job, int column) {
    even_ = load_integers(job.panel->multipliers + column);
    odd_ = hn::DupOdd(even_);
    shifts_ = hn::Sub(load_integers(job.panel->shifts + column), hn::Set(kIntegers, 32));
    half_ = hn::ShiftRight<1>(hn::Shl(hn::Set(kIntegers, 1), shifts_));
    offset_ = output_offset(job, column);
  }

  HWY_INLINE IntegerVector operator()(IntegerVector sums) const {
    const IntegerVector even = hn::BitCast(kIntegers, hn::MulEven(sums, even_));
    const IntegerVector odd = hn::BitCast(kIntegers, hn::MulEven(hn::DupOdd(sums), odd_));
    return hn::Add(hn::Shr(hn::Add(hn::OddEven(odd, hn::DupOdd(even)), half_), shifts_), offset_);
  }

 private:
  IntegerVector even_;
  IntegerVector odd_;
  IntegerVector shifts_;
  IntegerVector half_;
  IntegerVector offset_;
};

// Works on the even and the odd lanes in turn, in 64 bits.
class FixedPointRescaler {
 public:
  HWY_INLINE void prepare(const Rescaling& job, int column) {
    const IntegerVector multipliers = load_integers(job.panel->multipliers + column);
    const IntegerVector shifts = load_integers(job.panel->shifts + column);
    even_.prepare(multipliers, hn::PromoteEvenTo(Longs(), shifts), job.rescale->rounds_twice);
    odd_.prepare(hn::DupOdd(multipliers), hn::PromoteOddTo(Longs(), shifts), job.rescale->rounds_twice);
    offset_ = output_offset(job, column);
  }

  HWY_INLINE IntegerVector operator()(IntegerVector sums) const {
    return hn::Add(hn::InterleaveEven(kIntegers, even_.scale(sums), odd_.scale(hn::DupOdd(sums))), offset_);
  }

 private:
  struct Half {
    HWY_INLINE void prepare(IntegerVector lane_multipliers, LongVector lane_shifts, bool rounds_twice) {
      multipliers = lane_multipliers;
      shifts = lane_shifts;
      const LongVector one = hn::Set(Longs(), 1);
      const LongVector half = hn::Shl(one, hn::Sub(shifts, one));
      const LongVector second = hn::IfThenElseZero(hn::Gt(shifts, hn::Set(Longs(), 31)),
                                                   hn::Set(Longs(), rounds_twice ? 1 << 30 : 0));
      positive_rounding = hn::Add(half, second);
      negative_rounding = hn::Sub(half, second);
    }

    [[nodiscard]] HWY_INLINE IntegerVector scale(IntegerVector sums) const {
      const LongVector product = hn::MulEven(sums, multipliers);
      // Where the product is 0 and the sum is not, either rounding gives 0.
      const LongVector rounded =
          hn::Add(product, hn::IfNegativeThenElse(product, negative_rounding, positive_rounding));
      return hn::BitCast(kIntegers, hn::Clamp(hn::Shr(rounded, shifts), hn::Set(Longs(), INT16_MIN),
                                              hn::Set(Longs(), INT16_MAX)));
    }

    IntegerVector multipliers;
    LongVector shifts;
    LongVector positive_rounding;
    LongVector negative_rounding;
  };

  Half even_;
  Half odd_;
  IntegerVector offset_;
};

void add_bias(const Rescaling& job) {
  for (float* row = job.sums; row != job.sums + ptrdiff_t{job.count} * job.width; row += job.width)
    for (int i = 0; i < job.width; i += kLanes)
      store(hn::BitCast(kFloats, hn::Add(load_integers(row + i), load_integers(job.panel->bias + i))),
            row + i);
}

// Four vectors of sums make one of bytes.
template <class Rescaler, int kVectors>
HWY_NOINLINE void rescale_rows(const Rescaling& job) {
  if constexpr (kVectors > 1)
    if (job.width < kVectors * kLanes) return rescale_rows<Rescaler, kVectors - 1>(job);
  Rescaler rescalers[kVectors];
  IntegerVector bias[kVectors];
  for (int v = 0; v < kVectors; ++v) {
    rescalers[v].prepare(job, v * kLanes);
    bias[v] = load_integers(job.panel->bias + v * kLanes);
  }
  const uint8_t offset = unsigned_offset(job.rescale->type);
  const auto flip = hn::Set(Bytes(), offset);
  const auto lowest = hn::Set(Bytes(), static_cast<uint8_t>(job.rescale->lowest + offset));
  const auto highest = hn::Set(Bytes(), static_cast<uint8_t>(job.rescale->highest + offset));
  const float* sums = job.sums;
  auto* to = reinterpret_cast<uint8_t*>(job.sums);
  for (int left = job.count; left > 0; left -= kRescaledRows) {
    HWY_UNROLL(4)
    for (int first = 0; first < kRescaledRows * kVectors; first += 4, to += 4 * kLanes) {
      IntegerVector values[4];
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i, sums += kLanes) {
        const int v = (first + i) % kVectors;
        values[i] = rescalers[v](hn::Add(load_integers(sums), bias[v]));
      }
      const auto bytes = hn::OrderedDemote2To(Bytes(), hn::OrderedDemote2To(Shorts(), values[0], values[1]),
                                              hn::OrderedDemote2To(Shorts(), values[2], values[3]));
      hn::Store(hn::Xor(hn::Clamp(bytes, lowest, highest), flip), Bytes(), to);
    }
  }
}

}  // namespace

void multiply_shorts(const Product& product) { multiply_with<ShortArithmetic>(product); }

#if MF_HAS_VNNI
void multiply_shorts_with_vnni(const Product& product) { multiply_with<VnniShortArithmetic>(product); }
void multiply_bytes_with_vnni(const Product& product) { multiply_with<VnniByteArithmetic>(product); }
#endif

void rescale(const Rescaling& job) {
  if (job.rescale == nullptr) return add_bias(job);
  if (!job.rescale->scales.empty()) return rescale_rows<FloatRescaler, kPanelVectors>(job);
  if (job.panel->has_long_shifts && !job.rescale->rounds_twice)
    return rescale_rows<UpperHalfRescaler, kPanelVectors>(job);
  rescale_rows<FixedPointRescaler, kPanelVectors>(job);
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
