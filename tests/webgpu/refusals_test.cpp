// What WebGPU would refuse is refused by name first, since submitting it would abort the host.
#include <midframe/vulkan.h>

#include <cstring>

#include "host.h"
#include "support/failures.h"

namespace mf::test {
namespace {

constexpr WGPUTextureFormat kFloats = WGPUTextureFormat_RGBA32Float;
constexpr WGPUTextureUsage kBoth = WGPUTextureUsage_TextureBinding | WGPUTextureUsage_StorageBinding;

TEST(WebGpuRefusals, NameTheImageAndLeaveTheEncoderValid) {
  Host host;
  const Picture picture = filled(16, 16, 4, 0.5);
  const midframe::Denoiser denoiser(host.device(), fast_options(picture));
  const mf_webgpu_image source = whole(host.texture(picture, kFloats, kBoth));
  const mf_webgpu_image target = whole(host.texture(picture, kFloats, kBoth));
  const auto changed = [](mf_webgpu_image image, const auto& change) {
    change(image);
    return image;
  };
  const mf_webgpu_image two_in_a_buffer = in_buffer(host.buffer(filled(16, 32, 4, 0).values), picture);
  const mf_webgpu_image two_in_a_texture = changed(whole(host.texture(filled(16, 32, 4, 0), kFloats, kBoth)),
                                                   [](auto& image) { image.height = 16; });
  const auto lower = [](auto& image) { image.y = 16; };
  const struct {
    mf_webgpu_image input;
    mf_webgpu_image output;
    const char* words;
  } cases[] = {
      {whole(host.texture(picture, kFloats, WGPUTextureUsage_StorageBinding)), target,
       "input image: its texture lacks the usage TextureBinding"},
      {source, whole(host.texture(picture, kFloats, WGPUTextureUsage_TextureBinding)),
       "output image: its texture lacks the usage StorageBinding"},
      {source, whole(host.texture(picture, WGPUTextureFormat_RGBA8Snorm, kBoth)),
       "its format must be rgba16float"},
      {whole(host.texture(picture, WGPUTextureFormat_RGBA8Uint, kBoth)), target, "its format is none of"},
      {changed(source, [](auto& image) { image.mip_level = 1; }), target, "no mip level 1"},
      {changed(source, [](auto& image) { image.array_layer = 1; }), target, "no layer 1"},
      {changed(source, [](auto& image) { image.width = 17; }), target, "beyond its texture of 16x16"},
      {changed(source, [](auto& image) { image.x = 16; }), target, "beyond its texture of 16x16"},
      {changed(source, [&](auto& image) { image.buffer = two_in_a_buffer.buffer; }), target,
       "exactly one of"},
      {in_buffer(host.buffer(picture.values, WGPUBufferUsage_Uniform), picture), target,
       "'input' lacks the usage Storage"},
      {in_buffer(host.buffer(std::vector<float>(1023)), picture), target,
       "4096 bytes at offset 0, but its buffer has 4092"},
      {source, source, "cannot work in place"},
      {two_in_a_buffer, changed(two_in_a_buffer, lower), "shares a buffer with 'input'"},
      {two_in_a_texture, changed(two_in_a_texture, lower), "shares a texture with 'input'"}};
  host.run([&](WGPUCommandEncoder encoder) {
    for (const auto& [input, output, words] : cases) {
      const mf_webgpu_denoise_job job{.struct_size = sizeof(job), .input = &input, .output = &output};
      EXPECT_NE(mf_webgpu_record_denoise(denoiser.get(), encoder, &job), MF_OK) << words;
      EXPECT_NE(std::string(mf_last_error()).find(words), std::string::npos) << mf_last_error();
    }
  });
  EXPECT_EQ(host.read(target.texture).values, picture.values);
}

TEST(WebGpuRefusals, CoverFramesAndTheOtherGraphicsApi) {
  Host host(plain_device(), [](mf_webgpu_device_options& options) { options.max_recordings_in_flight = 1; });
  const Picture picture = filled(16, 16, 4, 0.5);
  const midframe::Denoiser denoiser(host.device(), fast_options(picture));
  const mf_webgpu_image images[] = {whole(host.texture(picture, kFloats, kBoth)),
                                    whole(host.texture(picture, kFloats, kBoth))};
  const mf_webgpu_denoise_job job{.struct_size = sizeof(job), .input = images, .output = &images[1]};
  host.run([&](WGPUCommandEncoder encoder) {
    EXPECT_FAILS(mf_webgpu_record_denoise(denoiser.get(), nullptr, &job), MF_ERROR_INVALID_ARGUMENT,
                 "encoder is NULL");
    EXPECT_OK(mf_webgpu_record_denoise(denoiser.get(), encoder, &job));
    EXPECT_FAILS(mf_webgpu_record_denoise(denoiser.get(), encoder, &job), MF_ERROR_BUSY, "unfinished frames");
    EXPECT_FAILS(mf_vulkan_start_slices(denoiser.get(), nullptr), MF_ERROR_INVALID_ARGUMENT,
                 "adopted through WebGPU");
    const midframe::Denoiser own(midframe::Device("cpu"), fast_options(picture));
    EXPECT_FAILS(mf_webgpu_record_denoise(own.get(), encoder, &job), MF_ERROR_UNSUPPORTED,
                 "only an adopted device");
  });
}

TEST(WebGpuRefusals, NameWhatTheDeviceOrItsFunctionsLack) {
  const Picture picture = filled(16, 16, 3, 0.5);
  const mf_image image = picture.image();
  const auto without_polling = [](const char* name) {
    return std::string_view(name) == "wgpuDevicePoll" ? nullptr : linked_functions()(name);
  };
  const Host host(plain_device(),
                  [&](mf_webgpu_device_options& options) { options.lookup = without_polling; });
  EXPECT_NE(host.obstacle("blocking calls"), "");
  expect_failure(MF_ERROR_UNSUPPORTED, "blocking calls", [&] {
    midframe::Denoiser(host.device(), fast_options(picture)).run({.input = &image, .output = &image});
  });
  mf_denoiser_options halves = fast_options(picture);
  halves.precision = MF_PRECISION_FP16;
  expect_failure(MF_ERROR_UNSUPPORTED, "does not compute in fp16",
                 [&] { midframe::Denoiser(host.device(), halves); });
  expect_failure(MF_ERROR_UNSUPPORTED, "it has no wgpuAdapterGetInfo", [] {
    const auto nothing = [](const char*) -> mf_webgpu_function { return nullptr; };
    midframe::Device(mf_webgpu_adopt_device,
                     mf_webgpu_device_options{.lookup = nothing, .device = plain_device()});
  });
}

// The two things by which wgpu-native 29.0.1.1 differs before it aborts: its version, and one more limit.
TEST(WebGpuRefusals, CoverAnotherReleaseWithOrWithoutItsVersion) {
  const auto with_version = [](const char* name) {
    uint32_t (*const get_version)() = [] { return 0x1D000101U; };
    return std::string_view(name) == "wgpuGetVersion" ? reinterpret_cast<mf_webgpu_function>(get_version)
                                                      : linked_functions()(name);
  };
  // A host that was built with the first release's macro cannot be asked for a version.
  const auto without_version = [](const char* name) -> mf_webgpu_function {
    const WGPUProcDeviceGetLimits get_limits = [](WGPUDevice device, WGPULimits* limits) {
      std::memset(&limits->maxComputeWorkgroupsPerDimension + 1, 0, sizeof(uint32_t));
      return wgpuDeviceGetLimits(device, limits);
    };
    if (std::string_view(name) == "wgpuGetVersion") return nullptr;
    return std::string_view(name) == "wgpuDeviceGetLimits" ? reinterpret_cast<mf_webgpu_function>(get_limits)
                                                           : linked_functions()(name);
  };
  const auto adopt_through = [](mf_webgpu_lookup_fn lookup) {
    midframe::Device(mf_webgpu_adopt_device,
                     mf_webgpu_device_options{.lookup = lookup, .device = plain_device()});
  };
  expect_failure(MF_ERROR_UNSUPPORTED, "is wgpu-native 29", [&] { adopt_through(with_version); });
  expect_failure(MF_ERROR_UNSUPPORTED, "a later release", [&] { adopt_through(without_version); });
  EXPECT_NE(linked_functions()("wgpuGetVersion"), nullptr);
}

// By a pretended clock, on which the GPU is a million times as slow as it is.
TEST(WebGpuWatchdog, CutsABlockingRunIntoShortSubmissionsWithTheSameResult) {
  const auto slowed = [](const char* name) {
    float (*const get_period)(WGPUQueue) = [](WGPUQueue queue) {
      return 1e6F * wgpuQueueGetTimestampPeriod(queue);
    };
    return std::string_view(name) == "wgpuQueueGetTimestampPeriod"
               ? reinterpret_cast<mf_webgpu_function>(get_period)
               : linked_functions()(name);
  };
  const Host host(device_with_features(),
                  [&](mf_webgpu_device_options& options) { options.lookup = slowed; });
  const Picture input = example_render().colour.crop(0, 0, 43, 110);
  midframe::Denoiser denoiser(host.device(), fast_options(input));
  int reports = 0;
  const auto denoise = [&](const Picture& noisy) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the job writes it through its image.
    Picture picture = noisy;
    const mf_image image = picture.image();
    reports = 0;
    denoiser.run({.input = &image,
                  .output = &image,
                  .progress = [](void* count, double /*fraction*/) { return ++*static_cast<int*>(count); },
                  .progress_user = &reports});
    return picture.values;
  };
  const std::vector<float> whole = denoise(input);
  EXPECT_EQ(reports, 4) << "the start, the weights, one submission and the end";
  denoise(filled(43, 110, 3, 0.5));
  EXPECT_TRUE(denoise(input) == whole);
  EXPECT_GT(reports, 10);
}

TEST(WebGpuRefusals, SpareA4kFrameUnderTheDefaultLimitsButNotALargerImage) {
  const Host host;
  mf_denoiser_options options = fast_options({3840, 2160, 3, {}});
  EXPECT_GT(midframe::Denoiser(host.device(), options).info().memory_bytes, 0);
  options.width = options.height = 16384;
  expect_failure(MF_ERROR_UNSUPPORTED, "can bind at most 134217728",
                 [&] { midframe::Denoiser(host.device(), options); });
}

}  // namespace
}  // namespace mf::test
