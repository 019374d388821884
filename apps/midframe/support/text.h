#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace midframe::tool {

// Sizes are given and shown in decimal megabytes.
constexpr double kMegabyte = 1e6;

using mf::formatted;
using mf::text;

// Empty unless all of `word` is a number that the type can hold.
template <class Number>
std::optional<Number> parse_number(std::string_view word) {
  Number number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return number;
}

// Decimals, or quotients such as 1/255, with commas between.
std::optional<std::vector<double>> parse_reals(std::string_view words);

inline bool is_letter_or_digit(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

// Without the white space at either end.
std::string_view trimmed(std::string_view original);
// At each of the separators. There is always a piece, and pieces may be empty.
std::vector<std::string_view> split(std::string_view whole, std::string_view separators);
std::string lower_case(std::string_view original);
std::string join(const std::vector<std::string>& items, std::string_view separator);
std::string in_quotes(std::string_view name);
std::string decimals(double value, int places);
std::string with_commas(uint64_t value);
std::string megabytes(uint64_t bytes);

// Spells out as \xNN whatever a terminal would act on: control codes, marks that reverse the direction of
// text, and bytes that are not UTF-8.
std::string printable(std::string_view original);

}  // namespace midframe::tool
