// Finds what may be TZA files inside another file, such as Open Image Denoise's library.
// The build's cmake/carve_weights.cpp uses this too, so it needs only the standard library.
#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

namespace midframe::tool {

// Each stretch of `file` that starts like a TZA file and could have one of the sizes. Only a hash can tell
// which of them are standard weights.
inline std::vector<std::string_view> find_tza_candidates(std::string_view file,
                                                         const std::set<size_t>& sizes) {
  constexpr std::string_view kSignature{"\xD7\x41\x02\x00", 4};
  constexpr size_t kHeaderBytes = 12;  // The signature, then the offset of the directory.
  // A standard file ends with its directory, which is under 2 KB. That rules out most sizes at each match.
  constexpr uint64_t kMaxDirectoryBytes = 4096;

  std::vector<std::string_view> candidates;
  for (size_t at = file.find(kSignature); at != std::string_view::npos; at = file.find(kSignature, at + 1)) {
    const std::string_view rest = file.substr(at);
    if (rest.size() < kHeaderBytes) break;
    uint64_t directory = 0;
    for (size_t i = kHeaderBytes; i-- > kSignature.size();)
      directory = directory << 8 | static_cast<uint8_t>(rest[i]);
    for (const size_t size : sizes) {
      if (size <= rest.size() && directory < size && size - directory <= kMaxDirectoryBytes)
        candidates.push_back(rest.substr(0, size));
    }
  }
  return candidates;
}

}  // namespace midframe::tool
