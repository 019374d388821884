// Products of bytes, and the rescaling of their sums. Both are exact.
#include <cstring>

#include "cpu/kernels/primitives.h"
#include "cpu/kernels/product.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

using Shorts = hn::Repartition<int16_t, Floats>;
using Longs = hn::Repartition<int64_t, Floats>;
using LongVector = hn::Vec<Longs>;
using Bytes = hn::Rebind<uint8_t, Floats>;

HWY_INLINE IntegerVector splat_word(const uint8_t* bytes) {
  int32_t word = 0;
  std::memcpy(&word, bytes, sizeof(word));
  return hn::Set(kIntegers, word);
}

// Even and odd bytes are widened to 16 bits. The instruction that multiplies bytes as they are saturates.
struct WideningArithmetic {
  using Input = uint8_t;
  struct Weights {
    hn::Vec<Shorts> even;
    hn::Vec<Shorts> odd;
  };
  static constexpr int kMaxRows = 4;  // The weights take twice the registers.
  static constexpr bool kHasEpilogue = false;
  static constexpr bool kFetchesAhead = true;

  static HWY_INLINE Weights prepare(Vector weights) {
    const auto pairs = hn::BitCast(Shorts(), weights);
    return {hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs)), hn::ShiftRight<8>(pairs)};
  }
  static HWY_INLINE Vector add_product(const uint8_t* input, int /*vector*/, const Weights& weights,
                                       Vector sum) {
    const hn::RebindToUnsigned<Shorts> unsigned_shorts;
    const auto pairs = hn::BitCast(unsigned_shorts, splat_word(input));
    const auto even = hn::BitCast(Shorts(), hn::And(pairs, hn::Set(unsigned_shorts, 0xFF)));
    const auto odd = hn::BitCast(Shorts(), hn::ShiftRight<8>(pairs));
    const IntegerVector products = hn::Add(hn::WidenMulPairwiseAdd(kIntegers, even, weights.even),
                                           hn::WidenMulPairwiseAdd(kIntegers, odd, weights.odd));
    return hn::BitCast(kFloats, hn::Add(hn::BitCast(kIntegers, sum), products));
  }
};

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
// Highway has this instruction only in a target that needs much else, and not at all beside AVX2.
struct VnniArithmetic {
  using Input = uint8_t;
  using Weights = Vector;
  static constexpr int kMaxRows = 8;
  static constexpr bool kHasEpilogue = false;
  static constexpr bool kFetchesAhead = true;

  static HWY_INLINE Vector prepare(Vector weights) { return weights; }
  static HWY_INLINE Vector add_product(const uint8_t* input, int /*vector*/, Vector weights, Vector sum) {
    auto raw = sum.raw;
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(splat_word(input).raw), "v"(weights.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(splat_word(input).raw), "x"(weights.raw));
#endif
    return Vector{raw};
  }
};
#endif

HWY_INLINE IntegerVector load_integers(const void* aligned) {
  return hn::BitCast(kIntegers, load(static_cast<const float*>(aligned)));
}

// Each of these rescales one vector of columns.

class FloatRescaler {
 public:
  HWY_INLINE FloatRescaler(const Rescaling& job, int column)
      : scales_(load(job.panel->scales + column)),
        zeros_(load_integers(job.panel->zeros + column)),
        low_(hn::ConvertTo(kFloats, hn::Sub(hn::Set(kIntegers, job.rescale->lowest), zeros_))),
        high_(hn::ConvertTo(kFloats, hn::Sub(hn::Set(kIntegers, job.rescale->highest), zeros_))) {}

  HWY_INLINE IntegerVector operator()(IntegerVector sums) const {
    const Vector scaled = hn::Mul(hn::ConvertTo(kFloats, sums), scales_);
    return hn::Add(hn::NearestInt(hn::Min(hn::Max(scaled, low_), high_)), zeros_);
  }

 private:
  Vector scales_;
  IntegerVector zeros_;
  Vector low_;
  Vector high_;
};

// Works on the even and the odd lanes in turn, in 64 bits.
class FixedPointRescaler {
 public:
  HWY_INLINE FixedPointRescaler(const Rescaling& job, int column) : rounds_twice_(job.rescale->rounds_twice) {
    const IntegerVector multipliers = load_integers(job.panel->multipliers + column);
    const IntegerVector shifts = load_integers(job.panel->shifts + column);
    const IntegerVector zeros = load_integers(job.panel->zeros + column);
    halves_[0] = prepare(multipliers, hn::PromoteEvenTo(Longs(), shifts));
    halves_[1] = prepare(hn::DupOdd(multipliers), hn::PromoteOddTo(Longs(), shifts));
    zeros_ = zeros;
    low_ = hn::Sub(hn::Set(kIntegers, job.rescale->lowest), zeros);
    high_ = hn::Sub(hn::Set(kIntegers, job.rescale->highest), zeros);
    // A product has at most 62 bits and a sign.
    may_overflow_ = !hn::AllTrue(kIntegers, hn::Gt(shifts, hn::Set(kIntegers, 31)));
  }

  HWY_INLINE IntegerVector operator()(IntegerVector sums) const {
    const IntegerVector scaled =
        hn::InterleaveEven(kIntegers, scale(sums, halves_[0]), scale(hn::DupOdd(sums), halves_[1]));
    return hn::Add(hn::Clamp(scaled, low_, high_), zeros_);
  }

 private:
  struct Half {
    IntegerVector multipliers;
    LongVector shifts;
    LongVector rounding;
    LongVector second_rounding;
  };

  static HWY_INLINE Half prepare(IntegerVector multipliers, LongVector shifts) {
    const LongVector one = hn::Set(Longs(), 1);
    return {multipliers, shifts, hn::Shl(one, hn::Sub(shifts, one)),
            hn::IfThenElseZero(hn::Gt(shifts, hn::Set(Longs(), 31)), hn::ShiftLeft<30>(one))};
  }

  [[nodiscard]] HWY_INLINE IntegerVector scale(IntegerVector sums, const Half& half) const {
    const LongVector product = hn::MulEven(sums, half.multipliers);
    LongVector value = hn::Add(product, half.rounding);
    // Where the product is 0 and the sum is not, either sign gives 0.
    if (rounds_twice_)
      value = hn::Add(value, hn::IfNegativeThenNegOrUndefIfZero(half.second_rounding,
                                                                hn::Or(product, hn::Set(Longs(), 1))));
    value = hn::Shr(value, half.shifts);
    if (may_overflow_) value = hn::Clamp(value, hn::Set(Longs(), INT32_MIN), hn::Set(Longs(), INT32_MAX));
    return hn::BitCast(kIntegers, value);
  }

  Half halves_[2];
  IntegerVector zeros_;
  IntegerVector low_;
  IntegerVector high_;
  bool rounds_twice_;
  bool may_overflow_;
};

struct NoRescaler {
  HWY_INLINE NoRescaler(const Rescaling& /*job*/, int /*column*/) {}
  HWY_INLINE IntegerVector operator()(IntegerVector sums) const { return sums; }
};

template <class Rescaler>
HWY_NOINLINE void rescale_with(const Rescaling& given) {
  const Rescaling job = given;
  const Rows output = job.output;
  const int pitch = (output.columns + kLanes - 1) / kLanes * kLanes;
  for (int column = 0; column < output.columns; column += kLanes) {
    const Rescaler rescaler(job, column);
    const IntegerVector bias = load_integers(job.panel->bias + column);
    const IntegerVector weight_zeros = load_integers(job.panel->weight_zeros + column);
    const IntegerVector tables = hn::ShiftLeft<8>(load_integers(job.panel->tables + column));
    const int left = output.columns - column;
    const float* from = job.sums + column;
    for (int row = 0; row < output.count; ++row, from += pitch) {
      IntegerVector sums =
          job.sums_are_floats ? hn::ConvertInRangeTo(kIntegers, load(from)) : load_integers(from);
      sums = hn::Add(sums, bias);
      if (job.input_totals != nullptr)
        sums = hn::Sub(sums, hn::Mul(weight_zeros, load_integers(job.input_totals + row * kLanes)));
      IntegerVector result = rescaler(sums);
      const ptrdiff_t offset = ptrdiff_t{output.offsets[row]} + column;
      if constexpr (std::is_same_v<Rescaler, NoRescaler>) {
        store_some(result, kIntegers, reinterpret_cast<int32_t*>(output.data) + offset, left);
      } else {
        if (job.tables != nullptr) {
          const IntegerVector entries = hn::OrAnd(tables, result, hn::Set(kIntegers, 0xFF));
          result = hn::GatherIndex(kIntegers, job.tables, entries);
        }
        store_some(hn::TruncateTo(Bytes(), hn::BitCast(hn::RebindToUnsigned<Floats>(), result)), Bytes(),
                   reinterpret_cast<uint8_t*>(output.data) + offset, left);
      }
    }
  }
}

}  // namespace

void multiply_bytes(const Product& product) { multiply_with<WideningArithmetic>(product); }

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
void multiply_bytes_with_vnni(const Product& product) { multiply_with<VnniArithmetic>(product); }
#endif

void rescale(const Rescaling& job) {
  if (job.rescale == nullptr) return rescale_with<NoRescaler>(job);
  if (job.rescale->scales.empty()) return rescale_with<FixedPointRescaler>(job);
  rescale_with<FloatRescaler>(job);
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
