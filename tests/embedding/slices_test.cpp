// One job over many frames.
#include <algorithm>
#include <deque>

#include "backends/gpu/target.h"
#include "compiler/planner.h"
#include "effects/denoise/denoise_graph.h"
#include "renderer.h"
#include "runtime/slicer.h"

namespace mf::test {
namespace {

using midframe::host::Buffer;
constexpr double kNoTime = 1e-6;

void count(std::vector<int>& times, int width, const mf_rect* tiles, size_t tile_count) {
  for (const mf_rect& tile : std::span(tiles, tile_count)) {
    for (int i = 0; i < tile.width * tile.height; ++i)
      ++times.at((tile.y + i / tile.width) * width + tile.x + i % tile.width);
  }
}

// Returns the number of slices that had tiles of the output.
int run_slices(Renderer& renderer, mf_denoiser* denoiser, BufferJob& buffers,
               const std::function<void(VkCommandBuffer)>& between = {}) {
  const int width = buffers.whole.width;
  std::vector<int> recorded(buffers.whole.values.size() / 4);
  std::vector<int> finished = recorded;
  check(mf_vulkan_start_slices(denoiser, &buffers.described));
  mf_slice_report report = MF_INIT(mf_slice_report);
  int slices = 0;
  for (double fraction = 0; report.is_finished == 0; fraction = report.recorded_fraction) {
    VkCommandBuffer commands = renderer.frames().begin();
    check(mf_vulkan_record_slice(denoiser, commands, kNoTime, &report));
    full_barrier(commands);
    if (between) between(commands);
    renderer.frames().submit();
    count(recorded, width, report.recorded_tiles, report.recorded_tile_count);
    count(finished, width, report.finished_tiles, report.finished_tile_count);
    for (const mf_rect& tile : std::span(report.finished_tiles, report.finished_tile_count)) {
      const auto* output = reinterpret_cast<const float*>(buffers.buffers[3].mapped());
      EXPECT_GE(output[size_t{4} * ((tile.y + tile.height - 1) * width + tile.x)], 0)
          << "a finished tile is not yet written";
    }
    EXPECT_GE(report.recorded_fraction, fraction);
    slices += report.recorded_tile_count != 0 ? 1 : 0;
  }
  renderer.frames().finish();
  EXPECT_EQ(report.recorded_fraction, 1);
  EXPECT_EQ(recorded, std::vector(recorded.size(), 1));
  EXPECT_EQ(finished, recorded);
  return slices;
}

TEST(Slices, EqualAWholeJobAndReportEachTileOnce) {
  Renderer renderer;
  const Own<mf_denoiser> denoiser = renderer.denoiser(1100, 150);
  for (const auto& [width, height, tiles] : {std::array{150, 131, 9}, {1090, 9, 18}}) {
    const Scene inputs = scene(width, height);
    BufferJob buffers(renderer, inputs);
    buffers.job();
    EXPECT_EQ(run_slices(renderer, denoiser.get(), buffers), tiles);
    EXPECT_EQ(difference(buffers.result(), denoise_apart(inputs)), 0);
  }
}

TEST(Slices, OfManyTilesTimeEveryStepWithRepairOff) {
  Renderer renderer;
  const Own<mf_denoiser> denoiser =
      renderer.denoiser(300, 140, {.repair = MF_REPAIR_OFF, .max_memory_bytes = 1});
  BufferJob buffers(renderer, scene(300, 140));
  buffers.job();
  buffers.described.profile = 1;
  check(mf_vulkan_start_slices(denoiser.get(), &buffers.described));
  mf_slice_report report = MF_INIT(mf_slice_report);
  renderer.run([&](VkCommandBuffer commands) {
    check(mf_vulkan_record_slice(denoiser.get(), commands, 1e9, &report));
  });
  EXPECT_GT(report.recorded_tile_count, 1);
  mf_frame_outcome outcome = MF_INIT(mf_frame_outcome);
  check(mf_denoiser_get_outcome(denoiser.get(), &outcome));
  double sum = 0;
  mf_step_info step = MF_INIT(mf_step_info);
  for (size_t i = 0; mf_denoiser_get_step(denoiser.get(), i, &step) == MF_OK; ++i) sum += step.seconds;
  EXPECT_GT(sum, 0);
  EXPECT_NEAR(sum, outcome.device_seconds, 1e-9 * sum);
}

TEST(Slices, KeepNothingInScratchMemory) {
  const Buffer scratch(validated_gpu(), 4 << 20, Buffer::Location::kDevice);
  Renderer renderer(validated_gpu(), [&](mf_vulkan_device_options& options) {
    options.scratch = scratch.handle();
    options.scratch_offset = 512;
    options.scratch_bytes = scratch.size() - 512;
  });
  const Own<mf_model> with_tensors = small_network(9, 1, true);
  for (const mf_denoiser_options& options :
       {mf_denoiser_options{.quality = MF_QUALITY_FAST, .alpha = MF_ALPHA_DENOISE},
        mf_denoiser_options{.model = with_tensors.get()}}) {
    const Own<mf_denoiser> denoiser = renderer.denoiser(70, 16, options);
    const Scene inputs = scene(70, 16);
    BufferJob buffers(renderer, inputs);
    buffers.job();
    run_slices(renderer, denoiser.get(), buffers, [&](VkCommandBuffer commands) {
      vkCmdFillBuffer(commands, scratch.handle(), 0, VK_WHOLE_SIZE, 0xFFFFFFFF);
      full_barrier(commands);
    });
    EXPECT_EQ(difference(buffers.result(), denoise_apart(inputs, options)), 0);
  }

  const uint64_t before = resources(renderer.device())["device memory"].bytes.live;
  const Own<mf_denoiser> tiled = renderer.denoiser(1000, 1000);
  EXPECT_LT(resources(renderer.device())["device memory"].bytes.live - before, 500'000);
}

TEST(Slices, CanBeAbortedBetweenTiles) {
  Renderer renderer;
  const Own<mf_denoiser> denoiser = renderer.denoiser(128, 20);
  const Scene inputs = scene(128, 20);
  BufferJob buffers(renderer, inputs);
  check(mf_vulkan_start_slices(denoiser.get(), buffers.job()));
  mf_slice_report report = MF_INIT(mf_slice_report);
  while (report.recorded_tile_count == 0) {
    renderer.run([&](VkCommandBuffer commands) {
      EXPECT_FAILS(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job()), MF_ERROR_BUSY,
                   "sliced job");
      EXPECT_FAILS(mf_vulkan_record_slice(denoiser.get(), commands, 0, &report), MF_ERROR_INVALID_ARGUMENT,
                   "budget");
      check(mf_vulkan_record_slice(denoiser.get(), commands, kNoTime, &report));
    });
  }
  check(mf_denoiser_abort_slices(denoiser.get()));
  const Pixels expected = denoise_apart(inputs);
  EXPECT_EQ(difference(buffers.result(), buffers.whole.with(expected.crop({{}, {64, 20}}), {})), 0);
  renderer.run([&](VkCommandBuffer commands) {
    EXPECT_FAILS(mf_vulkan_record_slice(denoiser.get(), commands, 1, &report), MF_ERROR_INVALID_ARGUMENT,
                 "no sliced job");
    check(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job()));
  });
  EXPECT_EQ(difference(buffers.result(), expected), 0);
}

TEST(Slicer, FillsItsBudgetWithoutPassingItAsTheGpuChangesSpeed) {
  const DenoiseSettings settings{
      .extent = {3840, 2160}, .guide_count = 2, .weights_directory = mf_weights_directory()};
  Plan plan = plan_steps(build_denoise_graph(settings, load_networks(settings)),
                         gpu::make_target({}, ElementType::kFloat16));
  plan_tiles(plan);
  Scheduler scheduler(plan);
  Slicer slicer(scheduler);
  SpeedEstimate estimate(3e12);
  std::deque<std::pair<Load, double>> in_flight;
  for (const double speed : {5e14, 1.5e14, 4e14}) {
    std::vector<double> seconds;
    for (int job = 0; job < 4; ++job) {
      seconds.clear();
      for (Slicer::Position position = slicer.start(); !slicer.is_done(position);) {
        if (in_flight.size() == FrameRing::kFramesInFlight) {
          estimate.note(in_flight[0].first, in_flight[0].second);
          in_flight.pop_front();
        }
        const Slicer::Slice slice = slicer.next(position, 1e-3, estimate);
        seconds.push_back(7e-6 * slice.load.launches + slice.load.cost / speed);
        in_flight.emplace_back(slice.load, seconds.back());
        EXPECT_LE(slice.load.launches, most_launches(plan, kMostSliceTiles));
        position = slice.end;
      }
    }
    std::ranges::sort(seconds);
    EXPECT_LT(seconds.back(), 1.1e-3) << speed;
    EXPECT_GT(seconds[seconds.size() / 2], 0.75e-3) << speed;
  }
}

}  // namespace
}  // namespace mf::test
