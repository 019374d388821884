// RoiAlign and deformed windows, on every back end, against the reference evaluator.
#include <cmath>

#include "support/tensor_harness.h"

namespace mf::test {
namespace {

using enum ElementType;

class SamplingKernels : public testing::TestWithParam<KernelSet> {};

TEST_P(SamplingKernels, AlignBoxes) {
  for (const auto& [align, channels] :
       {std::pair{op::RoiAlign{.height = 3, .width = 2, .scale = 0.5F}, 272},
        {{.height = 9, .width = 8, .samples = 2, .scale = 0.5F, .has_half_pixels = false}, 5},
        {{.height = 2, .width = 3, .scale = 0.5F, .takes_maximum = true}, 8}}) {
    SCOPED_TRACE(channels);
    TensorCase net;
    // Some are inside out, and some leave the map.
    const ValueId boxes = net.add(op::Transpose{{1, 0}}, {net.input({4, 24}, kFloat32, -6, 30)});
    const ValueId images = net.input({24}, kInt64, 0, 1);
    const ValueId maps = net.input({2, channels, 9, 12});
    const ValueId bins = net.add(align, {maps, boxes, images});
    expect_tensors_match(GetParam(), net.output(channels == 5 ? net.linear(bins, 4) : bins));
  }
}

TEST_P(SamplingKernels, GiveZerosForBoxesOfNonsense) {
  TensorCase net;
  const std::vector<std::array<float, 4>> boxes{
      {0, 0, 0, 0},         {NAN, 1, 5, 5}, {1, 1, kInfinity, 5},       {-3e38F, -3e38F, 3e38F, 3e38F},
      {1, 1, 5, 5},         {1, 1, 5, 5},   {-4e6F, -4e6F, 4e6F, 4e6F}, {1, 1, 5, 5},
      {-100, -50, 300, 150}};
  std::vector<float> sides;
  for (const auto& box : boxes) sides.insert(sides.end(), box.begin(), box.end());
  const ValueId maps = net.input({2, 4, 9, 12});
  const ValueId given = net.input(Tensor::from_floats({9, 4}, sides));
  const ValueId images = net.input(Tensor::from_integers({9}, {0, 0, 0, 0, -1, 2, 0, int64_t{1} << 32, 1}));
  expect_tensors_match(GetParam(),
                       net.output(net.add(op::RoiAlign{.height = 2, .width = 2}, {maps, given, images})));
}

TEST_P(SamplingKernels, DeformWindows) {
  for (const auto& [windows, channels, has_mask] :
       {std::tuple{op::DeformedWindows{{.pad = {1, 1, 1, 1}, .groups = 2}, {3, 3}}, 40, true},
        {{{.stride = {2, 1}, .dilation = {1, 2}, .pad = {0, 2, 1, 0}, .groups = 2}, {2, 3}}, 6, false}}) {
    SCOPED_TRACE(channels);
    TensorCase net;
    const int height = has_mask ? 6 : 3;
    const int width = has_mask ? 19 : 17;
    Tensor offsets = net.draw({2, 4 * windows.taps(), height, width}, kFloat32, -4, 4);
    std::vector<float> moves = offsets.to_floats();
    std::ranges::copy(std::array{NAN, kInfinity, -kInfinity, 3e38F, -3e9F}, moves.begin());
    std::vector operands{net.input({2, channels, 6, 19}),
                         net.input(Tensor::from_floats(offsets.shape, moves))};
    if (has_mask) operands.push_back(net.input({2, 2 * windows.taps(), height, width}));
    const ValueId samples = net.add(windows, operands);
    expect_tensors_match(GetParam(), net.output(has_mask ? net.linear(samples, 4) : samples));
  }
}

INSTANTIATE_TEST_SUITE_P(All, SamplingKernels, testing::ValuesIn(tensor_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

}  // namespace
}  // namespace mf::test
