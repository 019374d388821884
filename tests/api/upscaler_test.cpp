// The upscaler's promises in the header, with a small model of our own; and, where Arm's is there, its
// quality on a scene that is known exactly.
#include <cmath>

#include "support/failures.h"
#include "support/public_devices.h"
#include "support/vgf_writer.h"

namespace mf::test {
namespace {

using midframe::Model;
using midframe::Upscaler;

constexpr int kWidth = 60;
constexpr int kHeight = 44;
constexpr float kDrift = 0.3F;  // In output pixels a frame.

Model miniature(int input_channels = 12, int output_count = 6) {
  const auto file = miniature_upscaler_vgf(4, input_channels, output_count);
  return Model(file);
}

// Stripes too fine for half the size, drifting to the right.
Picture draw_scene(int width, int height, int frame, float jitter_x = 0, float jitter_y = 0) {
  Picture picture{width, height};
  for (int i = 0; i < width * height * 3; ++i) {
    const int pixel = i / 3;
    const int row = pixel / width;
    const double x = (pixel % width + 0.5 + jitter_x) * kWidth / width - kDrift * static_cast<float>(frame);
    const double y = (row + 0.5 + jitter_y) * kHeight / height;
    picture.values[i] =
        static_cast<float>(0.5 + 0.4 * std::sin(1.2 * x + 0.3 * y + i % 3) * std::cos(0.9 * y));
  }
  return picture;
}

struct Shot {
  explicit Shot(int number, int width = kWidth / 2, int height = kHeight / 2)
      : depth{width, height, 1}, motion{width, height, 2} {
    EXPECT_EQ(mf_upscale_jitter(number, width, kWidth, &frame.jitter_x, &frame.jitter_y), MF_OK);
    color = draw_scene(width, height, number, frame.jitter_x, frame.jitter_y);
    std::ranges::fill(depth.values, 0.9F);
    for (size_t i = 0; i < motion.values.size(); i += 2)
      motion.values[i] = kDrift * static_cast<float>(width) / kWidth;
  }

  Picture upscale(Upscaler& upscaler, Picture output = {kWidth, kHeight}) const {
    const std::array images{color.image(), depth.image(), motion.image(), output.image()};
    upscaler.run({.color = images.data(),
                  .depth = &images[1],
                  .motion = &images[2],
                  .output = &images[3],
                  .profile = profile},
                 frame);
    return output;
  }

  mf_upscale_frame frame{.near_plane = 0.1F, .far_plane = 100, .vertical_fov = 1};
  int32_t profile = 0;
  Picture color;
  Picture depth;
  Picture motion;
};

Upscaler make_upscaler(const Backend& backend, const Model& model, mf_upscaler_options options = {}) {
  options.model = model.get();
  options.output_width = kWidth;
  options.output_height = kHeight;
  return {open(backend), options};
}

class Upscaling : public testing::TestWithParam<Backend> {
 protected:
  static Model real_model() { return Model((shared_data() / "nss/nss_v0_1_1_int8.vgf").string()); }
};

TEST_P(Upscaling, RemembersEarlierFramesUntilAReset) {
  const Model model = miniature();
  Upscaler fresh = make_upscaler(GetParam(), model);
  Upscaler used = make_upscaler(GetParam(), model);
  Shot shot(1);
  const Picture alone = shot.upscale(fresh);
  Shot(0).upscale(used);
  EXPECT_NE(shot.upscale(used).values, alone.values);
  shot.frame.reset = 1;
  EXPECT_EQ(shot.upscale(used).values, alone.values);
}

TEST_P(Upscaling, KeepsAProfileForEachOfItsNetworks) {
  const mf_upscaler_options range{
      .max_render_width = 48, .max_render_height = 36, .min_render_width = 30, .min_render_height = 22};
  Upscaler upscaler = make_upscaler(GetParam(), miniature(), range);
  const auto total = [&](double mf_step_info::* field) {
    double sum = 0;
    for (const mf_step_info& step : upscaler.steps()) sum += step.*field;
    return sum;
  };
  Shot large(0, 48, 36);
  large.profile = 1;
  large.upscale(upscaler);
  const double flops = total(&mf_step_info::flops);
  const double seconds = total(&mf_step_info::seconds);
  EXPECT_GT(seconds, 0);

  Shot small(1, 30, 22);
  small.upscale(upscaler);
  EXPECT_LT(total(&mf_step_info::flops), flops);
  EXPECT_EQ(total(&mf_step_info::seconds), 0);
  small.profile = 1;
  small.upscale(upscaler);

  large.profile = 0;
  large.upscale(upscaler);
  EXPECT_EQ(total(&mf_step_info::flops), flops);
  EXPECT_EQ(total(&mf_step_info::seconds), seconds);
}

TEST_P(Upscaling, KeepsItsHistoryThroughARefusedJobAndADebugView) {
  const Model model = miniature();
  Upscaler plain = make_upscaler(GetParam(), model);
  Upscaler disturbed = make_upscaler(GetParam(), model);
  Shot shot(0);
  shot.upscale(plain);
  shot.frame.view = MF_VIEW_MOTION;
  Picture shown = shot.upscale(disturbed, {kWidth, kHeight, 4});
  EXPECT_NEAR(shown.at(9, 9, 0), 0.5 + kDrift / 2 / 16, 1e-6);
  EXPECT_EQ(shown.at(9, 9, 1), 0.5);
  EXPECT_EQ(shown.at(9, 9, 3), 1);
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "output image is 59x44",
                 [&] { Shot(5).upscale(disturbed, {kWidth - 1, kHeight}); });
  EXPECT_EQ(Shot(1).upscale(disturbed).values, Shot(1).upscale(plain).values);
}

TEST_P(Upscaling, GainsDetailAndKeepsItWhenTheRenderSizeChanges) {
  REQUIRE_SHARED_DATA();
  const Model model = real_model();
  const mf_upscaler_options range{
      .max_render_width = 48, .max_render_height = 36, .min_render_width = 30, .min_render_height = 22};
  Upscaler upscaler = make_upscaler(GetParam(), model, range);
  const auto quality = [&](const Shot& shot, int frame) {
    return psnr(shot.upscale(upscaler), draw_scene(kWidth, kHeight, frame));
  };
  for (int frame = 0; frame < 10; ++frame)
    Shot(frame, 48 - frame % 3 * 7, 36 - frame % 3 * 5).upscale(upscaler);
  Shot last(10);
  const double with_history = quality(last, 10);
  last.frame.reset = 1;
  EXPECT_GT(with_history, quality(last, 10) + 2);
}

TEST_P(Upscaling, RecoversFromNan) {
  REQUIRE_SHARED_DATA();
  const Model model = real_model();
  Upscaler clean = make_upscaler(GetParam(), model);
  Upscaler spoiled = make_upscaler(GetParam(), model);
  for (int frame = 0; frame < 12; ++frame) {
    Shot shot(frame);
    const Picture expected = shot.upscale(clean);
    if (frame == 2) shot.color.at(10, 10, 0) = shot.depth.at(15, 8, 0) = shot.motion.at(20, 12, 1) = NAN;
    const Picture actual = shot.upscale(spoiled);
    ASSERT_TRUE(std::ranges::all_of(actual.values, [](float value) { return std::isfinite(value); }));
    if (frame == 2) {
      EXPECT_NE(actual.values, expected.values);
    }
    const Picture truth = draw_scene(kWidth, kHeight, frame);
    if (frame == 11) {
      EXPECT_NEAR(psnr(actual, truth), psnr(expected, truth), 0.1);
    }
  }
}

TEST_P(Upscaling, GivesTheSamePictureAtAnyBrightness) {
  REQUIRE_SHARED_DATA();
  const Model model = real_model();
  Upscaler upscaler = make_upscaler(GetParam(), model);
  const auto quality = [&](float gain) {
    Picture result;
    for (int frame = 0; frame < 4; ++frame) {
      Shot shot(frame);
      shot.frame.reset = frame == 0 ? 1 : 0;
      for (float& value : shot.color.values) value *= gain;
      result = shot.upscale(upscaler);
    }
    for (float& value : result.values) value /= gain;
    return psnr(result, draw_scene(kWidth, kHeight, 3));
  };
  const double plain = quality(1);
  for (const float gain : {1e-7F, 1e3F, 1e8F}) EXPECT_NEAR(quality(gain), plain, 0.1) << gain;
}

// Every weighted mean of one colour is that colour, whatever the network says.
TEST_P(Upscaling, KeepsFlatColourOfAnySignAndSizeAndRepairsBrokenPixels) {
  REQUIRE_SHARED_DATA();
  const Model model = real_model();
  Upscaler upscaler = make_upscaler(GetParam(), model, {.max_render_width = 40, .max_render_height = 30});
  constexpr std::array kTop{0.8F, 0.3F, -0.2F};
  constexpr std::array kBottom{4e5F, 2e6F, 1e5F};
  for (int frame = 0; frame < 3; ++frame) {
    Shot shot = frame < 2 ? Shot(frame) : Shot(frame, 40, 30);
    shot.frame.exposure = frame == 0 ? 1 : 0;
    std::vector<float>& values = shot.color.values;
    for (size_t i = 0; i < values.size(); ++i) values[i] = (i < values.size() / 2 ? kTop : kBottom)[i % 3];
    shot.color.at(4, 2, 0) = INFINITY;
    shot.color.at(14, 3, 1) = NAN;
    shot.color.at(shot.color.width - 1, 2, 2) = 3e38F;
    Picture result = shot.upscale(upscaler);
    for (int i = 0; i < 3 * kWidth * 10; ++i) {
      const int c = i % 3;
      ASSERT_NEAR(result.values[i], kTop[c], 2e-3) << "frame " << frame << ", element " << i;
      ASSERT_NEAR(result.values[3 * kWidth * (kHeight - 10) + i] / kBottom[c], 1, 2e-3) << frame << ", " << i;
    }
  }
}

std::vector<Backend> upscaling_backends() {
  std::vector<Backend> backends = all_backends();
  // The upscaler has no precision of blocked tensors, so this one would repeat vulkan_fp32.
  std::erase_if(backends, [](const Backend& backend) { return backend.name == "vulkan_fp16"; });
  return backends;
}

INSTANTIATE_TEST_SUITE_P(All, Upscaling, testing::ValuesIn(upscaling_backends()),
                         [](const auto& backend) { return backend.param.name; });

TEST(Upscaler, RefusesOtherModelsAndSizesByName) {
  expect_failure(MF_ERROR_INVALID_MODEL, "not int8 with 12 channels",
                 [] { make_upscaler({"cpu"}, miniature(8)); });
  expect_failure(MF_ERROR_INVALID_MODEL, "it has 2 outputs, not 6",
                 [] { make_upscaler({"cpu"}, miniature(12, 2)); });
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "models fetch nss",
                 [] { Upscaler(open({"cpu"}), {.output_width = 8, .output_height = 8}); });
  for (const int width : {29, 61, -1}) {
    expect_failure(MF_ERROR_INVALID_ARGUMENT, "it must be 30 to 60",
                   [&] { make_upscaler({"cpu"}, miniature(), {.max_render_width = width}); });
  }
}

TEST(Upscaler, RefusesABadFrameByName) {
  Upscaler upscaler = make_upscaler({"cpu"}, miniature());
  const auto expect_refusal = [&](const std::string& words, const std::function<void(Shot&)>& spoil) {
    Shot shot(0);
    spoil(shot);
    expect_failure(MF_ERROR_INVALID_ARGUMENT, words, [&] { shot.upscale(upscaler); });
  };
  expect_refusal("takes at most 30x22", [](Shot& shot) { shot = Shot(0, 31, 22); });
  expect_refusal("depth image is 30x21", [](Shot& shot) { shot.depth = {30, 21, 1}; });
  expect_refusal("motion image has one channel", [](Shot& shot) { shot.motion = shot.depth; });
  expect_refusal("jitter is 0.75", [](Shot& shot) { shot.frame.jitter_y = 0.75; });
  expect_refusal("near plane is 0", [](Shot& shot) { shot.frame.near_plane = 0; });
  expect_refusal("far plane is 0.05", [](Shot& shot) { shot.frame.far_plane = 0.05F; });
  expect_refusal("in radians", [](Shot& shot) { shot.frame.vertical_fov = 40; });
  expect_refusal("exposure is nan", [](Shot& shot) { shot.frame.exposure = NAN; });
  expect_refusal("depth flags 4", [](Shot& shot) { shot.frame.depth_flags = 4; });
}

TEST(Upscaler, FusesTheHeadsAndLeavesNoCopy) {
  REQUIRE_SHARED_DATA();
  // Two for the exposure, the two stages, twelve layers and the heads.
  EXPECT_EQ(
      make_upscaler({"cpu"}, Model((shared_data() / "nss/nss_v0_1_1_int8.vgf").string())).info().step_count,
      17);
}

TEST(Upscaler, GivesTheStandardJitterAndMipBias) {
  const auto jitter = [](uint64_t frame, int render_width) {
    std::array<float, 2> result{};
    EXPECT_EQ(mf_upscale_jitter(frame, render_width, 1920, result.data(), &result[1]), MF_OK);
    return result;
  };
  EXPECT_EQ(jitter(0, 960), (std::array{0.0F, -1.0F / 6}));
  EXPECT_EQ(jitter(3, 960), (std::array{-0.375F, -1.0F / 18}));
  EXPECT_EQ(jitter(32, 960), jitter(0, 960));
  EXPECT_EQ(jitter(18, 1280), jitter(0, 1280));
  EXPECT_NE(jitter(18, 960), jitter(0, 960));
  float bias = 0;
  EXPECT_EQ(mf_upscale_mip_bias(960, 1920, &bias), MF_OK);
  EXPECT_EQ(bias, -2);
  EXPECT_EQ(mf_upscale_mip_bias(0, 1920, &bias), MF_ERROR_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace mf::test
