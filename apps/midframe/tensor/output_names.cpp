#include "tensor/output_names.h"

#include <set>

#include "support/text.h"

namespace midframe::tool {
namespace {

// File systems take 255 bytes, which leaves room for a number and the extension.
constexpr size_t kLongestStem = 240;

std::string stem_of(const std::string& name) {
  std::string stem;
  bool follows_wide_byte = false;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool continues_character = follows_wide_byte && (byte & 0xC0) == 0x80;
    follows_wide_byte = byte >= 0x80;
    const bool is_kept = is_letter_or_digit(letter) || letter == '.' || letter == '-';
    if (!continues_character) stem += is_kept ? letter : '_';
  }
  return stem.substr(0, kLongestStem);
}

}  // namespace

std::vector<std::string> output_file_names(const std::vector<std::string>& names) {
  std::vector<std::string> files(names.size());
  std::set<std::string> taken;
  const auto claim = [&](size_t index, const std::string& stem) {
    // Windows, macOS and their shares take names that differ only in case for one file.
    if (files[index].empty() && taken.insert(lower_case(stem)).second) files[index] = stem + ".npy";
  };
  for (size_t i = 0; i < names.size(); ++i) {
    if (stem_of(names[i]) == names[i]) claim(i, names[i]);
  }
  for (size_t i = 0; i < names.size(); ++i) claim(i, stem_of(names[i]));
  for (size_t i = 0; i < names.size(); ++i) {
    for (size_t number = 2; files[i].empty(); ++number) claim(i, text(stem_of(names[i]), '_', number));
  }
  return files;
}

}  // namespace midframe::tool
