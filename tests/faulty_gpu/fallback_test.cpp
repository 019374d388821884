// Where the device was not named, a job that the GPU cannot do ends as it would have on the CPU.
#include <array>
#include <functional>

#include "faulty_gpu.h"
#include "support/failures.h"
#include "support/vgf_writer.h"

namespace mf::test {
namespace {

using midframe::Denoiser;

mf_denoiser_options fast_for(const Picture& picture) {
  return {.width = picture.width, .height = picture.height, .quality = MF_QUALITY_FAST};
}

Picture denoised(Denoiser& denoiser, Picture picture) {
  const mf_image image = picture.image();
  denoiser.run({.input = &image, .output = &image});
  return picture;
}

Picture denoised_on_cpu(const Picture& picture) {
  Denoiser denoiser(midframe::Device("cpu"), fast_for(picture));
  return denoised(denoiser, picture);
}

TEST_F(Fallback, FollowsAKernelThatDoesNotCompileUnlessTheGpuWasNamed) {
  set_fault("VULKAN_FAULT", "vkCreateComputePipelines");
  for (const char* id : {"auto", "auto:0"}) {
    const midframe::Device device = open(id);
    EXPECT_STREQ(device.info().id, "vulkan:0");
    mf_denoiser_options options = fast_for(noisy);
    for (const mf_precision precision : {MF_PRECISION_AUTO, MF_PRECISION_FP16}) {
      options.precision = precision;
      Denoiser denoiser(device, options);
      EXPECT_EQ(denoised(denoiser, noisy).values, denoised_on_cpu(noisy).values);
      EXPECT_EQ(denoiser.info().precision, MF_PRECISION_FP32);
    }
    expect_one_warning("could not compile");
    EXPECT_STREQ(device.info().id, "cpu");
  }
  expect_failure(MF_ERROR_DEVICE, "could not compile", [&] { Denoiser(open("vulkan"), fast_for(noisy)); });
}

// A driver reports a loss at the submission or, if the parameter is true, at the wait for it.
class Loss : public Fallback, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(Late, Loss, testing::Bool());

// The image comes back in two loads, so one loss falls when the first has replaced part of the input.
TEST_P(Loss, OfAnySubmissionSparesAJobInPlace) {
  if (GetParam()) set_fault("VULKAN_LOSE_LATE");
  const Picture input = random_picture(640, 448, 4);
  const midframe::Model model = blurring_model(1, 3, 3);
  const mf_denoiser_options options{.width = input.width, .height = input.height, .model = model.get()};
  Denoiser on_cpu(midframe::Device("cpu"), options);
  const Picture expected = denoised(on_cpu, input);
  int submission = 1;
  for (;; ++submission) {
    set_fault("VULKAN_LOSE_AT", submission);
    Denoiser denoiser(open(), options);
    std::vector<float> values = input.values;
    const mf_image image = midframe::image(values.data(), input.width, input.height, input.channels);
    std::vector<double> fractions;
    denoiser.start(
        {.input = &image, .output = &image, .progress = keep_fraction, .progress_user = &fractions});
    denoiser.wait();
    if (warnings.empty()) break;
    expect_one_warning("the device was lost");
    EXPECT_TRUE(values == expected.values) << submission;
    EXPECT_TRUE(std::ranges::is_sorted(fractions));
    EXPECT_EQ(std::ranges::count(fractions, 1.0), 1);
  }
  EXPECT_GT(submission, 6) << "the weights, two loads up, the work and two loads down";
}

TEST_F(Fallback, ServesLaterFramesAndOtherDenoisersAfterALoss) {
  const midframe::Device device = open();
  Denoiser first(device, fast_for(noisy));
  Denoiser second(device, fast_for(noisy));
  denoised(first, noisy);
  const mf_step_info step = first.steps().back();
  const std::string kernel = step.kernel;
  lose_the_gpu();
  Denoiser* const in_turn[] = {&first, &first, &second};
  for (Denoiser* denoiser : in_turn)
    EXPECT_EQ(denoised(*denoiser, noisy).values, denoised_on_cpu(noisy).values);
  expect_one_warning("the device was lost");
  EXPECT_EQ(step.kernel, kernel) << "strings live as long as the denoiser";
}

TEST_F(Fallback, GivesAGpuThatIsShortOfMemorySmallerTiles) {
  const Picture large = random_picture(1024, 768);
  const mf_denoiser_info whole = Denoiser(open(), fast_for(large)).info();
  ASSERT_EQ(whole.tile_count, 1);
  // With the second figure the plan fits, but the first run's copies of the images do not.
  for (const uint64_t free_bytes : {whole.memory_bytes * 3 / 4, whole.memory_bytes + (10 << 20)}) {
    set_fault("VULKAN_FREE_BYTES", static_cast<int64_t>(free_bytes));
    const midframe::Device device = open();
    Denoiser denoiser(device, fast_for(large));
    denoised(denoiser, large);
    EXPECT_LT(denoiser.info().memory_bytes, whole.memory_bytes);
    EXPECT_STREQ(device.info().id, "vulkan:0");
    EXPECT_TRUE(warnings.empty());
  }
}

// Both plans fit, but the first run's copies of the images do not, until the shared memory has shrunk.
TEST_F(Fallback, GivesSmallerTilesToDenoisersThatShareMemory) {
  const Picture large = random_picture(1024, 768);
  const uint64_t whole = Denoiser(open(), fast_for(large)).info().memory_bytes;
  set_fault("VULKAN_FREE_BYTES", static_cast<int64_t>(whole + (12 << 20)));
  const midframe::Device device = open("auto", MF_DEVICE_SHARE_MEMORY);
  std::array denoisers{Denoiser(device, fast_for(large)), Denoiser(device, fast_for(large))};
  for (const Denoiser& denoiser : denoisers) ASSERT_EQ(denoiser.info().memory_bytes, whole);
  for (int frame = 0; frame < 2; ++frame) {
    for (Denoiser& denoiser : denoisers) denoised(denoiser, large);
  }
  for (const Denoiser& denoiser : denoisers) EXPECT_LT(denoiser.info().memory_bytes, whole);
  EXPECT_EQ(warnings, std::vector<std::string>());
}

TEST_F(Fallback, TilesAGraphThatIsShortOfMemory) {
  const midframe::Model model = blurring_model(4, 4, 32, 512);
  const uint64_t whole = midframe::Runner(open(), model).info().memory_bytes;
  set_fault("VULKAN_FREE_BYTES", static_cast<int64_t>(whole / 2));
  EXPECT_LT(midframe::Runner(open(), model).info().memory_bytes, whole / 2);
  EXPECT_TRUE(warnings.empty());
}

TEST_F(Fallback, MovesOnlyTheDenoiserThatFoundNoMemory) {
  const midframe::Device device = open();
  set_fault("VULKAN_FREE_BYTES", 0);
  Denoiser denoiser(device, fast_for(noisy));
  EXPECT_EQ(denoised(denoiser, noisy).values, denoised_on_cpu(noisy).values);
  expect_one_warning("out of device memory");
  EXPECT_STREQ(device.info().id, "cpu");
  unsetenv("VULKAN_FREE_BYTES");
  EXPECT_EQ(Denoiser(device, fast_for(noisy)).info().precision, MF_PRECISION_FP16);
  EXPECT_STREQ(device.info().id, "vulkan:0");
}

TEST_F(Fallback, TakesAnImageThatTheGpuCannotBindOutOfItsBuffer) {
  constexpr int64_t kRowStride = 1 << 18;
  set_fault("VULKAN_BINDING_BYTES", kRowStride * noisy.height / 2);
  const midframe::Device device = open();
  midframe::Buffer buffer(device, kRowStride * noisy.height);
  const size_t row = static_cast<size_t>(noisy.width) * 3;
  for (int y = 0; y < noisy.height; ++y)
    buffer.write(y * kRowStride, std::as_bytes(std::span(noisy.values).subspan(y * row, row)));
  mf_image input = midframe::image(buffer, noisy.width, noisy.height, 3);
  input.row_stride = kRowStride;
  Picture result{noisy.width, noisy.height};
  const mf_image output = result.image();
  Denoiser(device, fast_for(noisy)).run({.input = &input, .output = &output});
  EXPECT_EQ(result.values, denoised_on_cpu(noisy).values);
  expect_one_warning("can bind at most");
}

// A job has gone from the first of two images to the second, and its denoiser has been released.
TEST_F(Fallback, KeepsAFinishedOutputInABuffer) {
  const std::span bytes = std::as_bytes(std::span(noisy.values));
  const size_t count = noisy.values.size();
  const Picture once = denoised_on_cpu(noisy);
  enum { kReads, kReplacesInput, kReplacesPart, kRunsInPlace, kRunsOnResult, kWays };
  for (int way = 0; way < kWays; ++way) {
    SCOPED_TRACE(way);
    unsetenv("VULKAN_LOSE_AT");
    const midframe::Device device = open();
    midframe::Buffer buffer(device, 2 * bytes.size());
    buffer.write(0, bytes);
    const mf_image first = midframe::image(buffer, noisy.width, noisy.height, 3);
    mf_image second = first;
    second.offset = bytes.size();
    Denoiser(device, fast_for(noisy)).run({.input = &first, .output = &second});
    Denoiser denoiser(device, fast_for(noisy));

    lose_the_gpu();
    std::vector<float> expected = once.values;
    if (way == kReplacesInput) buffer.write(0, std::vector<std::byte>(bytes.size()));
    if (way == kReplacesPart) {
      buffer.write(bytes.size(), bytes.first(sizeof(float)));
      expected[0] = noisy.values[0];
    }
    if (way == kRunsInPlace) denoiser.run({.input = &first, .output = &first});
    if (way == kRunsOnResult) {
      denoiser.run({.input = &second, .output = &first});
      EXPECT_EQ(floats_in(buffer, count), denoised_on_cpu(once).values);
    }
    EXPECT_EQ(floats_in(buffer, count, count), expected);
    expect_one_warning("the device was lost");
  }
}

// y = -x, in the shape that the input `to` has.
midframe::Model negating_model() {
  midframe::Builder builder;
  builder.add_input("x", {6});
  builder.add_input("to", {2}, MF_TYPE_INT64);
  builder.add_node("Neg", {"x"}, {"negated"});
  builder.add_node("Reshape", {"negated", "to"}, {"y"});
  builder.add_output("y");
  return midframe::Model(builder);
}

midframe::Runner negating_runner(const midframe::Device& device) {
  std::vector<int64_t> shape{2, 3};
  const mf_tensor example = midframe::tensor("to", {2}, shape, MF_TYPE_INT64);
  return {device, negating_model(), {.inputs = &example, .input_count = 1}};
}

TEST_F(Fallback, MovesARunnerWhoseModelAndExamplesAreGone) {
  midframe::Runner runner = negating_runner(open());
  const mf_tensor_info input = runner.inputs()[0];
  const mf_tensor_info output = runner.outputs()[0];
  lose_the_gpu();
  const std::vector<float> x{1, 2, 3, 4, 5, 6};
  for (int frame = 0; frame < 2; ++frame) {
    std::vector<float> y(6);
    runner.run({midframe::tensor(input, x)}, {midframe::tensor(output, y)});
    EXPECT_EQ(y, (std::vector<float>{-1, -2, -3, -4, -5, -6}));
  }
  expect_one_warning("the device was lost");
}

TEST_F(Fallback, FetchesAResultFromAGpuThatStillWorks) {
  unsetenv("VULKAN_IDLE");
  const midframe::Device device = open();
  midframe::Runner on_gpu = negating_runner(device);
  const mf_tensor_info input = on_gpu.inputs()[0];
  const mf_tensor_info output = on_gpu.outputs()[0];
  const midframe::Buffer buffer(device, 512);
  const std::vector<float> x{1, 2, 3, 4, 5, 6};
  on_gpu.run({midframe::tensor(input, x)}, {midframe::tensor(output, buffer, 256)});

  // The next runner's input is the start of that result.
  set_fault("VULKAN_FREE_BYTES", 0);
  midframe::Builder builder;
  const std::vector<float> weights(1 << 21, 0.5F);
  builder.add_input("x", {1, 2});
  builder.add_weight("w", {2, 1 << 20}, weights.data());
  builder.add_node("MatMul", {"x", "w"}, {"y"});
  builder.add_output("y");
  midframe::Runner on_cpu(device, midframe::Model(builder));
  expect_one_warning("out of device memory");
  std::vector<float> means(1 << 20);
  on_cpu.run({midframe::tensor(on_cpu.inputs()[0], buffer, 256)},
             {midframe::tensor(on_cpu.outputs()[0], means)});
  EXPECT_EQ(means.back(), -1.5F);

  on_gpu.run({midframe::tensor(input, buffer, 256)}, {midframe::tensor(output, buffer)});
  EXPECT_EQ(floats_in(buffer, 6), x) << "the GPU can still use the buffer";
}

class LossAtEachSubmission : public Fallback {
 protected:
  void SetUp() override {}  // This GPU has to compute.

  // Loses the GPU at every `step`th submission in turn, until an attempt ends before that one.
  void try_each(int step, const std::function<void(const midframe::Device&)>& attempt) {
    for (int submission = step;; submission += step) {
      SCOPED_TRACE(testing::Message() << "a loss at submission " << submission);
      set_fault("VULKAN_LOSE_AT", submission);
      attempt(open());
      if (counted("count_submissions") < submission) {
        EXPECT_EQ(warnings, std::vector<std::string>());
        EXPECT_GT(submission, step) << "the GPU was never lost";
        return;
      }
      expect_one_warning("the device was lost");
    }
  }
};

// Results feed other jobs, are replaced, and outlive their inputs.
TEST_F(LossAtEachSubmission, KeepsEveryBuffer) {
  const std::vector<float> x{1, 2, 3, 4, 5, 6};
  const std::vector<float> minus_x{-1, -2, -3, -4, -5, -6};
  try_each(1, [&](const midframe::Device& device) {
    midframe::Runner runner = negating_runner(device);
    const mf_tensor_info input = runner.inputs()[0];
    const mf_tensor_info output = runner.outputs()[0];
    const midframe::Buffer results(device, 1024);
    runner.run({midframe::tensor(input, x)}, {midframe::tensor(output, results)});
    {
      midframe::Buffer source(device, 256);
      for (const std::vector<float>* values : {&x, &minus_x}) {
        source.write(0, std::as_bytes(std::span(*values)));
        for (const size_t offset : {512, values == &x ? 256 : 512})
          runner.run({midframe::tensor(input, source)}, {midframe::tensor(output, results, offset)});
      }
    }
    runner.run({midframe::tensor(input, results, 256)}, {midframe::tensor(output, results, 768)});
    for (const size_t first : {0, 64, 128, 192})
      EXPECT_EQ(floats_in(results, 6, first), first < 128 ? minus_x : x) << first;
  });
}

TEST_F(Fallback, GivesNoWarningForAModelThatTheCpuRefusesToo) {
  const midframe::Model model = blurring_model(1, 4, 4, 65536);
  expect_failure(MF_ERROR_UNSUPPORTED, "elements", [&] { midframe::Runner(open(), model); });
  EXPECT_TRUE(warnings.empty());
}

TEST_F(Fallback, TakesAnUpscalersHistoryFromAGpuThatStillWorks) {
  unsetenv("VULKAN_IDLE");
  constexpr int64_t kRowStride = 1 << 18;
  set_fault("VULKAN_BINDING_BYTES", kRowStride * 16);
  const midframe::Device device = open();
  const std::vector<std::byte> file = miniature_upscaler_vgf();
  const midframe::Model model(file);
  const mf_upscaler_options options{.model = model.get(), .output_width = 96, .output_height = 64};
  const Picture depth{48, 32, 1};
  const Picture motion{48, 32, 2};
  const auto upscale = [&](midframe::Upscaler& upscaler, unsigned frame, const mf_image& moved) {
    const Picture color = random_picture(48, 32, 3, frame);
    Picture output{96, 64};
    const std::array images{color.image(), depth.image(), output.image()};
    upscaler.run({.color = images.data(), .depth = &images[1], .motion = &moved, .output = &images[2]},
                 {.exposure = 1, .near_plane = 0.1F, .far_plane = 100, .vertical_fov = 1});
    return output;
  };
  midframe::Buffer buffer(device, kRowStride * motion.height);
  buffer.write(0, std::vector<std::byte>(kRowStride * motion.height));
  mf_image too_wide_to_bind = midframe::image(buffer, motion.width, motion.height, 2);
  too_wide_to_bind.row_stride = kRowStride;

  midframe::Upscaler moving(device, options);
  midframe::Upscaler remembering(midframe::Device("cpu"), options);
  midframe::Upscaler forgetting(midframe::Device("cpu"), options);
  for (const unsigned frame : {1, 2, 3}) {
    for (midframe::Upscaler* upscaler : {&moving, &remembering}) upscale(*upscaler, frame, motion.image());
  }
  EXPECT_TRUE(warnings.empty());
  const Picture expected = upscale(remembering, 4, motion.image());
  EXPECT_LT(difference(upscale(moving, 4, too_wide_to_bind), expected).mean,
            difference(upscale(forgetting, 4, motion.image()), expected).mean / 20);
  expect_one_warning("can bind at most");
}

// Five frames of a still picture with changing noise, each denoised in place.
std::vector<Picture> denoised_shot(const midframe::Device& device, mf_temporal temporal, bool uses_buffer) {
  const midframe::Model model = blurring_model(1, 3, 3);
  Denoiser denoiser(device, {.width = 24,
                             .height = 16,
                             .content = MF_CONTENT_SRGB,
                             .precision = MF_PRECISION_FP32,
                             .model = model.get(),
                             .temporal = temporal});
  const Picture still{24, 16, 2};
  const mf_image zeros = still.image();
  const mf_temporal_frame frame{.depth_flags = MF_DEPTH_DISTANCE};
  midframe::Buffer buffer(device, sizeof(float) * 24 * 16 * 3);
  std::vector<Picture> results;
  for (unsigned number = 1; number <= 5 + (temporal == MF_TEMPORAL_WINDOW ? MF_WINDOW_RADIUS : 0); ++number) {
    Picture picture = random_picture(24, 16, 3, number);
    if (uses_buffer) buffer.write(0, std::as_bytes(std::span(picture.values)));
    const mf_image image = uses_buffer ? midframe::image(buffer, 24, 16, 3) : picture.image();
    const mf_denoise_job job{
        .input = &image, .output = &image, .depth = &zeros, .motion = &zeros, .frame = &frame};
    if (denoiser.run(number <= 5 ? job : mf_denoise_job{.output = &image}).has_output == 0) continue;
    if (uses_buffer) picture.values = floats_in(buffer, picture.values.size());
    results.push_back(picture);
  }
  return results;
}

// Each try compiles its kernels again, so the quick run takes only some of the submissions.
TEST_F(LossAtEachSubmission, KeepsTheFramesOfAShot) {
  for (const mf_temporal temporal : {MF_TEMPORAL_CAUSAL, MF_TEMPORAL_WINDOW}) {
    const std::vector<Picture> expected = denoised_shot(midframe::Device("cpu"), temporal, false);
    const int step = is_full_run() ? 1 : temporal == MF_TEMPORAL_CAUSAL ? 7 : 23;
    for (const bool uses_buffer : {false, true}) {
      SCOPED_TRACE(testing::Message() << temporal << ", " << uses_buffer);
      try_each(step, [&](const midframe::Device& device) {
        const std::vector<Picture> results = denoised_shot(device, temporal, uses_buffer);
        ASSERT_EQ(results.size(), expected.size());
        // Frames are kept as halves, which the two devices may round either way.
        for (size_t i = 0; i < results.size(); ++i) EXPECT_LT(difference(results[i], expected[i]).mean, 1e-3);
      });
    }
  }
}

TEST_F(Fallback, KeepsAnUpscalersHistoryAndOutputAfterALoss) {
  unsetenv("VULKAN_IDLE");
  const std::vector<std::byte> file = miniature_upscaler_vgf();
  const midframe::Model model(file);
  const mf_upscaler_options options{.model = model.get(), .output_width = 96, .output_height = 64};
  const Picture depth{48, 32, 1};
  const Picture motion{48, 32, 2};
  const auto upscale = [&](midframe::Upscaler& upscaler, unsigned frame,
                           const midframe::Buffer* buffer = nullptr) {
    const Picture color = random_picture(48, 32, 3, frame);
    Picture output{96, 64};
    const std::array images{color.image(), depth.image(), motion.image(),
                            buffer != nullptr ? midframe::image(*buffer, 96, 64, 3) : output.image()};
    upscaler.run({.color = images.data(), .depth = &images[1], .motion = &images[2], .output = &images[3]},
                 {.exposure = 1, .near_plane = 0.1F, .far_plane = 100, .vertical_fov = 1});
    return output;
  };
  const midframe::Device device = open();
  midframe::Upscaler upscaler(device, options);
  midframe::Upscaler remembering(midframe::Device("cpu"), options);
  midframe::Upscaler forgetting(midframe::Device("cpu"), options);
  for (midframe::Upscaler* each : {&upscaler, &remembering}) upscale(*each, 1);
  Picture second = upscale(remembering, 2);
  const Picture expected_second = second;
  const midframe::Buffer buffer(device, sizeof(float) * second.values.size());
  upscale(upscaler, 2, &buffer);
  lose_the_gpu();
  const Picture expected = upscale(remembering, 3);
  const double bound = difference(upscale(forgetting, 3), expected).mean / 20;
  EXPECT_LT(difference(upscale(upscaler, 3), expected).mean, bound);
  second.values = floats_in(buffer, second.values.size());
  EXPECT_LT(difference(second, expected_second).mean, bound);
  expect_one_warning("the device was lost");
}

// A job that has written its output may still run out of memory, as it fetches that output or the history.
TEST_F(Fallback, RepeatsAJobInPlaceFromItsInputWheneverMemoryRunsOut) {
  unsetenv("VULKAN_IDLE");
  const midframe::Model model = blurring_model(1, 3, 3);
  const Picture input = random_picture(24, 16);
  const Picture still{24, 16, 2};
  const std::span bytes = std::as_bytes(std::span(input.values));
  const mf_temporal_frame frame{.depth_flags = MF_DEPTH_DISTANCE};
  const midframe::Device device = open();
  for (const mf_temporal temporal : {MF_TEMPORAL_OFF, MF_TEMPORAL_CAUSAL}) {
    for (const bool uses_buffer : {false, true}) {
      // Returns whether the job reached that submission.
      const auto denoise = [&](const midframe::Device& on, int submission, Picture& picture) {
        Denoiser denoiser(on, {.width = 24,
                               .height = 16,
                               .content = MF_CONTENT_SRGB,
                               .precision = MF_PRECISION_FP32,
                               .model = model.get(),
                               .temporal = temporal});
        midframe::Buffer buffer(on, bytes.size());
        buffer.write(0, bytes);
        const mf_image image = uses_buffer ? midframe::image(buffer, 24, 16, 3) : picture.image();
        const mf_image zeros = still.image();
        mf_denoise_job job{.input = &image, .output = &image};
        if (temporal != MF_TEMPORAL_OFF)
          job = {.input = &image, .output = &image, .depth = &zeros, .motion = &zeros, .frame = &frame};
        const int64_t short_at = counted("count_submissions") + submission;
        set_fault("VULKAN_SHORT_AT", short_at);
        denoiser.run(job);
        if (uses_buffer) picture.values = floats_in(buffer, picture.values.size());
        unsetenv("VULKAN_SHORT_AT");
        return counted("count_submissions") >= short_at;
      };
      Picture expected = input;
      denoise(midframe::Device("cpu"), 1, expected);
      int submission = 0;
      for (bool was_short = true; was_short;) {
        Picture result = input;
        was_short = denoise(device, ++submission, result);
        EXPECT_LT(difference(result, expected).mean, 1e-3) << temporal << uses_buffer << ", " << submission;
      }
      EXPECT_GT(submission, 3) << "a copy of the input, the work and a download";
    }
  }
}

// Each write fits one staging buffer, so the read is the first to want a second.
TEST_F(Fallback, DownloadsFromAGpuThatIsFull) {
  const std::vector<float> values = random_picture(1024, 768).values;
  const std::span bytes = std::as_bytes(std::span(values));
  midframe::Buffer buffer(open("vulkan"), bytes.size());
  const size_t third = bytes.size() / 3;
  for (const size_t part : {0, 1, 2}) buffer.write(part * third, bytes.subspan(part * third, third));
  set_fault("VULKAN_FREE_BYTES", 0);
  EXPECT_TRUE(floats_in(buffer, values.size()) == values);
  expect_failure(MF_ERROR_OUT_OF_MEMORY, "out of device memory", [&] { buffer.write(0, bytes); });
}

}  // namespace
}  // namespace mf::test
