#include "backends/gpu/conv_kernels.h"
#include "backends/gpu/conv_weights.h"
#include "base/arithmetic.h"

namespace mf::gpu {
namespace {

constexpr Extent kPortableThreads{32, 4};

struct PortableTile {
  int pixels = 0;
  int quads = 0;
};

// 64 sums a thread: 32 load too much for their arithmetic, and 128 leave too few threads to hide latency.
constexpr PortableTile kBlockedTile{8, 2};
constexpr PortableTile kLeanTile{4, 2};
constexpr PortableTile kImageTile{4, 1};

std::vector<float> order_weights(const ConvWeights& weights, int quads) {
  std::vector<float> values;
  for (int first = 0; first < weights.output_blocks(); first += quads) {
    for (int phase = 0; phase < weights.phase_count(); ++phase) {
      for (int i = 0; i < quads * kQuad; ++i) values.push_back(weights.bias(first * kQuad + i));
      for (const ConvWeights::Tap& tap : weights.taps(phase)) {
        for (int quad = first; quad < first + quads; ++quad) weights.append_quad(values, tap, quad);
      }
    }
  }
  return values;
}

}  // namespace

StepKernel portable_conv(const ConvStep& conv, ElementType precision, bool has_few_registers) {
  const ConvWeights weights(conv, kQuad);
  const PortableTile tile = conv.epilogue ? kImageTile : has_few_registers ? kLeanTile : kBlockedTile;
  const int columns = conv.pool ? 2 : 1;
  const int step = weights.output_step();

  StepKernel result;
  result.kernel.code = "conv" + epilogue_of(conv) + suffix_of(precision);
  weights.describe(result);
  result.kernel.constants[kRows] = tile.pixels;
  result.label = result.kernel.code;
  result.grid = {.tile = {kPortableThreads.width * columns * step,
                          kPortableThreads.height * tile.pixels / columns * step},
                 .depth = ceil_div(weights.output_blocks(), tile.quads) * weights.phase_count(),
                 .depth_is_first = true,
                 .has_border_row = true};
  result.reach = {columns * step + 2, tile.pixels / columns * step + 2};
  result.flops_a_tile = 2.0 * static_cast<double>(kPortableThreads.area() * weights.taps(0).size()) *
                        result.grid.depth * tile.pixels * tile.quads * kQuad * kQuad;
  const uint64_t outputs = static_cast<uint64_t>(round_up(weights.output_blocks(), tile.quads)) * kQuad;
  result.weights = weights.packed_later(
      {}, outputs * (weights.phase_count() + weights.tap_count() * kQuad) * sizeof(float), [weights, tile] {
        std::vector<std::byte> bytes;
        append_values(bytes, order_weights(weights, tile.quads), ElementType::kFloat32);
        return bytes;
      });
  return result;
}

}  // namespace mf::gpu
