// VGF files of the tests' own making, through the public interface. tests/conformance has the real one.
#include <algorithm>
#include <random>

#include "support/failures.h"
#include "support/public_devices.h"
#include "support/vgf_writer.h"

namespace mf::test {
namespace {

using Bytes = std::vector<int8_t>;
using Ints = VgfWriter::Ints;

constexpr int64_t kImageHeight = 6;
constexpr int64_t kImageWidth = 8;

Bytes noise(int64_t channels) {
  std::mt19937 random(1);
  Bytes bytes(kImageHeight * kImageWidth * channels);
  std::ranges::generate(bytes, [&] { return static_cast<int8_t>(random()); });
  return bytes;
}

// The first output.
Bytes run(const Backend& backend, const std::vector<std::byte>& file, const Bytes& input) {
  const int64_t channels = std::ssize(input) / (kImageHeight * kImageWidth);
  const mf_tensor given =
      midframe::tensor("input_0", {1, kImageHeight, kImageWidth, channels}, input, MF_TYPE_INT8);
  midframe::Runner runner(open(backend), midframe::Model(std::span(file)),
                          {.inputs = &given, .input_count = 1});
  const mf_tensor_info port = runner.outputs().front();
  Bytes output(port.bytes);
  runner.run({given}, {midframe::tensor(port, output)});
  return output;
}

TEST(Vgf, BothFormatsGiveOneResultOnEveryBackEnd) {
  const Bytes expected = run({"cpu"}, miniature_upscaler_vgf(4), noise(12));
  EXPECT_GT(std::ranges::max(expected) - std::ranges::min(expected), 50);
  for (const Backend& backend : all_backends())
    EXPECT_EQ(run(backend, miniature_upscaler_vgf(3), noise(12)), expected) << backend.name;
}

TEST(Vgf, RescalesWithoutAConvolution) {
  const Ints multipliers{1 << 30, 1234567891};
  const Ints shifts{31, 33};
  for (const bool rounds_twice : {false, true}) {
    VgfWriter writer;
    writer.output(writer.rescale(writer.input(2), multipliers, shifts, 7, 70, rounds_twice), 2);
    Bytes expected = noise(2);
    for (size_t i = 0; i < expected.size(); ++i) {
      const int64_t x = expected[i] - 7;
      const int64_t nudge = rounds_twice && shifts[i % 2] > 31 ? (x < 0 ? -1 : 1) * (1 << 30) : 0;
      const int64_t scaled =
          (x * multipliers[i % 2] + (int64_t{1} << (shifts[i % 2] - 1)) + nudge) >> shifts[i % 2];
      expected[i] = static_cast<int8_t>(std::clamp<int64_t>(scaled + 70, -128, 127));
    }
    for (const Backend& backend : all_backends())
      EXPECT_EQ(run(backend, writer.file(), noise(2)), expected) << backend.name;
  }
}

TEST(Vgf, ResizesBilinearly) {
  VgfWriter writer;
  writer.output(writer.rescale(writer.resize(writer.input(1), true), {1 << 30}, {34}, 0, 0), 1);
  const Bytes input = noise(1);
  const auto at = [&](int64_t y, int64_t x) {
    return input[std::clamp<int64_t>(y, 0, kImageHeight - 1) * kImageWidth +
                 std::clamp<int64_t>(x, 0, kImageWidth - 1)];
  };
  Bytes expected;
  for (int64_t y = 0; y < 2 * kImageHeight; ++y) {
    for (int64_t x = 0; x < 2 * kImageWidth; ++x) {
      const int64_t other_y = y / 2 + y % 2 * 2 - 1;
      const int64_t other_x = x / 2 + x % 2 * 2 - 1;
      const int sum =
          9 * at(y / 2, x / 2) + 3 * at(other_y, x / 2) + 3 * at(y / 2, other_x) + at(other_y, other_x);
      expected.push_back(static_cast<int8_t>((sum + 8) >> 4));
    }
  }
  for (const Backend& backend : all_backends())
    EXPECT_EQ(run(backend, writer.file(), input), expected) << backend.name;
}

TEST(Vgf, NamesTheOperatorsThatItLacks) {
  VgfWriter writer;
  writer.output(writer.operation(4, {writer.operation(14, {writer.input(1)})}), 1);
  expect_failure(MF_ERROR_UNSUPPORTED, "unsupported operators: tosa.ADD, tosa.DEPTHWISE_CONV2D",
                 [&] { run({"cpu"}, writer.file(), noise(1)); });
}

}  // namespace
}  // namespace mf::test
