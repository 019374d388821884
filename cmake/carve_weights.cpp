// carve_weights FILE FOLDER SIZE...
// Copies into FOLDER each stretch of FILE that could be a TZA file of one of these sizes. GatherWeights.cmake
// then picks by hash. It needs nothing but a compiler, so that a build of the library alone gets its weights.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

#include "../apps/midframe/weights/embedded_tza.h"

int main(int argc, char** argv) try {
  if (argc < 4) return 2;
  std::set<size_t> sizes;
  for (int i = 3; i < argc; ++i) sizes.insert(std::stoull(argv[i]));
  std::ostringstream content;
  content << std::ifstream(argv[1], std::ios::binary).rdbuf();
  int number = 0;
  for (const std::string_view candidate : midframe::tool::find_tza_candidates(content.view(), sizes)) {
    std::ofstream piece(std::filesystem::path(argv[2]) / std::to_string(number++), std::ios::binary);
    piece.exceptions(std::ios::failbit | std::ios::badbit);
    piece << candidate << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "carve_weights: " << error.what() << "\n";
  return 1;
}
