#pragma once

#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace midframe::tool {

// Sizes are given and shown in decimal megabytes.
constexpr double kMegabyte = 1e6;

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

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
