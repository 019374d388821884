// Recording the upscaler, against blocking runs on host memory.
#include <midframe/midframe.hpp>

#include "allocations.h"
#include "renderer.h"
#include "support/vgf_writer.h"

namespace mf::test {
namespace {

TEST(RecordedUpscaler, EqualsBlockingRunsAsTheRenderSizeChanges) {
  constexpr int kWidth = 48;
  constexpr int kHeight = 32;
  const mf_device_options portable{
      .struct_size = sizeof(portable), .id = "vulkan", .flags = MF_DEVICE_NO_MATRICES};
  Renderer renderer(validated_gpu(), [&](mf_vulkan_device_options& options) { options.common = &portable; });
  const std::vector<std::byte> file = miniature_upscaler_vgf();
  const midframe::Model model(file);
  const mf_upscaler_options options{sizeof(options), model.get(), kWidth, kHeight, 30, 20};
  const Own<mf_upscaler> upscaler = create<mf_upscaler>(mf_upscaler_create, renderer.device(), &options);
  midframe::Upscaler blocking(midframe::Device(portable), options);
  const Texture exposure = renderer.texture(filled(1, 1, 0.25F), VK_FORMAT_R32_SFLOAT, false);
  const mf_vulkan_image exposure_image = exposure.rectangle({{}, {1, 1}});

  for (int number = 0; number < 4; ++number) {
    const int width = number == 2 ? 30 : 24;
    const int height = number == 2 ? 20 : 16;
    const VkRect2D rect{{3, 2}, Pixels{width, height, {}}.size()};
    const Scene drawn = scene(width, height, number);
    const Pixels depth = filled(width, height, 0.5F).with(filled(8, 8, 0.25F), {number, 4});
    const auto texture = [&](const Pixels& pixels, VkFormat format) {
      return renderer.texture(filled(40, 30, 0.875F).with(pixels, rect.offset), format, false);
    };
    Texture textures[] = {texture(drawn[0], VK_FORMAT_R16G16B16A16_SFLOAT),
                          texture(depth, VK_FORMAT_D32_SFLOAT), texture(drawn[2], VK_FORMAT_R16G16_SFLOAT),
                          renderer.texture(filled(50, 40, -1), VK_FORMAT_R32G32B32A32_SFLOAT, true)};
    const mf_vulkan_image images[] = {textures[0].rectangle(rect), textures[1].rectangle(rect),
                                      textures[2].rectangle(rect),
                                      textures[3].rectangle({{1, 5}, {kWidth, kHeight}})};
    mf_upscale_frame frame{
        .struct_size = sizeof(frame), .near_plane = 0.1F, .far_plane = 100, .vertical_fov = 1};
    check(mf_upscale_jitter(number, width, kWidth, &frame.jitter_x, &frame.jitter_y));
    const bool measures = number >= 2;
    const mf_vulkan_upscale_job job{
        sizeof(job), images, &images[1], &images[2], &images[3], &frame, measures ? nullptr : &exposure_image,
        number % 2};
    renderer.run([&](VkCommandBuffer commands) {
      const HostAllocations allocations;
      check(mf_vulkan_record_upscale(upscaler.get(), commands, &job));
      EXPECT_EQ(allocations.count(), 0);
    });

    const Pixels stored[] = {renderer.read(textures[0]).crop(rect),
                             depth,
                             renderer.read(textures[2]).crop(rect),
                             {kWidth, kHeight}};
    mf_image on_host[4];
    for (int i = 0; i < 4; ++i)
      on_host[i] = midframe::image(stored[i].values.data(), stored[i].width, stored[i].height, 4);
    frame.exposure = measures ? 0 : 0.25F;
    blocking.run({.color = on_host, .depth = &on_host[1], .motion = &on_host[2], .output = &on_host[3]},
                 frame);
    EXPECT_LE(difference(renderer.read(textures[3]), filled(50, 40, -1).with(stored[3], {1, 5})), 1e-5)
        << number;
  }
  mf_frame_outcome outcome = MF_INIT(mf_frame_outcome);
  check(mf_upscaler_get_outcome(upscaler.get(), &outcome));
  mf_step_info step = MF_INIT(mf_step_info);
  check(mf_upscaler_get_step(upscaler.get(), 0, &step));
  EXPECT_GT(step.seconds, 0);
  EXPECT_GT(outcome.device_seconds, step.seconds);
}

}  // namespace
}  // namespace mf::test
