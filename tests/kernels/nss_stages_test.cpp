// The upscaler's pre- and post-process: against vectors recorded from Arm's shaders, and against the
// reference evaluator for all that those do not cover.
#include <bit>

#include "base/half.h"
#include "effects/upscale/frame.h"
#include "support/npy.h"
#include "support/nss_harness.h"
#include "support/pictures.h"
#include "support/tensor_harness.h"

namespace mf::test {
namespace {

using enum ElementType;

int byte_of(int64_t word, int index) { return static_cast<int>(word >> 8 * index & 255); }
int64_t word_of(double value) { return std::bit_cast<int32_t>(static_cast<float>(value)); }

int64_t largest_gap(const std::vector<int64_t>& actual, const std::vector<int64_t>& expected) {
  EXPECT_EQ(actual.size(), expected.size());
  int64_t gap = 0;
  for (size_t i = 0; i < actual.size(); ++i) gap = std::max(gap, std::abs(actual[i] - expected[i]));
  return gap;
}

std::vector<int64_t> bytes_of(const std::vector<int64_t>& state, int64_t first, int64_t end,
                              const std::vector<int>& which) {
  std::vector<int64_t> bytes;
  for (int64_t i = first; i < end; ++i)
    for (const int index : which) bytes.push_back(byte_of(state[i], index));
  return bytes;
}

void expect_recorded_results(const KernelSet* kernels) {
  REQUIRE_SHARED_DATA();
  constexpr Extent kRender{32, 24};
  const auto recorded = [](const std::string& name, int frame) {
    return part_of(read_npy(shared_data() / "nss/sequence_v0_1_1" / ("seq_" + name + ".npy")), frame);
  };
  NssCase stages{.network = kRender};
  for (int frame = 0; frame < 6; ++frame) {
    SCOPED_TRACE(frame);
    const std::vector<float> jitter = recorded("jitter", frame).to_floats();
    stages.frame = describe_frame({.jitter = {jitter[0], jitter[1]},
                                   .motion_scale = {32, 24},
                                   .exposure = 1.25,
                                   .camera = {0.1F, 100, 1}},
                                  kRender, {64, 48}, frame > 0 ? &stages.frame.axes : nullptr);
    const nss::StateLayout layout(stages.frame.axes, kFloat32);
    stages.state.resize(layout.words, -1);
    stages.color = reference::to_array(recorded("colour", frame));
    stages.motion = reference::to_array(recorded("motion", frame));
    stages.depth = reference::to_array(recorded("depth", frame));
    stages.depth.shape.push_back(1);
    stages.heads =
        recorded("netout", frame).gathered({24, 32, 6, 4}, std::array<int64_t, 4>{128, 4, 3072, 1});
    stages.heads.shape = {1, 24, 32, 24};
    const NssResult result = run_nss_stages(kernels, stages);

    const std::vector<int64_t> luma = recorded("luma", frame).to_integers();
    const std::vector<int64_t> offsets = recorded("offset", frame).to_integers();
    const std::vector<double> output = reference::to_array(recorded("output", frame)).elements;
    EXPECT_LE(largest_gap(result.tensor, recorded("tensor", frame).to_integers()), 1);
    EXPECT_LE(largest_gap(bytes_of(result.state, layout.notes, layout.feedback, {0, 1}), luma), 1);
    EXPECT_LE(tone_mapped_distance(result.image, output, 3), 1e-4);

    // The next frame starts from what was recorded.
    stages.state = result.state;
    std::ranges::transform(output, stages.state.begin(), word_of);
    for (int i = 0; i < kRender.area(); ++i) {
      const int64_t offset = 4 * offsets[2 * i + 1] + offsets[2 * i] + 5;
      ASSERT_EQ(byte_of(result.state[layout.notes + i], 2), offset) << "pixel " << i;
      stages.state[layout.notes + i] = luma[2 * i] | luma[2 * i + 1] << 8 | offset << 16;
    }
  }
}

TEST(NssReference, MatchesTheRecordedVectors) { expect_recorded_results(nullptr); }

// Patches of surfaces at several depths, each with its own motion, under a noisy texture.
void draw_scene(NssCase& stages, TensorCase& source, Extent render) {
  const auto noise = [&](int channels, double low, double high) {
    return reference::to_array(source.draw({render.height, render.width, channels}, kFloat32, low, high));
  };
  stages.color = noise(3, -3, 3);
  for (double& value : stages.color.elements)
    value = half_to_float(float_to_half(std::exp(static_cast<float>(value))));
  stages.depth = noise(1, 0.2, 1);
  stages.motion = noise(2, -3, 3);
  for (int i = 0; i < render.area(); ++i) {
    const int corner = i / render.width / 5 * 5 * render.width + i % render.width / 19 * 19;
    if (i % 7 != 0) stages.depth.elements[i] = stages.depth.elements[corner];
    for (const int axis : {0, 1})
      stages.motion.elements[2 * i + axis] =
          stages.motion.elements[2 * corner + axis] / (i == corner && i % 3 == 0 ? 32 : 1);
  }
  stages.heads = source.draw({1, stages.network.height, stages.network.width, 24}, kInt8, -127, 127);
}

class NssStages : public testing::TestWithParam<KernelSet> {
 protected:
  void check_frame(Extent render, Extent output, UpscaleFrame frame = {.exposure = 1}) {
    SCOPED_TRACE(testing::Message() << "frame " << count_ << ", " << render.width << "x" << render.height);
    frame.jitter = standard_jitter(count_, render.width, output.width);
    frame.camera = {0.5, 30, 0.9F, frame.camera.is_reversed, frame.camera.is_infinite};
    stages_.frame = describe_frame(frame, render, output, count_++ > 0 ? &stages_.frame.axes : nullptr);
    stages_.network = {round_up(render.width, 8) + spare_, round_up(render.height, 8) + spare_};
    const nss::StateLayout layout(stages_.frame.axes, stages_.history);
    stages_.state.resize(std::max<size_t>(stages_.state.size(), round_up<int64_t>(layout.words, 2)), -1);
    draw_scene(stages_, source_, render);
    spoil_();
    const NssResult expected = run_nss_stages(nullptr, stages_);
    const NssResult actual = run_nss_stages(&GetParam(), stages_);

    const auto notes = [&](const NssResult& result, const std::vector<int>& which) {
      return bytes_of(result.state, layout.notes, layout.feedback, which);
    };
    EXPECT_LE(largest_gap(actual.tensor, expected.tensor), 1);
    EXPECT_LE(largest_gap(notes(actual, {0, 1, 3}), notes(expected, {0, 1, 3})), 1);
    EXPECT_EQ(notes(actual, {2}), notes(expected, {2}));
    EXPECT_TRUE(std::equal(actual.state.begin() + layout.feedback, actual.state.end(),
                           expected.state.begin() + layout.feedback))
        << "the feedback differs, or something past it was written";
    for (int64_t i = layout.closeness; i < layout.notes; ++i)
      ASSERT_LE(std::abs(actual.state[i] - expected.state[i]), 2);
    const auto limit = [](ElementType type) { return type == kFloat16 ? 1e-3 : 1e-4; };
    EXPECT_LE(tone_mapped_distance(history_of(actual.state, stages_), history_of(expected.state, stages_), 3),
              limit(stages_.history));
    // The disocclusion's view is of a byte.
    EXPECT_LE(tone_mapped_distance(actual.image, expected.image, stages_.output_format.channels),
              frame.view == nss::View::kDisocclusion ? 4e-3 : limit(stages_.output_format.type));
    stages_.state = actual.state;
  }

  NssCase stages_;
  int spare_ = 0;
  std::function<void()> spoil_ = [] {};

 private:
  TensorCase source_;
  int count_ = 0;
};

TEST_P(NssStages, MatchTheRecordedVectors) { expect_recorded_results(&GetParam()); }

TEST_P(NssStages, DoubleAPaddedFrameWithEitherHistory) {
  for (const ElementType history : {kFloat16, kFloat32}) {
    stages_.history = history;
    stages_.output_format = {.channels = 4, .type = history};
    for (int frame = 0; frame < 3; ++frame)
      check_frame({69, 18}, {138, 36}, {.motion_scale = {-1, 0.5}, .exposure = 0.75, .is_reset = frame == 0});
  }
}

TEST_P(NssStages, FollowAChangingRenderSize) {
  spare_ = 8;
  for (const Extent render : {Extent{30, 14}, {30, 14}, {22, 10}, {45, 21}, {37, 11}, {23, 20}})
    check_frame(render, {45, 21});
}

TEST_P(NssStages, TakeTheSmallestAndTheThinnestFrames) {
  for (const auto& [render, output] : {std::pair<Extent, Extent>{{1, 1}, {3, 2}},
                                       {{2, 3}, {4, 6}},
                                       {{141, 2}, {150, 3}},
                                       {{2, 37}, {3, 70}}}) {
    check_frame(render, output, {.is_reset = true});
    check_frame(render, output);
  }
}

TEST_P(NssStages, ReadEveryKindOfDepth) {
  for (const auto& [is_reversed, is_infinite] : {std::pair{true, false}, {true, true}, {false, true}})
    check_frame({24, 16}, {48, 32}, {.camera = {.is_reversed = is_reversed, .is_infinite = is_infinite}});
}

// Disocclusion subtracts close values of it, so a last bit can change a byte that the network reads.
TEST_P(NssStages, StoreTheSameClosenessWithOrWithoutFusedMultiplyAdds) {
  check_frame({24, 16}, {48, 32});
  const nss::StateLayout layout(stages_.frame.axes, stages_.history);
  for (size_t i = 0; i < stages_.depth.elements.size(); ++i) {
    const volatile float product =
        (1 - static_cast<float>(stages_.depth.elements[i])) * stages_.frame.closeness_range;
    ASSERT_EQ(stages_.state[layout.closeness + i], word_of(product + stages_.frame.closeness_at_far)) << i;
  }
}

TEST_P(NssStages, ReadAndWriteAnyImageFormat) {
  stages_.input_format = {
      .type = kFloat16, .pixel_gap = 1, .row_gap = 3, .is_bottom_up = true, .is_in_buffer = true};
  for (const ImageFormat& format : {ImageFormat{3, kFloat16, 0, 1, true, true},
                                    {4, kFloat16, 1, 0, false, true},
                                    {3, kFloat32, 2, 1, true, true}}) {
    stages_.output_format = format;
    check_frame({21, 9}, {42, 18});
  }
}

TEST_P(NssStages, ShowEachDebugView) {
  check_frame({24, 16}, {48, 32});
  for (const auto view :
       {nss::View::kMotion, nss::View::kDisocclusion, nss::View::kBlend, nss::View::kMismatch})
    check_frame({24, 16}, {48, 32}, {.view = view});
}

TEST_P(NssStages, MeasureTheExposureOfAFrameSmallerThanTheNetwork) {
  spare_ = 24;
  spoil_ = [&] {
    for (size_t i = 0; i < stages_.color.elements.size(); ++i)
      stages_.color.elements[i] /= i < stages_.color.elements.size() / 2 ? 64 : 4;
  };
  for (int frame = 0; frame < 2; ++frame) check_frame({21, 18}, {42, 36}, {.exposure = 0});
}

TEST_P(NssStages, CarryNegativeAndVeryBrightColour) {
  spoil_ = [&] {
    std::vector<double>& elements = stages_.color.elements;
    for (size_t i = 0; i < elements.size(); ++i) {
      if (i < elements.size() / 3) elements[i] *= i % 3 == 1 || i < 40 ? -0.25 : 1;
      if (i >= 2 * elements.size() / 3) elements[i] *= 0x1p20;
    }
  };
  for (const ElementType history : {kFloat16, kFloat32}) {
    stages_.history = history;
    for (int frame = 0; frame < 3; ++frame)
      check_frame(frame < 2 ? Extent{24, 15} : Extent{32, 21}, {48, 30},
                  {.exposure = 1, .is_reset = frame == 0});
  }
}

TEST_P(NssStages, KeepWhatIsNotFiniteOutOfTheState) {
  spoil_ = [&] {
    for (reference::Array* image : {&stages_.color, &stages_.motion, &stages_.depth}) {
      for (size_t i = 0; i < image->elements.size(); i += 23)
        image->elements[i] = std::array<double, 5>{NAN, kInfinity, -kInfinity, -1e30, 1e30}[i % 5];
    }
  };
  for (const Extent render : {Extent{24, 16}, {24, 16}, {32, 20}}) check_frame(render, {48, 32});
}

std::vector<KernelSet> stage_kernel_sets() {
  std::vector<KernelSet> sets = all_kernel_sets();
  // A GPU has one kernel for each stage.
  std::erase_if(sets, [](const KernelSet& set) { return set.precision == kFloat16; });
  return sets;
}

INSTANTIATE_TEST_SUITE_P(All, NssStages, testing::ValuesIn(stage_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

}  // namespace
}  // namespace mf::test
