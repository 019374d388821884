#include "support/text.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace midframe::tool {
namespace {

bool is_shown(uint32_t code) {
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool separator_or_direction =
      (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return !control && !separator_or_direction && !surrogate && code <= 0x10FFFF;
}

// The length of the character that `rest` begins with, or 0 when it must be escaped.
size_t shown_length(std::string_view rest) {
  const auto lead = static_cast<unsigned char>(rest[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return is_shown(lead) ? 1 : 0;
  if (length == 1 || length > 4 || length > rest.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto byte = static_cast<unsigned char>(rest[i]);
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3FU);
  }
  constexpr uint32_t kLeastCodeOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  return code >= kLeastCodeOfLength[length] && is_shown(code) ? length : 0;
}

std::optional<double> parse_real(std::string_view word) {
  const size_t slash = word.find('/');
  const std::optional<double> above = parse_number<double>(trimmed(word.substr(0, slash)));
  const std::optional<double> below =
      slash == std::string_view::npos ? 1 : parse_number<double>(trimmed(word.substr(slash + 1)));
  if (!above || !below || !std::isfinite(*above / *below)) return std::nullopt;
  return *above / *below;
}

}  // namespace

std::optional<std::vector<double>> parse_reals(std::string_view words) {
  std::vector<double> numbers;
  for (const std::string_view word : split(words, ",")) {
    const std::optional<double> number = parse_real(word);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

std::string_view trimmed(std::string_view original) {
  constexpr std::string_view kSpaces = " \t\r\n";
  original.remove_prefix(std::min(original.find_first_not_of(kSpaces), original.size()));
  return original.substr(0, original.find_last_not_of(kSpaces) + 1);
}

std::vector<std::string_view> split(std::string_view whole, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t end = 0; end != std::string_view::npos; whole.remove_prefix(end + 1)) {
    end = whole.find_first_of(separators);
    pieces.push_back(whole.substr(0, end));
  }
  return pieces;
}

std::string lower_case(std::string_view original) {
  std::string result(original);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return result;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  std::string result;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) result += separator;
    result += items[i];
  }
  return result;
}

std::string in_quotes(std::string_view name) { return text('"', name, '"'); }

std::string decimals(double value, int places) { return formatted("{:.{}f}", value, places); }

std::string with_commas(uint64_t value) {
  std::string digits = std::to_string(value);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string megabytes(uint64_t bytes) { return decimals(static_cast<double>(bytes) / kMegabyte, 1) + " MB"; }

std::string printable(std::string_view original) {
  std::string result;
  while (!original.empty()) {
    const size_t length = shown_length(original);
    if (length > 0) {
      result += original.substr(0, length);
    } else {
      result += formatted("\\x{:02x}", static_cast<unsigned char>(original[0]));
    }
    original.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace midframe::tool
