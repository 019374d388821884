#pragma once

#include <concepts>
#include <cstdint>
#include <limits>

#include "base/error.h"

namespace mf {

// Both take a value that is not negative.
template <std::integral T>
constexpr T ceil_div(T value, std::type_identity_t<T> divisor) {
  return (value + divisor - 1) / divisor;
}
template <std::integral T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return ceil_div(value, multiple) * multiple;
}

// For sizes that come from outside. Both factors are not negative.
inline int64_t checked_product(int64_t a, int64_t b, Fault fault) {
  if (b != 0 && a > std::numeric_limits<int64_t>::max() / b)
    fail(fault, "the size ", a, " x ", b, " overflows");
  return a * b;
}

}  // namespace mf
