// Submissions are sized by a pretended clock, so nothing here depends on real time.
#include "backends/gpu/executor/pacer.h"
#include "backends/gpu/target.h"
#include "compiler/cost.h"
#include "compiler/planner.h"
#include "effects/denoise/denoise_graph.h"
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

// The longest submission of a first run, on a GPU that its arithmetic or its bandwidth holds back. As on
// Vulkan, a submission's time is known only once the next has been made.
double longest_submission(const Plan& plan, double flops_a_second, double bytes_a_second) {
  struct Submission {
    double cost = 0;
    double seconds = 0;
  } open, in_flight;
  gpu::Pacer pacer;
  double longest = 0;
  const auto add = [&](const Launch& band, double cost) {
    if (open.cost > 0 && open.cost + cost > pacer.budget()) {
      pacer.note(in_flight.cost, in_flight.seconds);
      in_flight = std::exchange(open, {});
    }
    open.cost += cost;
    open.seconds +=
        std::max(written_flops(plan, band) / flops_a_second, moved_bytes(plan, band) / bytes_a_second);
    longest = std::max(longest, open.seconds);
  };
  Scheduler scheduler(plan);
  for (const Tile& tile : list_tiles(plan)) {
    for (const Launch& launch : scheduler.launches(tile)) gpu::for_each_band(plan, launch, pacer, add);
  }
  return longest;
}

TEST(Pacer, KeepsTheLargeNetworkAt4kFarFromTheWatchdogOfEachKindOfGpu) {
  const DenoiseSettings settings{.extent = {3840, 2160},
                                 .guide_count = 2,
                                 .guide_noise = GuideNoise::kClean,
                                 .weights_directory = mf_weights_directory()};
  Plan plan = plan_steps(
      build_denoise_graph(settings, load_networks(settings)),
      gpu::make_target({.max_binding_bytes = 1 << 30, .max_buffer_bytes = 1 << 30}, ElementType::kFloat16));
  plan_tiles(plan);
  // Operations and bytes a second: from a phone's or an old laptop's to a server's.
  const std::pair<double, double> gpus[] = {{3e10, 5e9},  {3e10, 3e10}, {1e11, 3e10},
                                            {3e11, 1e11}, {5e12, 5e10}, {3e14, 3e12}};
  for (const auto& [flops, bytes] : gpus)
    EXPECT_LT(longest_submission(plan, flops, bytes), 0.5) << flops << " " << bytes;
}

TEST_F(Watchdog, SparesAGpuThatTakesSecondsOverAFrame) {
  set_fault("VULKAN_IDLE");
  set_fault("VULKAN_WATCHDOG");
  set_fault("VULKAN_GROUP_NANOSECONDS", 50'000);
  Picture picture{1920, 1080};
  midframe::Denoiser denoiser(open("vulkan"), {.width = picture.width, .height = picture.height});
  for (int frame = 0; frame < 3; ++frame) EXPECT_GT(run_in_place(denoiser, picture).seconds, 2);
}

TEST_F(Watchdog, LeavesAFastGpuOneSubmissionAFrameUntilItSlowsDown) {
  set_fault("VULKAN_IDLE");
  set_fault("VULKAN_GROUP_NANOSECONDS", 10);
  Picture picture{1920, 1080};
  midframe::Denoiser denoiser(open("vulkan"), {.width = picture.width, .height = picture.height});
  EXPECT_LE(run_in_place(denoiser, picture).submissions, 10);
  for (int frame = 0; frame < 2; ++frame) EXPECT_EQ(run_in_place(denoiser, picture).submissions, 1);

  // Another format makes it record anew, which the pretended clock needs.
  set_fault("VULKAN_GROUP_NANOSECONDS", 10'000);
  picture = Picture{1920, 1080, 4};
  EXPECT_GT(run_in_place(denoiser, picture).seconds, 0.5);
  EXPECT_GT(run_in_place(denoiser, picture).submissions, 1);
}

TEST_F(Watchdog, IsKeptOffTheDesktopsQueue) {
  set_fault("VULKAN_IDLE");
  set_fault("VULKAN_COMPUTE_FAMILY");
  Picture picture{64, 64};
  midframe::Denoiser denoiser(open("vulkan"), {.width = 64, .height = 64, .quality = MF_QUALITY_FAST});
  EXPECT_GE(run_in_place(denoiser, picture).submissions, 1);
}

TEST_F(Watchdog, ChangesNoBitByCuttingLayersIntoBands) {
  const Picture noisy = random_picture(43, 110);
  midframe::Denoiser denoiser(open("vulkan"),
                              {.width = noisy.width, .height = noisy.height, .quality = MF_QUALITY_FAST});
  set_fault("VULKAN_GROUP_NANOSECONDS", 1'000'000'000);
  Picture whole = noisy;
  ASSERT_EQ(run_in_place(denoiser, whole).submissions, 1);
  // Other pixels in between, so that a row that no band covers cannot keep its right values.
  Picture other = random_picture(43, 110, 3, 2);
  run_in_place(denoiser, other);
  Picture banded = noisy;
  EXPECT_GT(run_in_place(denoiser, banded).submissions, 10);
  EXPECT_TRUE(banded.values == whole.values);
}

// Computing the product takes a software driver long, so only a full run checks it.
TEST_F(Watchdog, DividesOneLongStepOnTensors) {
  constexpr int64_t kSide = 1792;
  if (!is_full_run()) set_fault("VULKAN_IDLE");
  set_fault("VULKAN_WATCHDOG");
  set_fault("VULKAN_GROUP_NANOSECONDS", 12'000'000);
  midframe::Builder builder;
  builder.add_input("x", {kSide, kSide});
  builder.add_node("MatMul", {"x", "x"}, {"y"});
  builder.add_output("y");
  midframe::Runner runner(open("vulkan"), midframe::Model(builder));
  const std::vector<float> x(kSide * kSide, 1);
  std::vector<float> y(x.size());
  const mf_run_result result =
      runner.run({midframe::tensor(runner.inputs()[0], x)}, {midframe::tensor(runner.outputs()[0], y)});
  EXPECT_GT(result.device_seconds, 2);
  if (!is_full_run()) return;
  EXPECT_EQ(std::ranges::count(y, static_cast<float>(kSide)), std::ssize(y));
}

}  // namespace
}  // namespace mf::test
