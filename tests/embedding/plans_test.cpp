// What the plans of one object share, and what becomes of one that is evicted.
#include <cmath>
#include <filesystem>
#include <thread>

#include "renderer.h"

namespace mf::test {
namespace {

uint64_t device_bytes(const Renderer& renderer) {
  return resources(renderer.device())["device memory"].bytes.live;
}

TEST(SiblingPlans, NeedNeitherTheWeightsFileNorASecondUpload) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::path(testing::TempDir()) / ("weights-" + std::to_string(getpid()));
  fs::create_directories(folder);
  const fs::path file = folder / "rt_hdr_alb_nrm_small.tza";
  fs::copy_file(mf_weights_directory() / file.filename(), file);
  const uint64_t file_bytes = fs::file_size(file);
  Renderer renderer;
  const Own<mf_denoiser> denoiser =
      renderer.denoiser(1, 1, {.quality = MF_QUALITY_FAST, .weights_directory = folder.c_str()});
  fs::remove_all(folder);

  const auto staged = [&] { return resources(renderer.device())["host memory"].bytes.created; };
  const uint64_t before = staged();
  EXPECT_GT(before, file_bytes);
  check(mf_denoiser_prepare(denoiser.get(), 24, 20, MF_PREPARE_WAIT));
  EXPECT_LT(staged() - before, file_bytes / 100);

  // The first plan has never been recorded, so it falls to this one to upload the weights.
  const Scene inputs = scene(24, 20);
  BufferJob buffers(renderer, inputs);
  renderer.run([&](VkCommandBuffer commands) {
    check(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job()));
  });
  EXPECT_EQ(
      difference(buffers.result(), denoise_apart(inputs, {.quality = MF_QUALITY_FAST,
                                                          .weights_directory = mf_weights_directory()})),
      0);
}

TEST(SiblingPlans, OfAGraphShareWeightsAndWorkingMemory) {
  Renderer renderer(unvalidated_gpu());
  const Own<mf_model> model = small_network(3, 1, true);
  const Own<mf_runner> runner = renderer.runner(model.get(), {1, 3, 64, 64});
  const uint64_t before = device_bytes(renderer);
  check(mf_runner_prepare(runner.get(), 62, 64, MF_PREPARE_WAIT));
  // Each size has its own buffers for the input and the output, and little else.
  const uint64_t ports = sizeof(float) * 2 * 3 * 62 * 64;
  EXPECT_LT(device_bytes(renderer) - before, ports + (before - ports) / 20);
}

TEST(SiblingPlans, ALargerOneAddsOnlyTheMemoryThatIsLacking) {
  Renderer renderer(unvalidated_gpu());
  const uint64_t alone = [&] {
    const Own<mf_denoiser> larger = renderer.denoiser(500, 500);
    return device_bytes(renderer);
  }();
  const Own<mf_denoiser> denoiser = renderer.denoiser(400, 400);
  const uint64_t smaller = device_bytes(renderer);
  check(mf_denoiser_prepare(denoiser.get(), 500, 500, MF_PREPARE_WAIT));
  EXPECT_LT(device_bytes(renderer), alone + smaller / 2);
}

TEST(EvictedPlan, StillReportsItsOutcome) {
  Renderer renderer;
  const Own<mf_denoiser> denoiser = renderer.denoiser(8, 8);
  Scene inputs = scene(40, 24);
  inputs[0].at(30, 20, 1) = NAN;
  BufferJob buffers(renderer, inputs);
  check(mf_denoiser_prepare(denoiser.get(), 40, 24, MF_PREPARE_WAIT));
  renderer.run([&](VkCommandBuffer commands) {
    check(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job()));
    check(mf_denoiser_prepare(denoiser.get(), 60, 60, MF_PREPARE_WAIT));
  });
  EXPECT_EQ(resources(renderer.device())["plans"].objects.destroyed, 1);
  mf_frame_outcome outcome = MF_INIT(mf_frame_outcome);
  check(mf_denoiser_get_outcome(denoiser.get(), &outcome));
  EXPECT_NE(outcome.frame, 0);
  EXPECT_EQ(outcome.repaired_pixels, 1);
}

// A host's allocator that counts the calls of its `free` on one thread.
struct FreeWatch {
  const Gpu& gpu = unvalidated_gpu();
  std::thread::id watched = std::this_thread::get_id();
  std::atomic<int> on_watched = 0;

  void lend(mf_vulkan_device_options& options) {
    options.max_cached_plans = 1;
    options.allocator_user = this;
    options.allocate = [](void* user, const VkMemoryRequirements* needed, VkMemoryPropertyFlags properties,
                          mf_vulkan_allocation* granted) {
      const Gpu& owner = static_cast<FreeWatch*>(user)->gpu;
      granted->memory = owner.allocate(*needed, properties);
      if ((properties & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) == 0) return VK_SUCCESS;
      return vkMapMemory(owner.device(), granted->memory, 0, VK_WHOLE_SIZE, 0, &granted->mapped);
    };
    options.free = [](void* user, const mf_vulkan_allocation* granted) {
      auto& self = *static_cast<FreeWatch*>(user);
      self.on_watched += std::this_thread::get_id() == self.watched ? 1 : 0;
      vkFreeMemory(self.gpu.device(), granted->memory, nullptr);
    };
  }
};

TEST(EvictedPlan, IsNotFreedByTheLastSliceOrByAnAbandonedRange) {
  FreeWatch watch;
  Renderer renderer(watch.gpu, [&](mf_vulkan_device_options& options) { watch.lend(options); });
  const Own<mf_denoiser> denoiser = renderer.denoiser(8, 8);
  const Own<mf_runner> runner = renderer.runner(small_network(3).get(), {1, 3, 8, 8});
  BufferJob buffers(renderer, scene(40, 24));
  const mf_vulkan_denoise_job* job = buffers.job();
  const mf_vulkan_tensor x{.struct_size = sizeof(x), .name = "x", .image = buffers.images.data()};
  const auto prepare = [&](int width, int height) {
    check(mf_denoiser_prepare(denoiser.get(), width, height, MF_PREPARE_WAIT));
    check(mf_runner_prepare(runner.get(), width, height, MF_PREPARE_WAIT));
  };
  prepare(40, 24);
  check(mf_vulkan_start_slices(denoiser.get(), job));
  mf_slice_report report = MF_INIT(mf_slice_report);
  mf_vulkan_run_job run{sizeof(run), &x, 1, nullptr, 0, 40, 24, 0, 1};
  renderer.run([&](VkCommandBuffer commands) {
    check(mf_vulkan_record_slice(denoiser.get(), commands, 1e9, &report));
    check(mf_vulkan_record_run(runner.get(), commands, &run));
  });
  prepare(60, 60);

  watch.on_watched = 0;
  run.width = run.height = 0;
  renderer.run([&](VkCommandBuffer commands) {
    check(mf_vulkan_record_slice(denoiser.get(), commands, 1e9, &report));
    check(mf_vulkan_record_run(runner.get(), commands, &run));
  });
  EXPECT_NE(report.is_finished, 0);
  EXPECT_EQ(resources(renderer.device())["plans"].objects.destroyed, 2);
  EXPECT_EQ(watch.on_watched, 0);
}

}  // namespace
}  // namespace mf::test
