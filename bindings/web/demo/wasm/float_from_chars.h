// Emscripten 4.0.9's C++ library has from_chars for integers only.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdlib>
#include <string>

namespace std {

template <floating_point Real>
from_chars_result from_chars(const char* first, const char* last, Real& value) {
  const string word(first, last);
  char* end = nullptr;
  value = static_cast<Real>(strtod(word.c_str(), &end));
  return {first + (end - word.c_str()), end == word.c_str() ? errc::invalid_argument : errc()};
}

}  // namespace std
