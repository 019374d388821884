// Submissions are sized by a pretended clock, so nothing here depends on real time.
#include <cstring>

#include "faulty_gpu.h"

namespace mf::test {
namespace {

using Watchdog = FaultyGpu;

struct TimedRun {
  double seconds;
  size_t submissions;
};

// Progress is reported at the start, after the upload, after each submission and at the end.
TimedRun run_in_place(midframe::Denoiser& denoiser, Picture& picture) {
  const mf_image image = picture.image();
  std::vector<double> fractions;
  const mf_denoise_result result = denoiser.run(
      {.input = &image, .output = &image, .progress = keep_fraction, .progress_user = &fractions});
  return {result.device_seconds, fractions.size() - 3};
}

TEST_F(Watchdog, SparesAWeakGpuEvenWhereOneLayerOutlastsIt) {
  set_fault("VULKAN_IDLE");
  set_fault("VULKAN_WATCHDOG");
  set_fault("VULKAN_GROUP_NANOSECONDS", 200'000);
  Picture picture{1920, 1080};
  midframe::Denoiser denoiser(open("vulkan"), {.width = picture.width, .height = picture.height});
  const mf_image image = picture.image();
  denoiser.run({.input = &image, .output = &image, .profile = 1});
  EXPECT_GT(std::ranges::max(denoiser.steps(), {}, &mf_step_info::seconds).seconds, 2);
  EXPECT_GT(run_in_place(denoiser, picture).seconds, 10);
}

TEST_F(Watchdog, LeavesAFastGpuOneSubmissionAFrameUntilItSlowsDown) {
  set_fault("VULKAN_IDLE");
  set_fault("VULKAN_GROUP_NANOSECONDS", 10);
  Picture picture{1920, 1080};
  midframe::Denoiser denoiser(open("vulkan"), {.width = picture.width, .height = picture.height});
  EXPECT_LE(run_in_place(denoiser, picture).submissions, 10);
  for (int frame = 0; frame < 2; ++frame) EXPECT_EQ(run_in_place(denoiser, picture).submissions, 1);

  // Another format makes it record anew, which the pretended clock needs.
  set_fault("VULKAN_GROUP_NANOSECONDS", 5'000);
  picture = Picture{1920, 1080, 4};
  EXPECT_GT(run_in_place(denoiser, picture).seconds, 0.5);
  EXPECT_GT(run_in_place(denoiser, picture).submissions, 1);
}

TEST_F(Watchdog, ChangesNoBitByCuttingLayersIntoBands) {
  const Picture noisy = random_picture(75, 110);
  midframe::Denoiser denoiser(open("vulkan"),
                              {.width = noisy.width, .height = noisy.height, .quality = MF_QUALITY_FAST});
  set_fault("VULKAN_GROUP_NANOSECONDS", 1'000'000'000);
  Picture whole = noisy;
  ASSERT_EQ(run_in_place(denoiser, whole).submissions, 1);
  // Other pixels in between, so that a row that no band covers cannot keep its right values.
  Picture other = random_picture(75, 110, 3, 2);
  run_in_place(denoiser, other);
  Picture banded = noisy;
  EXPECT_GT(run_in_place(denoiser, banded).submissions, 10);
  EXPECT_TRUE(banded.values == whole.values);
}

TEST_F(Watchdog, DividesOneLongStepOnTensors) {
  constexpr int64_t kRows = 5200;
  constexpr int64_t kColumns = 5120;
  set_fault("VULKAN_WATCHDOG");
  set_fault("VULKAN_GROUP_NANOSECONDS", 200'000);
  midframe::Builder builder;
  builder.add_input("x", {kRows, kColumns});
  builder.add_node("Neg", {"x"}, {"y"});
  builder.add_output("y");
  midframe::Runner runner(open("vulkan"), midframe::Model(builder));
  const std::vector<float> x(kRows * kColumns, 3);
  std::vector<float> y(x.size());
  const mf_run_result result =
      runner.run({midframe::tensor(runner.inputs()[0], x)}, {midframe::tensor(runner.outputs()[0], y)});
  EXPECT_GT(result.device_seconds, 2);
  EXPECT_EQ(y[0], -3);
  EXPECT_EQ(std::memcmp(y.data(), &y[1], (y.size() - 1) * sizeof(float)), 0);
}

}  // namespace
}  // namespace mf::test
