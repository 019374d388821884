// Writes a small VGF file to standard output: vgf_seed 3|4 upscaler|operators.
#include <cstdio>
#include <string_view>

#include "support/vgf_writer.h"

namespace {

using mf::test::VgfWriter;

// It has an upscaler's ports, and hardly any weights for mutations to be wasted on.
VgfWriter upscaler() {
  VgfWriter writer;
  const auto weights = mf::Tensor::from_integers({4, 1, 1, 12}, mf::Shape(48, 3), mf::ElementType::kInt8);
  const VgfWriter::Id sums = writer.conv(writer.input(12), weights, {1, 2, 3, 4}, {0, 0, 0, 0}, 1, -128);
  const VgfWriter::Id head = writer.rescale(sums, {1 << 30}, {41}, 0, -128);
  for (int i = 0; i < 6; ++i) writer.output(head, 4);
  return writer;
}

VgfWriter every_operator() {
  VgfWriter writer;
  const auto weights = mf::Tensor::from_integers({2, 3, 3, 1}, mf::Shape(18, 3), mf::ElementType::kInt8);
  const VgfWriter::Id x = writer.input(1);
  const VgfWriter::Id sums = writer.conv(x, weights, {1, 2}, {1, 0, 1, 0}, 2, -128);
  const VgfWriter::Id half = writer.rescale(sums, {1 << 30, 1 << 29}, {41, 40}, 0, 3, true);
  writer.output(writer.table(writer.concat(writer.resize(half), x), VgfWriter::Ints(256, 7)), 3);
  writer.output(writer.rescale(writer.resize(half, true), {1 << 30}, {34}, 0, 0, true), 2);
  return writer;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const bool is_upscaler = arguments[2] == std::string_view("upscaler");
  const auto file = (is_upscaler ? upscaler() : every_operator()).file(arguments[1][0] - '0');
  return std::fwrite(file.data(), 1, file.size(), stdout) == file.size() ? 0 : 1;
}
