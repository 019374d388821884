// Other sizes than the one that an object was created for.
#include <random>
#include <thread>

#include "api/effects.h"
#include "base/error.h"
#include "renderer.h"
#include "runtime/shape_cache.h"

namespace mf::test {
namespace {

struct FakePlan : InFrames {
  void note_pending() noexcept override {}
};

std::shared_ptr<FakePlan> fake_plan(Extent /*size*/) { return std::make_shared<FakePlan>(); }

TEST(ShapeCache, EvictsTheLeastRecentlyUsed) {
  ShapeCache cache(fake_plan, {.capacity = 2});
  const std::weak_ptr first = cache.get({1, 1});
  const std::weak_ptr second = cache.get({2, 2});
  EXPECT_EQ(cache.find({1, 1}), first.lock());
  cache.get({3, 3});
  EXPECT_FALSE(first.expired());
  EXPECT_TRUE(second.expired());
  EXPECT_EQ(cache.find({2, 2}), nullptr);
}

TEST(ShapeCache, ReportsAFailureInTheBackgroundOnceAndThenTriesAgain) {
  std::atomic<int> builds = 0;
  ShapeCache cache(
      [&](Extent size) {
        if (++builds == 1) fail(Fault::kOutOfMemory, "no room");
        return fake_plan(size);
      },
      {.builds_in_background = true});
  const auto ask = [&] {
    for (; !cache.find({4, 4}); std::this_thread::yield()) cache.request({4, 4});
  };
  EXPECT_THROW(ask(), Error);
  ask();
  EXPECT_EQ(builds, 2);
}

// A browser reports an invalid plan by the size that the page asked for, and the plan may have room to grow.
TEST(DenoiserSizes, ARefusedPlanIsForgottenThoughItWasBuiltLarger) {
  Renderer renderer;
  const Own<mf_denoiser> denoiser = renderer.denoiser(16, 16);
  PlanCache& plans = denoiser->in_frames->instance().plans();
  const std::weak_ptr larger = plans.get({64, 48});
  ASSERT_EQ(plans.get({50, 40}), larger.lock());
  plans.forget({50, 40});
  EXPECT_TRUE(larger.expired());
  EXPECT_EQ(plans.get({50, 40})->size(), (Extent{50, 40}));
}

// A recording may be a plan's last owner. Were the plan destroyed at once on the timeline's thread, that
// could finish first, and leave the recording to free the control block.
TEST(FrameTimeline, ADeferredObjectWaitsForTheNextFrame) {
  struct Noted : FakePlan {
    Noted(std::string& all, char own) : destroyed(all), name(own) {}
    ~Noted() override { destroyed += name; }
    std::string& destroyed;
    char name;
  };
  std::string destroyed;
  FrameTimeline frames({});
  frames.begin(1, 0);
  frames.guard(std::make_unique<Noted>(destroyed, 'a'))->use_in(1);
  frames.guard(std::make_unique<Noted>(destroyed, 'b'))->defer_destruction(true);
  frames.finish();
  // Had the second not waited for the frame as the first did, it would have gone first.
  EXPECT_EQ(destroyed, "ab");
}

TEST(DenoiserSizes, ASmallerImageNeedsNoPlanAndGetsTheSameBits) {
  Renderer renderer;
  const Own<mf_denoiser> denoiser = renderer.denoiser(300, 140, {.max_memory_bytes = 1});
  const Scene inputs = scene(300, 140);
  for (const auto& [width, height] : {std::pair{299, 17}, {1, 1}, {31, 140}, {161, 130}}) {
    BufferJob buffers(renderer, inputs);
    renderer.run([&](VkCommandBuffer commands) {
      check(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job(width, height)));
    });
    const VkRect2D rect = Pixels{width, height, {}}.rect();
    const Pixels expected = denoise_apart({inputs[0].crop(rect), inputs[1].crop(rect), inputs[2].crop(rect)});
    EXPECT_EQ(difference(buffers.result(), buffers.whole.with(expected, {})), 0) << width << "x" << height;
  }
  EXPECT_EQ(resources(renderer.device())["plans"].objects.created, 1);
}

TEST(DenoiserSizes, ASmallerImageIsPaddedForADeepNetwork) {
  const Own<mf_model> deep = small_network(9, 5);
  // As one from an ONNX file is.
  auto unsummarised = std::make_shared<CheckedModel>(*deep->model);
  static_cast<BlockedSummary&>(*unsummarised) = {};
  deep->model = unsummarised;
  Renderer renderer;
  const Own<mf_denoiser> denoiser = renderer.denoiser(100, 70, {.model = deep.get()});
  const Scene inputs = scene(40, 10);
  BufferJob buffers(renderer, inputs);
  renderer.run([&](VkCommandBuffer commands) {
    check(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job()));
  });
  EXPECT_EQ(difference(buffers.result(), denoise_apart(inputs, {.model = deep.get()})), 0);
}

TEST(DenoiserSizes, AnEvictedPlanWaitsForItsFrame) {
  Renderer renderer;
  const Own<mf_denoiser> denoiser = renderer.denoiser(8, 8);
  const Scene inputs = scene(40, 24);
  BufferJob buffers(renderer, inputs);
  VkCommandBuffer commands = renderer.frames().begin();
  EXPECT_FAILS(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job()), MF_ERROR_NOT_READY,
               "not been built yet");
  check(mf_denoiser_prepare(denoiser.get(), 40, 24, MF_PREPARE_WAIT));
  check(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job()));
  check(mf_denoiser_prepare(denoiser.get(), 200, 200, MF_PREPARE_WAIT));
  auto held = resources(renderer.device());
  EXPECT_EQ(held["plans"].objects.live, 3);
  EXPECT_EQ(held["plans"].objects.pending, 1);
  EXPECT_GT(held["device memory"].bytes.pending, 0);
  full_barrier(commands);
  renderer.frames().submit();
  for (size_t i = 0; i < FrameRing::kFramesInFlight; ++i) {
    EXPECT_EQ(resources(renderer.device())["plans"].objects.pending, 1);
    renderer.frames().begin();
  }
  while (resources(renderer.device())["plans"].objects.live == 3) std::this_thread::yield();
  EXPECT_EQ(resources(renderer.device())["plans"].objects.pending, 0);
  EXPECT_EQ(difference(buffers.result(), denoise_apart(inputs)), 0);
}

TEST(DenoiserSizes, ADragStartsTheNextPlanBeforeItIsNeeded) {
  Renderer renderer(unvalidated_gpu());
  const Own<mf_denoiser> denoiser = renderer.denoiser(200, 1);
  BufferJob buffers(renderer, scene(300, 1));
  const auto record = [&](int width) {
    mf_status status = MF_OK;
    renderer.run([&](VkCommandBuffer commands) {
      status = mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job(width, 1));
    });
    return status;
  };
  const auto plans = [&] { return resources(renderer.device())["plans"].objects; };
  EXPECT_EQ(record(199), MF_OK);
  EXPECT_EQ(record(200), MF_OK);
  EXPECT_EQ(record(204), MF_ERROR_NOT_READY);
  check(mf_denoiser_prepare(denoiser.get(), 204, 1, MF_PREPARE_WAIT));
  for (int width = 208; width <= 240; width += 4) EXPECT_EQ(record(width), MF_OK) << width;
  for (int turn = 0; turn < 1000 && plans().destroyed == 0; ++turn) {
    EXPECT_EQ(record(240), MF_OK);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_EQ(record(280), MF_OK);
}

TEST(Resizing, AThousandTimesKeepsMemoryBounded) {
  constexpr uint64_t kCachedPlans = 3;
  constexpr int kLongest = 48;
  Renderer renderer(unvalidated_gpu(),
                    [&](mf_vulkan_device_options& options) { options.max_cached_plans = kCachedPlans; });
  const Own<mf_model> model = small_network(3);
  const uint64_t largest = [&] {
    const Own<mf_denoiser> with_headroom = renderer.denoiser(kLongest * 3 / 2, kLongest * 3 / 2);
    const Own<mf_runner> exact = renderer.runner(model.get(), {1, 3, kLongest, kLongest});
    return resources(renderer.device())["device memory"].bytes.live;
  }();
  const Own<mf_denoiser> denoiser = renderer.denoiser(2, 2);
  const Own<mf_runner> runner = renderer.runner(model.get(), {1, 3, 2, 2});
  BufferJob buffers(renderer, scene(kLongest, kLongest));
  const mf_vulkan_tensor x{.struct_size = sizeof(x), .name = "x", .image = buffers.images.data()};
  std::mt19937 random(1);
  for (int turn = 0; turn < 1000; ++turn) {
    const int width = 2 + 2 * static_cast<int>(random() % (kLongest / 2));
    const int height = 2 + 2 * static_cast<int>(random() % (kLongest / 2));
    check(mf_denoiser_prepare(denoiser.get(), width, height, MF_PREPARE_WAIT));
    check(mf_runner_prepare(runner.get(), width, height, MF_PREPARE_WAIT));
    VkCommandBuffer commands = renderer.frames().begin();
    check(mf_vulkan_record_denoise(denoiser.get(), commands, buffers.job(width, height)));
    const mf_vulkan_run_job job{sizeof(job), &x, 1, nullptr, 0, width, height};
    check(mf_vulkan_record_run(runner.get(), commands, &job));
    renderer.frames().submit();
  }
  renderer.frames().finish();
  auto held = resources(renderer.device());
  EXPECT_GT(held["plans"].objects.created, 900);
  EXPECT_LE(held["plans"].objects.live, 2 * (1 + kCachedPlans));
  EXPECT_LE(held["device memory"].bytes.live, (1 + kCachedPlans) * largest);
  // Beyond those: one being built, those of the frames in flight, and as many that are being destroyed.
  EXPECT_LE(held["device memory"].bytes.peak, (2 + kCachedPlans + 2 * FrameRing::kFramesInFlight) * largest);
}

}  // namespace
}  // namespace mf::test
