// Recording through midframe.hpp, with no struct_size set anywhere.
#include <midframe/midframe.hpp>

#include "allocations.h"
#include "renderer.h"
#include "support/vgf_writer.h"

namespace mf::test {
namespace {

template <class Struct>
Struct without_size(Struct value) {
  value.struct_size = 0;
  return value;
}

// The Renderer only lends its buffers and its command buffers.
class VulkanWrapper : public testing::Test {
 protected:
  static midframe::Device adopt() {
    const mf_device_options common{.flags = MF_DEVICE_NO_MATRICES};
    mf_vulkan_device_options options = without_size(validated_gpu().adoption());
    options.common = &common;
    return midframe::Device::adopt_vulkan(options);
  }

  void run(const std::function<void(VkCommandBuffer)>& record) {
    ++frame;
    device.begin_frame(frame, frame - 1);
    renderer.run(record);
    device.finish_frames();
  }
  mf_vulkan_image image_of(const Pixels& pixels) {
    return without_size(
        in_buffer(buffers.emplace_back(renderer.buffer(pixels.values)), pixels, pixels.rect()));
  }
  Pixels last_image(int width, int height) { return read(buffers.back(), width, height); }

  Renderer renderer;
  std::vector<midframe::host::Buffer> buffers;
  midframe::Device device = adopt();
  uint64_t frame = 0;
};

TEST_F(VulkanWrapper, ListsNeedsCapabilitiesAndResources) {
  midframe::VulkanNeeds needs(vkGetInstanceProcAddr, renderer.gpu().instance(),
                              renderer.gpu().physical_device());
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
  needs.apply(info);
  EXPECT_EQ(info.enabledExtensionCount, needs.info().extension_count);
  EXPECT_GT(needs.info().feature_count, 0);
  EXPECT_STREQ(device.info().id, "vulkan:host");
  ASSERT_FALSE(device.capabilities().empty());
  for (const mf_capability& capability : device.capabilities())
    EXPECT_EQ(capability.reason, obstacle(device.get(), capability.name));
  EXPECT_EQ(device.resources().size(), resources(device.get()).size());
}

TEST_F(VulkanWrapper, DenoisesWholeAndInSlicesAndSaysWhenASizeIsNotReady) {
  const Scene drawn = scene(80, 70);
  const Own<mf_model> model = small_network(9);
  midframe::Denoiser denoiser(
      device, {.width = 16, .height = 16, .guides = MF_GUIDES_ALBEDO_NORMAL, .model = model.get()});
  const mf_vulkan_image inputs[] = {image_of(drawn[0]), image_of(drawn[1]), image_of(drawn[2])};
  const mf_vulkan_image exposure = image_of(filled(1, 1, 0.5F));
  mf_vulkan_image output = image_of(filled(80, 70, -1));
  const mf_vulkan_denoise_job job{
      .input = inputs, .albedo = &inputs[1], .normal = &inputs[2], .output = &output, .exposure = &exposure};
  run([&](VkCommandBuffer commands) {
    EXPECT_FALSE(denoiser.record(commands, job));
    denoiser.prepare(80, 70);
    EXPECT_THROW(static_cast<void>(denoiser.record(commands, {.input = inputs})), midframe::Error);
    EXPECT_TRUE(denoiser.record(commands, job));
  });
  const Pixels whole = last_image(80, 70);
  EXPECT_LE(difference(whole, denoise_apart(drawn, {.model = model.get()}, 0.5F, MF_DEVICE_NO_MATRICES)),
            1e-5);
  EXPECT_EQ(denoiser.outcome().frame, frame);
  EXPECT_EQ(denoiser.outcome().input_scale, 0.5F);

  output = image_of(filled(80, 70, -1));
  ASSERT_TRUE(denoiser.start_slices(job));
  denoiser.abort_slices();
  ASSERT_TRUE(denoiser.start_slices(job));
  mf_slice_report report{};
  while (report.is_finished == 0 && frame < 100)
    run([&](VkCommandBuffer commands) { report = denoiser.record_slice(commands, 1e-3); });
  EXPECT_EQ(last_image(80, 70).values, whole.values);
}

TEST_F(VulkanWrapper, UpscalesAsABlockingRunDoes) {
  const std::vector<std::byte> file = miniature_upscaler_vgf();
  const midframe::Model model(file);
  const mf_upscaler_options options{.model = model.get(), .output_width = 48, .output_height = 32};
  const mf_upscale_frame numbers{.jitter_x = 0.25F, .near_plane = 0.1F, .far_plane = 100, .vertical_fov = 1};
  const Pixels pixels[] = {scene(24, 16)[0], filled(24, 16, 0.5F), filled(24, 16, 0), filled(48, 32, -1)};
  mf_vulkan_image images[4];
  mf_image on_host[4];
  for (int i = 0; i < 4; ++i) {
    images[i] = image_of(pixels[i]);
    on_host[i] = without_size(midframe::image(pixels[i].values.data(), pixels[i].width, pixels[i].height, 4));
  }
  midframe::Upscaler upscaler(device, options);
  run([&](VkCommandBuffer commands) {
    EXPECT_TRUE(upscaler.record(
        commands, {.color = images, .depth = &images[1], .motion = &images[2], .output = &images[3]},
        numbers));
  });
  midframe::Upscaler(midframe::Device({.id = "vulkan", .flags = MF_DEVICE_NO_MATRICES}), options)
      .run({.color = on_host, .depth = &on_host[1], .motion = &on_host[2], .output = &on_host[3]}, numbers);
  EXPECT_LE(difference(last_image(48, 32), pixels[3]), 1e-5);
  EXPECT_EQ(upscaler.outcome().frame, frame);
}

// The sum of `count` inputs, each named by its number, is "y".
midframe::Model sum_of_inputs(int count) {
  midframe::Builder builder;
  for (int i = 0; i < count; ++i) builder.add_input(std::to_string(i), {1, 4, -1, -1});
  std::vector<std::string> names(count);
  for (int i = 0; i < count; ++i) names[i] = std::to_string(i);
  builder.add_node("Sum", names, {"y"});
  builder.add_output("y");
  return midframe::Model(builder);
}

TEST_F(VulkanWrapper, RunsAGraphOnFewImagesAndOnMany) {
  for (const int count : {2, 65}) {
    const midframe::Model model = sum_of_inputs(count);
    const mf_vulkan_image source = image_of(filled(6, 5, 3));
    const mf_vulkan_image target = image_of(filled(6, 5, -1));
    std::vector<mf_tensor> examples;
    std::vector<mf_vulkan_tensor> inputs;
    for (const mf_tensor_info& input : model.inputs()) {
      examples.push_back({.name = input.name, .rank = 4, .extents = {1, 4, 2, 2}});
      inputs.push_back({.name = input.name, .image = &source});
    }
    const mf_vulkan_tensor output{.name = "y", .image = &target};
    const mf_vulkan_run_job job{.inputs = inputs.data(),
                                .input_count = inputs.size(),
                                .outputs = &output,
                                .output_count = 1,
                                .width = 6,
                                .height = 5};
    midframe::Runner runner(device, model, {.inputs = examples.data(), .input_count = examples.size()});
    run([&](VkCommandBuffer commands) {
      EXPECT_FALSE(runner.record(commands, job));
      runner.prepare(6, 5);
      const HostAllocations allocations;
      EXPECT_TRUE(runner.record(commands, job));
      EXPECT_EQ(allocations.count(), 0);
    });
    EXPECT_EQ(last_image(6, 5).values, filled(6, 5, 3 * static_cast<float>(count)).values);
    EXPECT_EQ(runner.output_at_size(6, 5, 0).extents[3], 6);
    EXPECT_GT(runner.step_count_at_size(6, 5), 0);
    EXPECT_EQ(runner.outcome().frame, frame);
  }
}

// HostAllocations sees only the library, so this looks at where the wrapper puts its copies.
TEST(WrappedJob, KeepsItsCopiesOffTheHeap) {
  const mf_vulkan_image image{};
  const std::vector<mf_vulkan_tensor> tensors(64, {.image = &image});
  mf_vulkan_run_job job{.inputs = tensors.data(), .input_count = tensors.size()};
  const midframe::detail::SizedRunJob copies(job);
  const auto is_inside = [&](const void* copy) {
    return reinterpret_cast<uintptr_t>(copy) - reinterpret_cast<uintptr_t>(&copies) < sizeof(copies);
  };
  EXPECT_TRUE(is_inside(&job.inputs[63]));
  EXPECT_TRUE(is_inside(job.inputs[63].image));
}

}  // namespace
}  // namespace mf::test
