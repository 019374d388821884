// The functions that are applied element by element. ir/reference_functions.cpp defines each.
#pragma once

#include <limits>

namespace mf {

// Kernels know these by number, so new ones go at the end of their group only together with the kernels.
enum class Function {
  // Of one operand, x, and the parameters a and b. These first ones also take integers.
  kIdentity,
  kNeg,
  kAbs,
  kSign,
  kFloor,
  kCeil,
  kRound,  // Ties go to even.
  kTruncate,
  kToHalf,  // The nearest value that fp16 holds.
  kIsNan,
  kSqrt,
  kReciprocal,
  kExp,
  kLog,
  kSin,
  kCos,
  kErf,
  kTanh,
  kSigmoid,
  kSoftplus,
  kAffine,       // a x + b
  kClip,         // min(max(x, a), b); a ReLU has a = 0 and b = infinity.
  kLeakyRelu,    // a x below 0
  kElu,          // a (e^x - 1) below 0
  kHardSigmoid,  // a x + b, clipped to [0, 1]
  kHardSwish,    // x times HardSigmoid with a = 1/6 and b = 1/2
  kSilu,         // x times Sigmoid
  kGelu,
  kGeluTanh,
  kSoftsign,
  kThresholdedRelu,  // 0 up to a
  kScaledTanh,       // a tanh(b x)
  kLog1p,
  kExpm1,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
  // Of two operands. All take integers, which wrap around. An integer divided by 0 gives 0, as do its
  // remainder and a negative power of any integer but 1 and -1.
  kAdd,
  kSub,
  kMul,
  kDiv,        // Integers round towards zero.
  kModulo,     // Has the divisor's sign.
  kRemainder,  // Has the dividend's sign.
  kPow,
  kBitAnd,  // These five take only integers.
  kBitOr,
  kBitXor,
  kShiftLeft,  // A shift by a negative count moves every bit out, as one by too many does.
  kShiftRight,
  kMin,  // These two are also And and Or. A NaN in either operand gives NaN.
  kMax,
  kEqual,
  kLess,
  kLessOrEqual,
  // Of three: the second where the first is not 0, and else the third.
  kWhere,
};

constexpr int arity(Function function) {
  if (function == Function::kWhere) return 3;
  return function >= Function::kAdd ? 2 : 1;
}
constexpr bool takes_integers(Function function) {
  return function <= Function::kSign || function >= Function::kAdd;
}
constexpr bool takes_floats(Function function) {
  return function < Function::kBitAnd || function > Function::kShiftRight;
}
constexpr bool gives_bool(Function function) {
  return function == Function::kIsNan || (function >= Function::kEqual && function <= Function::kLessOrEqual);
}

constexpr float kInfinity = std::numeric_limits<float>::infinity();

}  // namespace mf
