// Every convolution and remap kernel of every back end, against the reference evaluator.
#include "compiler/schedule.h"
#include "support/networks.h"

namespace mf::test {
namespace {

class Kernels : public testing::TestWithParam<KernelSet> {
 protected:
  static Plan check(Case test_case) { return expect_matches_reference(GetParam(), std::move(test_case)); }
};

constexpr Extent kOddSize{37, 21};

bool is_tiled(const Plan& plan) { return list_tiles(plan).size() > plan.segments.size(); }

TEST_P(Kernels, ConvolveAnyNumberOfChannels) {
  for (const auto& [inputs, outputs] : {std::pair{1, 5}, {32, 32}, {17, 48}, {48, 64}, {20, 80}, {16, 112}}) {
    SCOPED_TRACE(testing::Message() << inputs << " to " << outputs);
    Network net(kOddSize, 1);
    check(net.finish(net.layer(net.conv(net.input(1), inputs), outputs)));
  }
}

TEST_P(Kernels, ConvolveAnySize) {
  for (const Extent size : {Extent{1, 1}, {2, 3}, {1, 40}, {130, 2}, {64, 32}, {67, 70}}) {
    SCOPED_TRACE(testing::Message() << size.width << "x" << size.height);
    Network net(size, 2);
    check(net.finish(net.layer(net.input(1), 16)));
  }
}

TEST_P(Kernels, ConvolveAndPool) {
  for (const int channels : {7, 32, 48, 64}) {
    SCOPED_TRACE(channels);
    Network net(kOddSize, 3);
    const ValueId sum = net.conv(net.input(), channels);
    // Without a ReLU, a maximum that started from zero would show.
    check(net.finish(net.up(net.pool(channels == 32 ? sum : net.relu(sum)))));
  }
}

TEST_P(Kernels, ConvolveUpsampledAndStackedSources) {
  for (const auto& [coarse, fine, outputs] :
       {std::tuple{64, 9, 64}, {24, 32, 32}, {5, 19, 48}, {32, 0, 20}}) {
    for (const bool coarse_is_first : {true, false}) {
      SCOPED_TRACE(testing::Message()
                   << coarse << " + " << fine << " to " << outputs << ", " << coarse_is_first);
      Network net(kOddSize, 4);
      const ValueId input = net.input();
      std::vector<ValueId> parts{net.up(net.pool(net.layer(input, coarse)))};
      if (fine > 0) parts.insert(coarse_is_first ? parts.end() : parts.begin(), net.conv(input, fine));
      check(net.finish(net.layer(fine > 0 ? net.join(parts) : parts[0], outputs)));
    }
  }
}

// A few channels are packed tightly for the matrices, and a first convolution then leads the second.
TEST_P(Kernels, ConvolveANarrowSourceTwiceInTiles) {
  for (const bool pools : {true, false}) {
    Network net({141, 45}, 9);
    const ValueId input = net.input(2, pools ? 1 : 3);
    const int block = device_for(GetParam()).target(GetParam().precision).channel_block;
    const ValueId twice = net.layer(net.layer(input, block), 7);
    Case test_case = net.finish(pools ? net.layer(net.join({net.up(net.pool(twice)), input}), 8) : twice);
    test_case.limits = {.max_pixels = 140 * 32, .min_side = 16};
    const Plan plan = check(test_case);
    EXPECT_TRUE(is_tiled(plan));
    if (!pools || !GetParam().uses_grids()) continue;
    EXPECT_EQ(plan.values[plan.steps[2].output].narrow_channels, 4);
    EXPECT_TRUE(std::get<ConvStep>(plan.steps[3].operation).leader);
  }
}

TEST_P(Kernels, StackWhatNoConvolutionAbsorbs) {
  Network net(kOddSize, 5);
  const ValueId input = net.input();
  const ValueId shared = net.conv(input, 21);
  const ValueId coarse = net.up(net.pool(shared));
  check(net.finish(net.relu(net.join({shared, input, coarse, net.relu(shared)}))));
}

TEST_P(Kernels, AgreeWithPassesOff) {
  Network net(kOddSize, 6);
  Case test_case = net.finish(net.unet(2, 16));
  test_case.fuse = false;
  check(test_case);
}

TEST_P(Kernels, RunRandomGraphsInTiles) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    Network net(kOddSize, seed);
    Case test_case = net.finish(net.random_graph(12));
    test_case.limits = {.max_pixels = 600, .min_side = 16};
    EXPECT_TRUE(is_tiled(check(test_case)));
  }
}

TEST_P(Kernels, LeaveNoSeamsBetweenTiles) {
  Network net({75, 50}, 7);
  Case test_case = net.finish(net.unet(2, 16));
  test_case.limits = {.max_working_bytes = 1, .min_side = 32};
  EXPECT_EQ(check(test_case).segments.back().tile, (Extent{32, 32}));
}

TEST_P(Kernels, LeaveNoSeamsBetweenBlocks) {
  Network net({150, 130}, 8);
  Case test_case = net.finish(net.unet(1, 16));
  test_case.subtile_bytes = 150 * 130 * 16 * size_of(GetParam().precision) / 4;
  const Plan plan = check(test_case);
  const FusionGroup last = plan.segments.back().groups.back();
  // Whole Winograd tiles widen the halo, which ends a group of such small sub-tiles sooner. So does a leader.
  EXPECT_GE(last.end - last.first, plan.target.winograd_levels > 0 || GetParam().uses_grids() ? 2 : 3);
  EXPECT_LT(last.subtile.area(), 150 * 130 / 2);
}

INSTANTIATE_TEST_SUITE_P(All, Kernels, testing::ValuesIn(all_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

}  // namespace
}  // namespace mf::test
