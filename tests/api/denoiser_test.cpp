// What the header promises of a denoiser, on every back end.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <future>
#include <random>

#include "support/failures.h"
#include "support/oracle.h"
#include "support/public_devices.h"

namespace mf::test {
namespace {

constexpr mf_denoiser_options kFast{.quality = MF_QUALITY_FAST};
constexpr mf_denoiser_options kFastGuided{.guides = MF_GUIDES_ALBEDO_NORMAL, .quality = MF_QUALITY_FAST};
// Small enough that any image needs the smallest tiles.
constexpr mf_denoiser_options kTiled{.quality = MF_QUALITY_FAST, .max_memory_bytes = 1};

Render small_render() { return example_render().crop(60, 40, 45, 31); }
Picture wide_picture() { return example_render().colour.crop(0, 60, 170, 5); }

class Denoising : public testing::TestWithParam<Backend> {
 protected:
  static Picture denoise(const Render& render, const mf_denoiser_options& options, float scale = 0) {
    return test::denoise(GetParam(), render, options, scale);
  }
  static midframe::Denoiser create(const Picture& input, const mf_denoiser_options& options) {
    return make_denoiser(GetParam(), input, options);
  }
};

TEST_P(Denoising, RepeatsBitForBitAndInPlace) {
  Picture picture = wide_picture();
  const Picture expected = denoise({picture}, kTiled);
  midframe::Denoiser denoiser = create(picture, kTiled);
  ASSERT_GT(denoiser.info().tile_count, 1);

  midframe::Buffer buffer(open(GetParam()), picture.values.size() * sizeof(float));
  const mf_image on_device = midframe::image(buffer, picture.width, picture.height, 3);
  for (int run = 0; run < 2; ++run) {
    buffer.write(0, std::as_bytes(std::span(picture.values)));
    denoiser.run({.input = &on_device, .output = &on_device});
    std::vector<float> result(picture.values.size());
    buffer.read(0, std::as_writable_bytes(std::span(result)));
    EXPECT_EQ(result, expected.values);
  }
  const mf_image on_host = picture.image();
  denoiser.run({.input = &on_host, .output = &on_host});
  EXPECT_EQ(picture.values, expected.values);
}

TEST_P(Denoising, FollowsWhateverChangesBetweenRuns) {
  const Render render = example_render().crop(60, 40, 16, 9);
  Picture output{16, 9};
  const mf_image output_image = output.image();
  midframe::Denoiser denoiser = create(output, kFast);
  for (const auto& [input, scale] :
       {std::pair{&render.colour, 0.0F}, {&render.albedo, 0.0F}, {&render.albedo, 2.0F}}) {
    const Picture expected = denoise({*input}, kFast, scale);
    // A new buffer may well get the handle of the one before.
    midframe::Buffer buffer(open(GetParam()), input->values.size() * sizeof(float));
    buffer.write(0, std::as_bytes(std::span(input->values)));
    for (const mf_image& image : {input->image(), midframe::image(buffer, 16, 9, 3)}) {
      for (int run = 0; run < 3; ++run) {
        std::ranges::fill(output.values, -1.0F);
        EXPECT_GT(
            denoiser.run({.input = &image, .output = &output_image, .input_scale = scale}).device_seconds, 0);
        EXPECT_EQ(output.values, expected.values);
      }
    }
  }
}

TEST_P(Denoising, MayWriteOverAGuideAtAnOffset) {
  Render render = small_render();
  const Picture expected = denoise(render, kFastGuided);
  render.albedo.values.resize(expected.values.size() + 7);
  const mf_image images[] = {render.colour.image(), render.albedo.image(), render.normal.image()};
  mf_image output = images[1];
  output.offset = 7 * sizeof(float);
  create(render.colour, kFastGuided)
      .run({.input = &images[0], .albedo = &images[1], .normal = &images[2], .output = &output});
  EXPECT_EQ(std::vector(render.albedo.values.begin() + 7, render.albedo.values.end()), expected.values);
}

TEST_P(Denoising, WorksBetweenTheFieldsOfOneFrameBuffer) {
  const Picture picture = wide_picture();
  const Picture expected = denoise({picture}, kTiled);
  // The output takes the field after the input's, or starts inside it.
  for (const size_t field : {3, 2}) {
    std::vector<float> frame(picture.values.size() * 2);
    for (size_t i = 0; i < picture.values.size(); ++i) frame[i / 3 * 6 + i % 3] = picture.values[i];
    mf_image input = midframe::image(frame.data(), picture.width, picture.height, 3);
    input.pixel_stride = 6 * sizeof(float);
    mf_image output = input;
    output.offset = field * sizeof(float);
    create(picture, kTiled).run({.input = &input, .output = &output});
    for (size_t i = 0; i < picture.values.size(); ++i)
      ASSERT_EQ(frame[i / 3 * 6 + i % 3 + field], expected.values[i]) << i;
  }
}

TEST_P(Denoising, TakesTransposedAndUnalignedHostImages) {
  Picture picture = small_render().colour;
  const Picture expected = denoise({picture}, kFast);
  std::vector<std::byte> bytes(picture.values.size() * sizeof(float) + 1);
  mf_image odd = midframe::image(bytes.data(), picture.width, picture.height, 3);
  odd.offset = 1;
  odd.row_stride = 3 * sizeof(float);
  odd.pixel_stride = odd.row_stride * picture.height;
  auto for_each_pixel = [&](const auto& copy) {
    for (int i = 0; i < picture.width * picture.height; ++i) {
      copy(&bytes[1 + i % picture.width * odd.pixel_stride + i / picture.width * odd.row_stride],
           &picture.values[size_t{3} * i]);
    }
  };
  for_each_pixel(
      [](std::byte* stored, const float* pixel) { std::memcpy(stored, pixel, 3 * sizeof(float)); });
  create(picture, kFast).run({.input = &odd, .output = &odd});
  for_each_pixel(
      [](const std::byte* stored, float* pixel) { std::memcpy(pixel, stored, 3 * sizeof(float)); });
  EXPECT_EQ(picture.values, expected.values);
}

TEST_P(Denoising, KeepsAlphaOrDenoisesIt) {
  const Render render = small_render();
  Picture alpha{45, 31, 1};
  Picture rgba{45, 31, 4};
  for (size_t i = 0; i < alpha.values.size(); ++i) {
    std::copy_n(&render.colour.values[3 * i], 3, &rgba.values[4 * i]);
    rgba.values[4 * i + 3] = alpha.values[i] = std::min(render.colour.values[3 * i], 1.0F);
  }
  const Picture colour = denoise(render, kFast);
  const Picture clean_alpha =
      denoise_with_oidn({alpha}, {.content = MF_CONTENT_LDR, .quality = MF_QUALITY_FAST});
  ASSERT_GT(difference(alpha, clean_alpha).mean, 0.02);
  for (const mf_alpha mode : {MF_ALPHA_KEEP, MF_ALPHA_DENOISE}) {
    const Picture result = denoise({rgba}, {.quality = MF_QUALITY_FAST, .alpha = mode});
    Picture result_colour{45, 31};
    Picture result_alpha{45, 31, 1};
    for (size_t i = 0; i < alpha.values.size(); ++i) {
      std::copy_n(&result.values[4 * i], 3, &result_colour.values[3 * i]);
      result_alpha.values[i] = result.values[4 * i + 3];
    }
    EXPECT_LE(difference(result_colour, colour).mean, 1e-6);
    EXPECT_LE(difference(result_alpha, mode == MF_ALPHA_KEEP ? alpha : clean_alpha).mean,
              mode == MF_ALPHA_KEEP ? 0 : 0.002);
  }
}

TEST_P(Denoising, LeavesFlatAlphaExact) {
  const Picture color = small_render().colour.crop(0, 0, 32, 16);
  Picture rgba{32, 16, 4};
  for (size_t i = 0; i < color.values.size() / 3; ++i) {
    std::copy_n(&color.values[3 * i], 3, &rgba.values[4 * i]);
    rgba.values[4 * i + 3] = i % 32 < 12 ? 1 : i % 32 < 20 ? std::min(color.values[3 * i], 1.0F) : 0;
  }
  Picture result = denoise({rgba}, {.quality = MF_QUALITY_FAST, .alpha = MF_ALPHA_DENOISE});
  for (int i = 0; i < 11 * 16; ++i) {
    ASSERT_EQ(result.at(i % 11, i / 11, 3), 1);
    ASSERT_EQ(result.at(31 - i % 11, i / 11, 3), 0);
  }
}

TEST_P(Denoising, CleansAndKeepsColorsOutsideThePrimaries) {
  // The green and the red of Rec. 2020, in Rec. 709, at half their brightness.
  constexpr std::array<std::array<float, 3>, 2> kColors{
      {{-0.294F, 0.566F, -0.050F}, {0.830F, -0.062F, -0.009F}}};
  Picture noisy{48, 32};
  std::mt19937 random(1);
  for (size_t i = 0; i < noisy.values.size(); i += 3) {
    const float gain = std::uniform_real_distribution(0.5F, 1.5F)(random);
    for (size_t c = 0; c < 3; ++c) noisy.values[i + c] = gain * kColors[i / 3 % 48 / 24][c];
  }
  for (const float scale : {0.0F, 0.5F}) {
    Picture result = denoise({noisy}, kFast, scale);
    for (const auto& [left, side, c] : {std::tuple{4, 0, 0}, {4, 0, 1}, {28, 1, 0}, {28, 1, 1}}) {
      double squares = 0;
      for (int i = 0; i < 16 * 24; ++i)
        squares += std::pow(result.at(left + i % 16, 4 + i / 16, c) - kColors[side][c], 2);
      // The noise is 0.29 of each value.
      EXPECT_LT(std::sqrt(squares / (16 * 24)), 0.01 + 0.08 * std::abs(kColors[side][c]))
          << side << ", " << c;
    }
  }
  const Picture clamped = denoise({noisy}, {.quality = MF_QUALITY_FAST, .repair = MF_REPAIR_OFF});
  EXPECT_LE(difference(clamped, denoise_with_oidn({noisy}, kFast)).mean, 0.002);
}

TEST_P(Denoising, ChangesNothingInASoundImageByRepairingIt) {
  take_warnings();
  Picture picture = small_render().colour.crop(0, 0, 24, 16);
  picture.at(3, 3, 0) = 9e5;
  picture.at(4, 9, 2) = -0.0F;
  for (int i = 0; i < 4; ++i) picture.at(15 + i % 2, 8 + i / 2, 1) = 1e9;  // A small sun.
  EXPECT_LE(difference(denoise({picture}, kFast),
                       denoise({picture}, {.quality = MF_QUALITY_FAST, .repair = MF_REPAIR_OFF}))
                .mean,
            0);
  EXPECT_TRUE(take_warnings().empty());
}

TEST_P(Denoising, RepairsAnAbsurdPixelLikeAnInfiniteOne) {
  Picture picture = small_render().colour.crop(0, 0, 24, 16);
  Picture output = picture;
  const mf_image images[] = {picture.image(), output.image()};
  midframe::Denoiser denoiser = create(picture, kFast);
  take_warnings();
  const auto result_with = [&](float value) {
    picture.at(9, 7, 1) = value;
    EXPECT_EQ(denoiser.run({.input = &images[0], .output = &images[1]}).repaired_pixels, 1) << value;
    return output.values;
  };
  const std::vector<float> expected = result_with(INFINITY);
  for (const float value : {3.4e38F, -1e20F, 1e9F}) EXPECT_EQ(result_with(value), expected) << value;
  EXPECT_EQ(take_warnings().size(), 4);
}

TEST_P(Denoising, RepairsAndCountsPixelsThatAreNotFinite) {
  Render render = small_render();
  Picture output = render.colour;
  const mf_image images[] = {render.colour.image(), render.albedo.image(), render.normal.image(),
                             output.image()};
  const mf_denoise_job job{
      .input = &images[0], .albedo = &images[1], .normal = &images[2], .output = &images[3]};
  midframe::Denoiser denoiser = create(output, kFastGuided);
  take_warnings();
  const mf_denoise_result sound = denoiser.run(job);
  const Picture expected{output.width, output.height, 3, output.values};
  EXPECT_EQ(sound.repaired_pixels, 0);
  EXPECT_TRUE(take_warnings().empty());

  render.colour.at(20, 15, 1) = INFINITY;
  render.normal.at(20, 15, 0) = NAN;
  render.albedo.at(3, 30, 2) = NAN;
  for (int run = 0; run < 2; ++run) {
    const mf_denoise_result repaired = denoiser.run(job);
    EXPECT_EQ(repaired.repaired_pixels, 2);
    EXPECT_EQ(take_warnings(), std::vector<std::string>{"repaired 2 NaN, infinite or absurdly large pixels"});
    EXPECT_NEAR(repaired.input_scale, sound.input_scale, sound.input_scale * 0.01);
    EXPECT_LT(difference(output, expected).mean, 0.005);
  }
  // Without repair, the infinity spoils the exposure and with it the whole image.
  mf_denoiser_options unrepaired = kFastGuided;
  unrepaired.repair = MF_REPAIR_OFF;
  EXPECT_GT(difference(denoise(render, unrepaired), expected).mean, 0.05);
  EXPECT_TRUE(take_warnings().empty());
}

TEST_P(Denoising, ReportsTheScaleThatItUsed) {
  Picture grey{20, 20};
  std::ranges::fill(grey.values, 0.72F);
  Picture output = grey;
  const mf_image images[] = {grey.image(), output.image()};
  midframe::Denoiser denoiser = create(grey, kFast);
  EXPECT_NEAR(denoiser.run({.input = &images[0], .output = &images[1]}).input_scale, 0.25, 1e-5);
  EXPECT_EQ(denoiser.run({.input = &images[0], .output = &images[1], .input_scale = 3}).input_scale, 3);
  std::ranges::fill(grey.values, 0.0F);
  EXPECT_EQ(denoiser.run({.input = &images[0], .output = &images[1]}).input_scale, 0) << "there is no light";
  EXPECT_LT(std::ranges::max(output.values), 1e-3);
}

TEST_P(Denoising, TakesAHeldScaleAgainAfterAFadeIn) {
  Picture grey{20, 20};
  Picture output = grey;
  const mf_image images[] = {grey.image(), output.image()};
  midframe::Denoiser denoiser = create(grey, kFast);
  const auto scale_for = [&](float level, float scale, mf_scale_use use = MF_SCALE_AUTO) {
    std::ranges::fill(grey.values, 0.18F * level);
    return denoiser.run({.input = &images[0], .output = &images[1], .input_scale = scale, .scale_use = use})
        .input_scale;
  };
  float held = 0;
  for (const auto& [level, wanted] :
       {std::pair{0.0F, 0.0F}, {1e-6F, 1e6F}, {0.0F, 1e6F}, {9e-4F, 1e6F}, {0.5F, 2.0F}, {1.0F, 2.0F}}) {
    held = scale_for(level, held);
    EXPECT_NEAR(held, wanted, 1e-4 * wanted) << level;
  }
  EXPECT_EQ(scale_for(1e4, held, MF_SCALE_FIXED), held);
  for (int frame = 0; frame < 2; ++frame) EXPECT_EQ(scale_for(1, 4096), 4096) << "the host's own is fixed";
  EXPECT_NEAR(scale_for(1, 4096, MF_SCALE_HELD), 1, 1e-4);
}

TEST_P(Denoising, ReportsProgressAndCanBeCancelled) {
  struct Listener {
    std::vector<double> heard;
    double stop_above = 2;
  } listener;
  const Picture input = wide_picture();
  Picture output{input.width, input.height};
  const mf_image images[] = {input.image(), output.image()};
  const mf_denoise_job job{.input = &images[0],
                           .output = &images[1],
                           .progress = [](void* user, double fraction) -> int32_t {
                             auto& self = *static_cast<Listener*>(user);
                             self.heard.push_back(fraction);
                             return fraction <= self.stop_above ? 1 : 0;
                           },
                           .progress_user = &listener};
  midframe::Denoiser denoiser = create(input, kTiled);
  for (const double limit : {-1.0, 0.0}) {
    listener = {.stop_above = limit};
    expect_failure(MF_ERROR_CANCELLED, "cancelled", [&] { denoiser.run(job); });
    EXPECT_LT(listener.heard.back(), 1);
  }
  listener = {};
  denoiser.run(job);
  EXPECT_EQ(output.values, denoise({input}, kTiled).values);
  EXPECT_EQ(listener.heard.front(), 0);
  EXPECT_EQ(listener.heard.back(), 1);
  EXPECT_GT(listener.heard.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(listener.heard));
}

TEST_P(Denoising, ACancelInPlaceLeavesTheInputOrTheWholeResult) {
  const Picture input = wide_picture();
  const Picture result = denoise({input}, kTiled);
  midframe::Denoiser denoiser = create(input, kTiled);
  const mf_progress_fn stop_late = [](void* /*user*/, double done) -> int32_t { return done < 0.8 ? 1 : 0; };
  Picture pixels = input;
  mf_image image = pixels.image();
  const mf_denoise_job job{.input = &image, .output = &image, .progress = stop_late};
  const auto run = [&] { denoiser.run(job); };
  expect_failure(MF_ERROR_CANCELLED, "cancelled", run);
  EXPECT_EQ(pixels.values, input.values);

  midframe::Buffer buffer(open(GetParam()), input.values.size() * sizeof(float));
  buffer.write(0, std::as_bytes(std::span(input.values)));
  image = midframe::image(buffer, input.width, input.height, 3);
  const bool is_cpu = open(GetParam()).info().kind == MF_DEVICE_CPU;
  if (is_cpu) {
    expect_failure(MF_ERROR_CANCELLED, "cancelled", run);
  } else {
    run();
  }
  buffer.read(0, std::as_writable_bytes(std::span(pixels.values)));
  EXPECT_EQ(pixels.values, (is_cpu ? input : result).values);
}

TEST_P(Denoising, RunsAsynchronouslyOneJobAtATime) {
  const Picture input = small_render().colour;
  Picture output{input.width, input.height};
  const mf_image images[] = {input.image(), output.image()};
  std::atomic<bool> may_go = false;
  const mf_denoise_job job{.input = &images[0],
                           .output = &images[1],
                           .progress = [](void* gate, double /*fraction*/) -> int32_t {
                             static_cast<std::atomic<bool>*>(gate)->wait(false);
                             return 1;
                           },
                           .progress_user = &may_go};
  midframe::Denoiser denoiser = create(input, kFast);
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "no job", [&] { denoiser.wait(); });
  denoiser.start(job);
  EXPECT_TRUE(denoiser.is_running());
  expect_failure(MF_ERROR_BUSY, "already has a job", [&] { denoiser.run(job); });
  denoiser.cancel();
  may_go = true;
  may_go.notify_all();
  expect_failure(MF_ERROR_CANCELLED, "cancelled", [&] { denoiser.wait(); });

  denoiser.start(job);
  denoiser.wait();
  EXPECT_FALSE(denoiser.is_running());
  EXPECT_EQ(output.values, denoise({input}, kFast).values);
  denoiser.start(job);  // Releasing the denoiser must end this one safely.
}

TEST_P(Denoising, WorksFromSeveralThreadsOnOneDevice) {
  const Render render = small_render();
  const Picture expected = denoise(render, kFast);
  std::vector<std::future<Picture>> results(3);
  for (auto& result : results)
    result = std::async(std::launch::async, [&] { return denoise(render, kFast); });
  for (auto& result : results) EXPECT_EQ(result.get().values, expected.values);
}

TEST_P(Denoising, OutlivesItsDeviceHandle) {
  Picture picture = small_render().colour;
  const Picture expected = denoise({picture}, kFast);
  midframe::Denoiser denoiser(midframe::Device({.id = GetParam().id, .flags = GetParam().flags}),
                              {.width = picture.width,
                               .height = picture.height,
                               .quality = MF_QUALITY_FAST,
                               .precision = GetParam().precision});
  const mf_image image = picture.image();
  denoiser.run({.input = &image, .output = &image});
  EXPECT_EQ(picture.values, expected.values);
}

TEST_P(Denoising, MeetsAMemoryLimitOrUsesTheSmallestTile) {
  const Picture size{1920, 1080, 0};
  mf_denoiser_options options = kFastGuided;
  for (const uint64_t megabytes : {200, 100, 40}) {
    options.max_memory_bytes = megabytes * 1'000'000;
    const uint64_t used = create(size, options).info().memory_bytes;
    EXPECT_LE(used, options.max_memory_bytes);
    EXPECT_GT(used, options.max_memory_bytes / 3) << "the tiles are smaller than they need be";
  }
  options.max_memory_bytes = 1000;
  const mf_denoiser_info smallest = create(size, options).info();
  EXPECT_EQ(std::pair(smallest.tile_width, smallest.tile_height), std::pair(128, 128));
}

TEST_P(Denoising, TimesEachStepOnRequest) {
  Picture picture = example_render().colour.crop(0, 0, 48, 32);
  const mf_image image = picture.image();
  midframe::Denoiser denoiser = create(picture, kFast);
  denoiser.run({.input = &image, .output = &image});
  EXPECT_EQ(denoiser.steps().back().seconds, 0);
  denoiser.run({.input = &image, .output = &image, .profile = 1});
  double flops = 0;
  for (const mf_step_info& step : denoiser.steps()) {
    EXPECT_GT(step.seconds, 0) << step.name;
    flops += step.flops;
  }
  EXPECT_DOUBLE_EQ(flops, 2.0 * 58680 * 48 * 32);
}

INSTANTIATE_TEST_SUITE_P(All, Denoising, testing::ValuesIn(all_backends()),
                         [](const auto& backend) { return backend.param.name; });

}  // namespace
}  // namespace mf::test
