// tools/test-threads.sh runs these under ThreadSanitizer too.
#include <future>
#include <latch>
#include <thread>

#include "renderer.h"

namespace mf::test {
namespace {

void on_threads(int count, const std::function<void(int)>& work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      work(i);
    });
  }
}

TEST(Threads, RequestsForOneSizeShareOneBuildWhileFramesGoOn) {
  Renderer renderer(unvalidated_gpu());
  const Own<mf_denoiser> denoiser = renderer.denoiser(16, 16);
  const Scene inputs = scene(48, 32);
  BufferJob buffers(renderer, inputs);
  on_threads(5, [&](int thread) {
    if (thread != 0) {
      EXPECT_EQ(mf_denoiser_prepare(denoiser.get(), 48, 32,
                                    thread % 2 != 0 ? MF_PREPARE_WAIT : MF_PREPARE_BACKGROUND),
                MF_OK);
      EXPECT_GT(live_resources(renderer.device()), 0);
      return;
    }
    for (int frame = 0; frame < 10; ++frame) {
      EXPECT_EQ(
          mf_vulkan_record_denoise(denoiser.get(), renderer.frames().begin(), buffers.job(16, 16 - frame)),
          MF_OK);
      renderer.frames().submit();
    }
  });
  renderer.run([&](VkCommandBuffer commands) {
    check(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job()));
  });
  EXPECT_EQ(resources(renderer.device())["plans"].objects.created, 2);
  EXPECT_EQ(difference(buffers.result(), denoise_apart(inputs)), 0);
}

TEST(Threads, ReleasingIsSafeWhileABuildAndFramesAreInFlight) {
  Renderer renderer(unvalidated_gpu());
  const Scene inputs = scene(16, 16);
  BufferJob buffers(renderer, inputs);
  for (int turn = 0; turn < 20; ++turn) {
    Own<mf_denoiser> denoiser = renderer.denoiser(16, 16);
    VkCommandBuffer commands = renderer.frames().begin();
    check(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job()));
    full_barrier(commands);
    check(mf_denoiser_prepare(denoiser.get(), 64 + turn, 64, MF_PREPARE_BACKGROUND));
    std::this_thread::sleep_for(std::chrono::microseconds(50 * turn));
    const std::jthread releasing([&] { denoiser.reset(); });
    renderer.frames().submit();
  }
  EXPECT_GE(resources(renderer.device())["plans"].objects.pending, FrameRing::kFramesInFlight);
  renderer.frames().finish();
  EXPECT_EQ(difference(buffers.result(), denoise_apart(inputs)), 0);
}

TEST(Threads, ReleasingTheLastHandleWaitsForWhatWasSubmitted) {
  Renderer lender(unvalidated_gpu());
  const Scene inputs = scene(64, 64);
  BufferJob buffers(lender, inputs);
  const mf_vulkan_device_options adoption = lender.gpu().adoption();
  Own<mf_device> device = create<mf_device>(mf_vulkan_adopt_device, &adoption);
  const Own<mf_model> model = small_network(9);
  const mf_denoiser_options options{.struct_size = sizeof(options),
                                    .width = 64,
                                    .height = 64,
                                    .guides = MF_GUIDES_ALBEDO_NORMAL,
                                    .model = model.get()};
  Own<mf_denoiser> denoiser = create<mf_denoiser>(mf_denoiser_create, device.get(), &options);
  check(mf_device_begin_frame(device.get(), 1, 0));
  check(mf_vulkan_record_denoise(denoiser.get(), lender.frames().begin(), buffers.job()));
  lender.frames().submit();
  device.reset();
  denoiser.reset();
  lender.frames().finish();
  EXPECT_EQ(difference(buffers.result(), denoise_apart(inputs)), 0);
}

TEST(Threads, StepsCanBeReadWhileOutcomesUpdateThem) {
  Renderer renderer(unvalidated_gpu());
  const Own<mf_denoiser> denoiser = renderer.denoiser(16, 16);
  BufferJob buffers(renderer, scene(16, 16));
  buffers.job();
  buffers.described.profile = 1;
  on_threads(2, [&](int thread) {
    mf_step_info step = MF_INIT(mf_step_info);
    while (thread == 0 && step.seconds == 0) check(mf_denoiser_get_step(denoiser.get(), 0, &step));
    for (int frame = 0; thread == 1 && frame < 10; ++frame) {
      EXPECT_EQ(mf_vulkan_record_denoise(denoiser.get(), renderer.frames().begin(), &buffers.described),
                MF_OK);
      renderer.frames().submit();
    }
  });
  renderer.frames().finish();
}

struct BlockingJob {
  explicit BlockingJob(Scene scene) : inputs(std::move(scene)), output(inputs[0]) {
    for (size_t i = 0; i < 4; ++i)
      images.at(i) = {sizeof(mf_image),
                      (i < 3 ? inputs.at(i) : output).values.data(),
                      nullptr,
                      0,
                      output.width,
                      output.height,
                      4};
  }
  Scene inputs;
  Pixels output;
  std::array<mf_image, 4> images{};
  mf_denoise_job job{sizeof(job), images.data(), &images[1], &images[2], &images[3]};
};

TEST(Threads, SeparateObjectsWorkSideBySideAndOneRefusesASecondJob) {
  Renderer renderer(unvalidated_gpu(),
                    [](mf_vulkan_device_options& options) { options.queue = unvalidated_gpu().queue(); });
  std::vector<Pixels> results(3);
  on_threads(3, [&](int thread) {
    const Own<mf_denoiser> denoiser = renderer.denoiser(24, 24);
    BlockingJob blocking(scene(24, 24, thread));
    for (int turn = 0; turn < 3; ++turn)
      EXPECT_EQ(mf_denoiser_run(denoiser.get(), &blocking.job, nullptr), MF_OK);
    results[thread] = blocking.output;
  });
  for (int thread = 0; thread < 3; ++thread)
    EXPECT_EQ(difference(results[thread], denoise_apart(scene(24, 24, thread))), 0);

  const Own<mf_denoiser> denoiser = renderer.denoiser(24, 24);
  BlockingJob blocking(scene(24, 24));
  BufferJob buffers(renderer, blocking.inputs);
  VkCommandBuffer commands = renderer.frames().begin();
  std::function intrude = [&] {
    BlockingJob second(scene(24, 24));
    EXPECT_EQ(mf_denoiser_run(denoiser.get(), &second.job, nullptr), MF_ERROR_BUSY);
    EXPECT_EQ(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job()), MF_ERROR_BUSY);
  };
  blocking.job.progress_user = &intrude;
  blocking.job.progress = [](void* user, double /*fraction*/) {
    std::thread(*static_cast<std::function<void()>*>(user)).join();
    return 1;
  };
  EXPECT_EQ(mf_denoiser_run(denoiser.get(), &blocking.job, nullptr), MF_OK);
}

}  // namespace
}  // namespace mf::test
