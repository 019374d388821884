// Recording a causal denoiser.
#include <midframe/midframe.hpp>

#include "allocations.h"
#include "renderer.h"

namespace mf::test {
namespace {

// The same still scene in every frame, in textures.
class CausalFrames {
 public:
  explicit CausalFrames(Renderer& renderer) : renderer_(renderer) {}

  Pixels record(mf_denoiser* denoiser, int width, int height, int seed, mf_temporal_frame frame = {}) {
    const Scene drawn = scene(width, height, seed);
    Texture textures[] = {renderer_.texture(drawn[0], kFloats, false),
                          renderer_.texture(drawn[1], kFloats, false),
                          renderer_.texture(drawn[2], kFloats, false),
                          renderer_.texture(filled(width, height, -1), kFloats, true),
                          renderer_.texture(filled(width, height, 0.5F), VK_FORMAT_D32_SFLOAT, false),
                          renderer_.texture(filled(width, height, 0), VK_FORMAT_R16G16_SFLOAT, false)};
    mf_vulkan_image images[6];
    for (int i = 0; i < 6; ++i) images[i] = textures[i].rectangle(drawn[0].rect());
    frame.struct_size = sizeof(frame);
    frame.depth_flags = MF_DEPTH_INFINITE;
    const mf_vulkan_denoise_job job{.struct_size = sizeof(job),
                                    .input = images,
                                    .albedo = &images[1],
                                    .normal = &images[2],
                                    .output = &images[3],
                                    .depth = &images[4],
                                    .motion = &images[5],
                                    .frame = &frame};
    EXPECT_FAILS(mf_vulkan_start_slices(denoiser, &job), MF_ERROR_UNSUPPORTED, "slices");
    renderer_.run([&](VkCommandBuffer commands) {
      const HostAllocations allocations;
      check(mf_vulkan_record_denoise(denoiser, commands, &job));
      EXPECT_EQ(allocations.count(), 0);
    });
    return renderer_.read(textures[3]);
  }

 private:
  Renderer& renderer_;
};

TEST(RecordedCausal, KeepsItsHistoryThroughOtherSizesAndPlans) {
  Renderer renderer(validated_gpu(), [](mf_vulkan_device_options& options) { options.max_cached_plans = 1; });
  CausalFrames frames(renderer);
  const Own<mf_denoiser> growing = renderer.denoiser(40, 24, {.temporal = MF_TEMPORAL_CAUSAL});
  const Own<mf_denoiser> large = renderer.denoiser(70, 40, {.temporal = MF_TEMPORAL_CAUSAL});
  int seed = 0;
  // Preparing the fourth size evicts the plan that holds the history.
  for (const auto& [width, height] : {std::pair{40, 24}, {33, 20}, {50, 30}, {70, 40}, {36, 22}}) {
    check(mf_denoiser_prepare(growing.get(), width, height, MF_PREPARE_WAIT));
    const Pixels result = frames.record(growing.get(), width, height, ++seed);
    EXPECT_EQ(difference(result, frames.record(large.get(), width, height, seed)), 0) << width;
    const double change = difference(result, denoise_apart(scene(width, height, seed)));
    EXPECT_EQ(change > 1e-3, seed > 1) << width << ": " << change;
  }
  EXPECT_LE(
      difference(frames.record(growing.get(), 40, 24, 9, {.reset = 1}), denoise_apart(scene(40, 24, 9))),
      1e-3);
}

TEST(RecordedCausal, AWindowIsRefused) {
  Renderer renderer;
  const Own<mf_denoiser> denoiser = renderer.denoiser(16, 16, {.temporal = MF_TEMPORAL_WINDOW});
  BufferJob buffers(renderer, scene(16, 16));
  mf_vulkan_denoise_job job = *buffers.job();
  const mf_temporal_frame frame{.struct_size = sizeof(frame), .depth_flags = MF_DEPTH_DISTANCE};
  job.depth = job.motion = job.albedo;
  job.frame = &frame;
  renderer.run([&](VkCommandBuffer commands) {
    EXPECT_FAILS(mf_vulkan_record_denoise(denoiser.get(), commands, &job), MF_ERROR_UNSUPPORTED, "window");
  });
}

}  // namespace
}  // namespace mf::test
