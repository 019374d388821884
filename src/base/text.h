// Messages, from their parts. The result does not depend on the host's locale.
#pragma once

#include <fmt/base.h>

#include <iterator>
#include <string>

namespace mf {

// Not a template, so that a call of text() costs little code.
std::string concatenate(fmt::format_args parts);

// Strings, characters and numbers, one after the other. Floats have six significant digits.
template <class... Parts>
std::string text(const Parts&... parts) {
  return concatenate(fmt::make_format_args(parts...));
}

// As fmt::format, whose header takes far longer to compile.
template <class... Values>
std::string formatted(fmt::format_string<const Values&...> pattern, const Values&... values) {
  std::string result;
  fmt::format_to(std::back_inserter(result), pattern, values...);
  return result;
}

}  // namespace mf
