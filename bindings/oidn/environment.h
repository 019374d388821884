// Reading environment variables.
#pragma once

#include <charconv>
#include <cstdlib>
#include <optional>
#include <string_view>

namespace midframe::oidn {

inline std::optional<std::string_view> in_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string_view>(value) : std::nullopt;
}

inline std::optional<int> whole_number(std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// The variable's value, if it is set to a whole number.
inline std::optional<int> number_in_environment(const char* name) {
  return whole_number(in_environment(name).value_or(""));
}

// For OIDN_DEVICE_CPU and its kin. The original reads anything that is no number as 0.
inline bool is_switched_off(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && std::strtol(value, nullptr, 10) == 0;
}

}  // namespace midframe::oidn
