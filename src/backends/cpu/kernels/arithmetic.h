// What an input and a weight of a product are. Sums of integers are int32, in the room of floats.
#pragma once

#include <cstring>

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// On x86 the compiler would otherwise load a value again for each use, or reorder the additions of an
// unrolled loop until it runs out of registers.
HWY_INLINE void keep_in_register([[maybe_unused]] Vector& value) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(value.raw));
#endif
}

struct FloatArithmetic {
  using Input = float;
  static constexpr bool kIsFloat = true;
  // Each vector of columns has inputs of its own.
  static constexpr bool kIsDepthwise = false;

  static HWY_INLINE Vector read(const float* input) { return hn::Set(kFloats, *input); }
  static HWY_INLINE Vector add_product(Vector input, Vector weights, Vector sum) {
    return hn::MulAdd(input, weights, sum);
  }
};

struct NarrowArithmetic : FloatArithmetic {
  static HWY_INLINE Vector read(const float* input) {
    Vector value = hn::LoadU(kFloats, input);
    keep_in_register(value);
    return value;
  }
};

struct DepthwiseArithmetic : FloatArithmetic {
  static constexpr bool kIsDepthwise = true;

  static HWY_INLINE Vector read(const float* input) { return hn::LoadU(kFloats, input); }
};

template <class Element>
struct WordArithmetic {
  using Input = Element;
  static constexpr bool kIsFloat = false;
  static constexpr bool kIsDepthwise = false;

  static HWY_INLINE Vector read(const Element* input) {
    int32_t word = 0;
    std::memcpy(&word, input, sizeof(word));
    return hn::BitCast(kFloats, hn::Set(kIntegers, word));
  }
};

// Before VNNI, x86's instruction for bytes saturates. This one is exact, and needs no second to widen its
// sums.
struct ShortArithmetic : WordArithmetic<int16_t> {
  static HWY_INLINE Vector add_product(Vector input, Vector weights, Vector sum) {
    const IntegerVector products =
        hn::WidenMulPairwiseAdd(kIntegers, hn::BitCast(Shorts(), input), hn::BitCast(Shorts(), weights));
    sum = hn::BitCast(kFloats, hn::Add(hn::BitCast(kIntegers, sum), products));
    keep_in_register(sum);
    return sum;
  }
};

#if MF_HAS_VNNI
// Highway has these instructions only in a target that needs much else, and not at all beside AVX2.
#if HWY_TARGET == HWY_AVX3
#define MF_VNNI(name) name " %2, %1, %0" : "+v"(sum.raw) : "v"(input.raw), "v"(weights.raw)
#else
#define MF_VNNI(name) "%{vex%} " name " %2, %1, %0" : "+x"(sum.raw) : "x"(input.raw), "x"(weights.raw)
#endif

struct VnniShortArithmetic : WordArithmetic<int16_t> {
  static HWY_INLINE Vector add_product(Vector input, Vector weights, Vector sum) {
    asm(MF_VNNI("vpdpwssd"));
    return sum;
  }
};

struct VnniByteArithmetic : WordArithmetic<uint8_t> {
  static HWY_INLINE Vector add_product(Vector input, Vector weights, Vector sum) {
    asm(MF_VNNI("vpdpbusd"));
    return sum;
  }
};
#endif

// The sums of a group of rows, which stay in registers.
template <class Arithmetic, int kRows, int kVectors>
struct GroupSums {
  HWY_INLINE void clear() {
    HWY_UNROLL(12)
    for (auto& row : at) {
      HWY_UNROLL(4)
      for (Vector& sum : row) sum = hn::Zero(kFloats);
    }
  }

  // input(row) is the address of that row's input.
  template <class Locate>
  HWY_INLINE void add(const Locate& input, const float* weights) {
    Vector columns[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) columns[v] = load(weights + v * kLanes);
    HWY_UNROLL(12)
    for (int row = 0; row < kRows; ++row) {
      const Vector first = Arithmetic::read(input(row));
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        const Vector value = Arithmetic::kIsDepthwise ? Arithmetic::read(input(row) + v * kLanes) : first;
        at[row][v] = Arithmetic::add_product(value, columns[v], at[row][v]);
      }
    }
  }

  Vector at[kRows][kVectors];
};

// Where a product has got to in fetching ahead, and how many bytes it moves on with each step.
struct Lookahead {
  HWY_INLINE void advance() {
    prefetch_to_l2(next);
    next += step;
  }

  const std::byte* next;
  ptrdiff_t step;
};

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
