// Recording through midframe.hpp, with no struct_size set anywhere, against the C calls.
#include <cstring>
#include <midframe/midframe.hpp>

#include "host.h"
#include "support/vgf_writer.h"

namespace mf::test {
namespace {

mf_webgpu_image unsized_image(Host& host, const Picture& picture) {
  mf_webgpu_image image = in_buffer(host.buffer(picture.values), picture);
  image.struct_size = 0;
  return image;
}

mf_webgpu_image sized_image(Host& host, const Picture& picture) {
  return in_buffer(host.buffer(picture.values), picture);
}

TEST(WebGpuWrapper, DenoisesWithTimestampsAndInSlicesAndSaysWhenASizeIsNotReady) {
  const mf_device_options common{};
  Host host(device_with_features(), [&](mf_webgpu_device_options& options) { options.common = &common; });
  const Picture colour = example_render().colour.crop(80, 40, 40, 16);
  midframe::Denoiser denoiser(host.device(), fast_options(filled(16, 16, 3, 0)));
  const mf_webgpu_image input = unsized_image(host, colour);
  const mf_webgpu_image whole_output = unsized_image(host, colour);
  const mf_webgpu_image sliced_output = unsized_image(host, colour);
  const mf_webgpu_image in_c[] = {sized_image(host, colour), sized_image(host, colour)};
  const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp, .count = 2};
  const mf_webgpu_timestamps timestamps{
      .query_set = wgpuDeviceCreateQuerySet(device_with_features(), &descriptor), .end_index = 1};
  WGPUBuffer resolved = host.buffer(std::vector<float>(4), WGPUBufferUsage_QueryResolve);
  host.run([&](WGPUCommandEncoder encoder) {
    EXPECT_FALSE(denoiser.record(encoder, {.input = &input, .output = &whole_output}));
    denoiser.prepare(40, 16);
    EXPECT_TRUE(
        denoiser.record(encoder, {.input = &input, .output = &whole_output, .timestamps = &timestamps}));
    wgpuCommandEncoderResolveQuerySet(encoder, timestamps.query_set, 0, 2, resolved, 0);
    const mf_webgpu_denoise_job job{.struct_size = sizeof(job), .input = in_c, .output = &in_c[1]};
    EXPECT_OK(mf_webgpu_record_denoise(denoiser.get(), encoder, &job));
  });
  EXPECT_NE(host.read(whole_output.buffer), colour.values);
  EXPECT_EQ(host.read(whole_output.buffer), host.read(in_c[1].buffer));
  EXPECT_EQ(denoiser.outcome().frame, host.frame());
  std::array<uint64_t, 2> ticks{};
  std::memcpy(ticks.data(), host.read(resolved).data(), sizeof(ticks));
  EXPECT_GT(ticks[1], ticks[0]);
  wgpuQuerySetRelease(timestamps.query_set);

  ASSERT_TRUE(denoiser.start_slices(mf_webgpu_denoise_job{.input = &input, .output = &sliced_output}));
  mf_slice_report report{};
  while (report.is_finished == 0 && host.frame() < 100)
    host.run([&](WGPUCommandEncoder encoder) { report = denoiser.record_slice(encoder, 1); });
  EXPECT_EQ(host.read(sliced_output.buffer), host.read(in_c[1].buffer));
}

TEST(WebGpuWrapper, UpscalesAsABlockingRunDoes) {
  Host host;
  const std::vector<std::byte> file = miniature_upscaler_vgf();
  const midframe::Model model(file);
  const mf_upscaler_options options{.model = model.get(), .output_width = 48, .output_height = 32};
  const mf_upscale_frame frame{.jitter_x = 0.25F, .near_plane = 0.1F, .far_plane = 100, .vertical_fov = 1};
  const Picture pictures[] = {example_render().colour.crop(90, 50, 24, 16), filled(24, 16, 1, 1),
                              filled(24, 16, 2, 0), filled(48, 32, 4, 0)};
  mf_webgpu_image images[4];
  mf_image on_host[4];
  for (int i = 0; i < 4; ++i) {
    images[i] = unsized_image(host, pictures[i]);
    on_host[i] = pictures[i].image();
  }
  midframe::Upscaler upscaler(host.device(), options);
  host.run([&](WGPUCommandEncoder encoder) {
    EXPECT_TRUE(upscaler.record(
        encoder, {.color = images, .depth = &images[1], .motion = &images[2], .output = &images[3]}, frame));
  });
  midframe::Upscaler(host.device(), options)
      .run({.color = on_host, .depth = &on_host[1], .motion = &on_host[2], .output = &on_host[3]}, frame);
  EXPECT_EQ(host.read(images[3].buffer), pictures[3].values);
}

TEST(WebGpuWrapper, RunsAGraphAndThrowsOnceTheDeviceIsLost) {
  Host host;
  midframe::Builder builder;
  builder.add_input("x", {1, 3, 2, 2});
  builder.add_node("Neg", {"x"}, {"y"});
  builder.add_output("y");
  midframe::Runner runner(host.device(), midframe::Model(builder));
  const mf_webgpu_image source = unsized_image(host, filled(2, 2, 3, 5));
  const mf_webgpu_tensor input{.name = "x", .image = &source};
  const mf_webgpu_tensor output{.name = "y", .buffer = host.buffer(std::vector<float>(12))};
  const mf_webgpu_run_job job{.inputs = &input, .input_count = 1, .outputs = &output, .output_count = 1};
  host.run([&](WGPUCommandEncoder encoder) { EXPECT_TRUE(runner.record(encoder, job)); });
  EXPECT_EQ(host.read(output.buffer), std::vector<float>(12, -5));

  host.device().report_webgpu_loss();
  host.run([&](WGPUCommandEncoder encoder) {
    EXPECT_THROW(static_cast<void>(runner.record(encoder, job)), midframe::Error);
  });
}

}  // namespace
}  // namespace mf::test
