// What each Function and each conversion means.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/half.h"
#include "ir/reference_tensors.h"

namespace mf::reference {
namespace {

double clip(double x, double low, double high) { return std::min(std::max(x, low), high); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double to_half(double x) { return half_to_float(float_to_half(static_cast<float>(x))); }

template <class Number>
Number with_divisors_sign(Number remainder, Number divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, square *= square)
    if ((bits & 1) != 0) result *= square;
  return result;
}

template <class Integer>
int64_t saturated(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return std::isnan(value) ? 0 : static_cast<int64_t>(std::max(value, static_cast<double>(Limits::min())));
}

}  // namespace

double apply(const op::Elementwise& elementwise, double x, double y, double z) {
  const double a = elementwise.a;
  const double b = elementwise.b;
  switch (elementwise.function) {
    case Function::kIdentity: return x;
    case Function::kNeg: return -x;
    case Function::kAbs: return std::abs(x);
    case Function::kSign: return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case Function::kFloor: return std::floor(x);
    case Function::kCeil: return std::ceil(x);
    case Function::kRound: return std::isfinite(x) ? x - std::remainder(x, 1.0) : x;
    case Function::kTruncate: return std::trunc(x);
    case Function::kToHalf: return to_half(x);
    case Function::kIsNan: return std::isnan(x) ? 1 : 0;
    case Function::kSqrt: return std::sqrt(x);
    case Function::kReciprocal: return 1 / x;
    case Function::kExp: return std::exp(x);
    case Function::kLog: return std::log(x);
    case Function::kSin: return std::sin(x);
    case Function::kCos: return std::cos(x);
    case Function::kErf: return std::erf(x);
    case Function::kTanh: return std::tanh(x);
    case Function::kSigmoid: return sigmoid(x);
    case Function::kSoftplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case Function::kAffine: return a * x + b;
    case Function::kClip: return clip(x, a, b);
    case Function::kLeakyRelu: return x < 0 ? a * x : x;
    case Function::kElu: return x < 0 ? a * std::expm1(x) : x;
    case Function::kHardSigmoid: return clip(a * x + b, 0, 1);
    case Function::kHardSwish: return x * clip(x / 6 + 0.5, 0, 1);
    case Function::kSilu: return x * sigmoid(x);
    case Function::kGelu: return x == -kInfinity ? 0 : x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Function::kGeluTanh:
      return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case Function::kSoftsign: return x / (1 + std::abs(x));
    case Function::kThresholdedRelu: return x > a ? x : 0;
    case Function::kScaledTanh: return a * std::tanh(b * x);
    case Function::kLog1p: return std::log1p(x);
    case Function::kExpm1: return std::expm1(x);
    case Function::kAsin: return std::asin(x);
    case Function::kAcos: return std::acos(x);
    case Function::kAtan: return std::atan(x);
    case Function::kSinh: return std::sinh(x);
    case Function::kCosh: return std::cosh(x);
    case Function::kAsinh: return std::asinh(x);
    case Function::kAcosh: return std::acosh(x);
    case Function::kAtanh: return std::atanh(x);
    case Function::kAdd: return x + y;
    case Function::kSub: return x - y;
    case Function::kMul: return x * y;
    case Function::kDiv: return x / y;
    case Function::kModulo: return with_divisors_sign(std::fmod(x, y), y);
    case Function::kRemainder: return std::fmod(x, y);
    case Function::kPow: return std::pow(x, y);
    case Function::kBitAnd:
    case Function::kBitOr:
    case Function::kBitXor:
    case Function::kShiftLeft:
    case Function::kShiftRight: fail(Fault::kInternal, "a function of integers was given floats");
    case Function::kMin: return std::isnan(y) ? y : std::min(x, y);
    case Function::kMax: return std::isnan(y) ? y : std::max(x, y);
    case Function::kEqual: return x == y ? 1 : 0;
    case Function::kLess: return x < y ? 1 : 0;
    case Function::kLessOrEqual: return x <= y ? 1 : 0;
    case Function::kWhere: break;
  }
  return x != 0 ? y : z;
}

int64_t apply_to_integers(Function function, int64_t x, int64_t y, int64_t z) {
  const auto left = static_cast<uint64_t>(x);
  const auto right = static_cast<uint64_t>(y);
  // The lowest integer over -1 would trap.
  const bool divides = y != 0 && y != -1;
  switch (function) {
    case Function::kIdentity: return x;
    case Function::kNeg: return static_cast<int64_t>(0 - left);
    case Function::kAbs: return x < 0 ? static_cast<int64_t>(0 - left) : x;
    case Function::kSign: return std::clamp<int64_t>(x, -1, 1);
    case Function::kAdd: return static_cast<int64_t>(left + right);
    case Function::kSub: return static_cast<int64_t>(left - right);
    case Function::kMul: return static_cast<int64_t>(left * right);
    case Function::kDiv: return divides ? x / y : static_cast<int64_t>(left * right);
    case Function::kModulo: return divides ? with_divisors_sign(x % y, y) : 0;
    case Function::kRemainder: return divides ? x % y : 0;
    case Function::kPow: return static_cast<int64_t>(integer_power(x, y));
    case Function::kBitAnd: return x & y;
    case Function::kBitOr: return x | y;
    case Function::kBitXor: return x ^ y;
    case Function::kShiftLeft: return right < 64 ? static_cast<int64_t>(left << right) : 0;
    case Function::kShiftRight: return x >> std::min<uint64_t>(right, 63);
    case Function::kMin: return std::min(x, y);
    case Function::kMax: return std::max(x, y);
    case Function::kEqual: return x == y ? 1 : 0;
    case Function::kLess: return x < y ? 1 : 0;
    case Function::kLessOrEqual: return x <= y ? 1 : 0;
    case Function::kWhere: return x != 0 ? y : z;
    default: fail(Fault::kInternal, "a function of floats was given integers");
  }
}

void set_real(Array& array, int64_t number, double value) {
  switch (array.type) {
    case ElementType::kInt8: array.integers[number] = saturated<int8_t>(value); break;
    case ElementType::kUint8: array.integers[number] = saturated<uint8_t>(value); break;
    case ElementType::kInt32: array.integers[number] = saturated<int32_t>(value); break;
    case ElementType::kInt64: array.integers[number] = saturated<int64_t>(value); break;
    case ElementType::kBool: array.integers[number] = value != 0 ? 1 : 0; break;
    default: array.elements[number] = value;
  }
}

void set_integer(Array& array, int64_t number, int64_t value) {
  switch (array.type) {
    case ElementType::kInt8: array.integers[number] = ((value & 0xFF) ^ 0x80) - 0x80; break;
    case ElementType::kUint8: array.integers[number] = value & 0xFF; break;
    case ElementType::kInt32: array.integers[number] = static_cast<int32_t>(value); break;
    case ElementType::kInt64: array.integers[number] = value; break;
    default: set_real(array, number, static_cast<double>(value));
  }
}

void compute(const op::Elementwise& elementwise, Inputs inputs, Array& result) {
  const bool is_real = is_float(inputs.back()->type);
  for_each_position(result.shape, [&](int64_t number, const Position& position) {
    std::array<double, 3> reals{};
    std::array<int64_t, 3> integers{};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t source = number_of(inputs[i]->shape, position);
      if (is_real) {
        reals[i] = real_at(*inputs[i], source);
      } else {
        integers[i] = inputs[i]->integers[source];
      }
    }
    if (is_real) {
      set_real(result, number, apply(elementwise, reals[0], reals[1], reals[2]));
    } else {
      set_integer(result, number,
                  apply_to_integers(elementwise.function, integers[0], integers[1], integers[2]));
    }
  });
}

void compute(const op::Cast& cast, Inputs inputs, Array& result) {
  const Array& input = *inputs[0];
  for (int64_t i = 0; i < std::ssize(input.elements); ++i) set_real(result, i, input.elements[i]);
  for (int64_t i = 0; i < std::ssize(input.integers); ++i) set_integer(result, i, input.integers[i]);
  if (cast.type == ElementType::kFloat16)
    std::ranges::transform(result.elements, result.elements.begin(), to_half);
}

}  // namespace mf::reference
