// Writes a small VGF file of the format version 0.N to standard output.
#include <cstdio>
#include <cstdlib>

#include "support/vgf_writer.h"

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const auto file =
      mf::test::miniature_upscaler_vgf(static_cast<int>(std::strtol(arguments[1], nullptr, 10)), 1, 1);
  return std::fwrite(file.data(), 1, file.size(), stdout) == file.size() ? 0 : 1;
}
