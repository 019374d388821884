#include "base/text.h"

// fmt is used as headers only, and its functions are compiled here, once.
#include <fmt/format-inl.h>

namespace fmt::detail {
template auto dragonbox::to_decimal(float) noexcept -> dragonbox::decimal_fp<float>;
template auto dragonbox::to_decimal(double) noexcept -> dragonbox::decimal_fp<double>;
template auto thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto decimal_point_impl(locale_ref) -> char;
}  // namespace fmt::detail

namespace mf {

std::string concatenate(fmt::format_args parts) {
  fmt::memory_buffer result;
  for (int i = 0; auto part = parts.get(i); ++i) {
    const bool is_float = part.visit([](auto value) { return std::is_floating_point_v<decltype(value)>; });
    fmt::vformat_to(fmt::appender(result), is_float ? "{:g}" : "{}", fmt::format_args(&part, 1));
  }
  return fmt::to_string(result);
}

}  // namespace mf
