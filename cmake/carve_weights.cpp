// carve_weights FILE FOLDER SIZE...
// Copies into FOLDER each stretch of FILE that could be a TZA file of one of these sizes. GatherWeights.cmake
// then picks by hash. It needs nothing but a compiler, so that a build of the library alone gets its weights.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

int main(int argc, char** argv) try {
  constexpr std::string_view kMagic{"\xD7\x41\x02\x00", 4};
  constexpr size_t kHeaderBytes = 12;            // The magic, then the offset of the directory.
  constexpr uint64_t kMaxDirectoryBytes = 4096;  // A standard file ends with its directory, of under 2 KB.
  if (argc < 4) return 2;

  std::ostringstream content;
  content << std::ifstream(argv[1], std::ios::binary).rdbuf();
  const std::string_view file = content.view();
  for (size_t at = file.find(kMagic); at != std::string_view::npos; at = file.find(kMagic, at + 1)) {
    if (file.size() - at < kHeaderBytes) break;
    uint64_t directory = 0;
    for (size_t i = kMagic.size(); i < kHeaderBytes; ++i)
      directory += uint64_t{static_cast<uint8_t>(file[at + i])} << 8 * (i - kMagic.size());
    for (int i = 3; i < argc; ++i) {
      const uint64_t size = std::stoull(argv[i]);
      if (size <= directory || size - directory > kMaxDirectoryBytes) continue;
      std::ofstream piece(std::filesystem::path(argv[2]) / (std::to_string(at) + "-" + argv[i]),
                          std::ios::binary);
      piece.exceptions(std::ios::failbit | std::ios::badbit);
      piece << file.substr(at, size) << std::flush;
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "carve_weights: " << error.what() << "\n";
  return 1;
}
