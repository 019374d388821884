// Recording into a host's encoder, against the CPU's results.
#include <atomic>
#include <cmath>
#include <cstring>
#include <mutex>
#include <thread>

#include "host.h"
#include "support/vgf_writer.h"

namespace mf::test {
namespace {

constexpr WGPUTextureUsage kRead = WGPUTextureUsage_TextureBinding;
constexpr WGPUTextureUsage kWritten = WGPUTextureUsage_StorageBinding;
// Two devices in fp32 sum in different orders.
constexpr double kFp32 = 2e-3;

Picture on_cpu(const Render& render, mf_denoiser_options options, float input_scale = 0) {
  Picture result = filled(render.colour.width, render.colour.height, std::min(render.colour.channels, 3), 0);
  const mf_image images[] = {render.colour.image(), render.albedo.image(), render.normal.image(),
                             result.image()};
  const bool has_guides = options.guides != MF_GUIDES_NONE;
  options.width = result.width;
  options.height = result.height;
  midframe::Denoiser(midframe::Device("cpu"), options)
      .run({.input = images,
            .albedo = has_guides ? &images[1] : nullptr,
            .normal = has_guides ? &images[2] : nullptr,
            .output = &images[3],
            .input_scale = input_scale});
  return result;
}

mf_frame_outcome outcome_of(const midframe::Denoiser& denoiser) {
  mf_frame_outcome outcome = MF_INIT(mf_frame_outcome);
  EXPECT_OK(mf_denoiser_get_outcome(denoiser.get(), &outcome));
  return outcome;
}

// From one buffer to another, with no guides.
struct BufferJob {
  BufferJob(Host& owner, const Picture& picture)
      : host(owner),
        like(picture),
        input(in_buffer(owner.buffer(picture.values), picture)),
        output(in_buffer(owner.buffer(std::vector<float>(picture.values.size(), -1)), picture)) {}

  [[nodiscard]] Picture result() const {
    return {like.width, like.height, like.channels, host.read(output.buffer)};
  }
  [[nodiscard]] auto into(const midframe::Denoiser& denoiser) const {
    return [&](WGPUCommandEncoder encoder) {
      EXPECT_OK(mf_webgpu_record_denoise(denoiser.get(), encoder, &job));
    };
  }

  Host& host;
  Picture like;
  mf_webgpu_image input;
  mf_webgpu_image output;
  mf_webgpu_denoise_job job{.struct_size = sizeof(job), .input = &input, .output = &output};
};

TEST(RecordedOnWebGpu, DenoisesRectanglesOfTexturesAndBuffersWithNoFeature) {
  Host host;
  EXPECT_NE(host.obstacle("fp16"), "");
  Render render = example_render().crop(80, 40, 45, 35);
  const mf_denoiser_options options = fast_options(render.colour, MF_GUIDES_ALBEDO_NORMAL);
  const midframe::Denoiser denoiser(host.device(), options);
  EXPECT_EQ(denoiser.info().precision, MF_PRECISION_FP32);

  mf_webgpu_image input = whole(host.texture(pasted(filled(50, 40, 4, NAN), render.colour, 5, 2),
                                             WGPUTextureFormat_RGBA16Float, kRead, 2, 3));
  input.x = 5;
  input.y = 2;
  input.height = 35;
  const mf_webgpu_image albedo = whole(host.texture(render.albedo, WGPUTextureFormat_RGBA8Unorm, kRead));
  mf_webgpu_image normal =
      in_buffer(host.buffer(pasted(filled(47, 36, 3, NAN), render.normal, 2, 1).values), render.normal);
  normal.x = 2;
  normal.y = 1;
  render.colour = host.read(input.texture).crop(5, 2, 45, 35);
  render.albedo = host.read(albedo.texture);
  const Picture expected = on_cpu(render, options);

  for (const WGPUTextureFormat format :
       {WGPUTextureFormat_RGBA32Float, WGPUTextureFormat_RGBA16Float, WGPUTextureFormat_RGBA8Unorm}) {
    const Picture background = filled(52, 41, 4, 1);
    mf_webgpu_image output = whole(host.texture(background, format, kWritten, 2, 2));
    output.x = output.y = 3;
    output.width = 45;
    output.height = 35;
    const mf_webgpu_denoise_job job{sizeof(job), &input, &albedo, &normal, &output};
    host.run([&](WGPUCommandEncoder encoder) {
      EXPECT_OK(mf_webgpu_record_denoise(denoiser.get(), encoder, &job));
    });
    const Picture actual = host.read(output.texture);
    const Picture wanted = pasted(background, expected, 3, 3);
    if (format != WGPUTextureFormat_RGBA8Unorm) {
      EXPECT_LE(largest_error(actual, wanted), kFp32) << format;
      continue;
    }
    for (size_t i = 0; i < wanted.values.size(); ++i)
      ASSERT_NEAR(actual.values[i], std::min(wanted.values[i], 1.0F), 1.0 / 255) << i;
  }
}

TEST(RecordedOnWebGpu, DenoisesGreyWithAnExposureFromTheGpu) {
  Host host;
  const Picture colour = example_render().colour.crop(80, 40, 33, 17);
  const Render grey{pasted(filled(33, 17, 1, 0), colour, 0, 0), colour, colour};
  const midframe::Denoiser denoiser(host.device(), fast_options(colour));
  const mf_webgpu_image input = whole(host.texture(grey.colour, WGPUTextureFormat_R32Float, kRead));
  const mf_webgpu_image output = whole(host.texture(grey.colour, WGPUTextureFormat_R32Float, kWritten));
  const mf_webgpu_image exposure = whole(host.texture(filled(1, 1, 1, 3), WGPUTextureFormat_R32Float, kRead));
  const mf_webgpu_denoise_job job{
      .struct_size = sizeof(job), .input = &input, .output = &output, .exposure = &exposure};
  host.run([&](WGPUCommandEncoder encoder) {
    EXPECT_OK(mf_webgpu_record_denoise(denoiser.get(), encoder, &job));
  });
  EXPECT_LE(largest_error(host.read(output.texture), on_cpu(grey, fast_options(colour), 3)), kFp32);
  EXPECT_EQ(outcome_of(denoiser).input_scale, 3);
}

TEST(RecordedOnWebGpu, KeepsTheParametersOfRecordingsInOneEncoderApartAndEqualsABlockingRun) {
  Host host(device_with_features());
  const Picture colour = example_render().colour;
  const BufferJob large(host, colour.crop(0, 0, 48, 32));
  const BufferJob small(host, colour.crop(90, 50, 21, 19));
  midframe::Denoiser denoiser(host.device(), fast_options(large.like));
  EXPECT_EQ(denoiser.info().precision, MF_PRECISION_FP16);
  host.run([&](WGPUCommandEncoder encoder) {
    large.into(denoiser)(encoder);
    small.into(denoiser)(encoder);
  });
  for (const BufferJob* job : {&large, &small}) {
    const Picture blocking = job->like;
    const mf_image images[] = {job->like.image(), blocking.image()};
    midframe::Denoiser(host.device(), fast_options(blocking)).run({.input = images, .output = &images[1]});
    EXPECT_EQ(job->result().values, blocking.values);
    EXPECT_LE(difference(blocking, on_cpu({job->like, colour, colour}, fast_options(blocking))).mean, 0.002);
  }
}

TEST(RecordedOnWebGpu, ReportsOutcomesAndWritesTheHostsTimestamps) {
  Host host(device_with_features());
  Picture colour = example_render().colour.crop(0, 0, 32, 32);
  colour.at(7, 9, 1) = NAN;
  BufferJob job(host, colour);
  const midframe::Denoiser denoiser(host.device(), fast_options(colour));
  host.record(job.into(denoiser));
  EXPECT_EQ(outcome_of(denoiser).frame, 0);
  host.finish();
  EXPECT_EQ(outcome_of(denoiser).frame, 1);
  EXPECT_EQ(outcome_of(denoiser).repaired_pixels, 1);
  EXPECT_GT(outcome_of(denoiser).device_seconds, 0);

  host.record(job.into(denoiser), true);
  host.finish();
  EXPECT_EQ(outcome_of(denoiser).frame, 1) << "a discarded frame has no outcome";

  const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp, .count = 2};
  mf_webgpu_timestamps timestamps{sizeof(timestamps),
                                  wgpuDeviceCreateQuerySet(device_with_features(), &descriptor), 1, 2};
  job.job.timestamps = &timestamps;
  WGPUBuffer resolved = host.buffer(std::vector<float>(4), WGPUBufferUsage_QueryResolve);
  host.run([&](WGPUCommandEncoder encoder) {
    EXPECT_FAILS(mf_webgpu_record_denoise(denoiser.get(), encoder, &job.job), MF_ERROR_INVALID_ARGUMENT,
                 "count of 2");
    timestamps.end_index = 0;
    job.into(denoiser)(encoder);
    wgpuCommandEncoderResolveQuerySet(encoder, timestamps.query_set, 0, 2, resolved, 0);
  });
  std::array<uint64_t, 2> ticks{};
  std::memcpy(ticks.data(), host.read(resolved).data(), sizeof(ticks));
  EXPECT_GT(ticks[0], ticks[1]);
  EXPECT_GT(ticks[1], 0);
  EXPECT_EQ(outcome_of(denoiser).frame, 3);
  EXPECT_EQ(outcome_of(denoiser).device_seconds, 0);
  wgpuQuerySetRelease(timestamps.query_set);
}

TEST(RecordedOnWebGpu, TimesEachStepWithTheSameResult) {
  Host host(device_with_features());
  const Picture colour = example_render().colour.crop(0, 0, 32, 32);
  const midframe::Denoiser denoiser(host.device(), fast_options(colour));
  const BufferJob plain(host, colour);
  BufferJob profiled(host, colour);
  profiled.job.profile = 1;
  host.run(plain.into(denoiser));
  host.run(profiled.into(denoiser));
  EXPECT_EQ(profiled.result().values, plain.result().values);
  const double whole = outcome_of(denoiser).device_seconds;
  double sum = 0;
  for (const mf_step_info& step : denoiser.steps()) {
    EXPECT_GT(step.seconds, 0) << step.name;
    sum += step.seconds;
  }
  EXPECT_NEAR(sum, whole, 1e-9 * whole);
}

TEST(RecordedOnWebGpu, SlicesCoverTheImageOnceAndEqualAWholeJob) {
  Host host(device_with_features());
  const BufferJob at_once(host, example_render().colour.crop(0, 0, 150, 90));
  const BufferJob sliced(host, at_once.like);
  const midframe::Denoiser denoiser(host.device(), fast_options(at_once.like));
  host.run(at_once.into(denoiser));
  EXPECT_OK(mf_webgpu_start_slices(denoiser.get(), &sliced.job));
  Picture covered = filled(150, 90, 1, 0);
  mf_slice_report report = MF_INIT(mf_slice_report);
  while (report.is_finished == 0 && host.frame() < 100) {
    host.run([&](WGPUCommandEncoder encoder) {
      EXPECT_OK(mf_webgpu_record_slice(denoiser.get(), encoder, 1e-3, &report));
    });
    for (const mf_rect& tile : std::span(report.finished_tiles, report.finished_tile_count)) {
      for (int i = 0; i < tile.width * tile.height; ++i)
        covered.at(tile.x + i % tile.width, tile.y + i / tile.width, 0) += 1;
    }
  }
  EXPECT_GT(host.frame(), 4);
  EXPECT_EQ(covered.values, filled(150, 90, 1, 1).values);
  EXPECT_EQ(sliced.result().values, at_once.result().values);
}

TEST(RecordedOnWebGpu, BuildsOtherSizesAndEvictsThemOnlyAfterTheirFrames) {
  static std::mutex scopes;
  Host host(plain_device(), [](mf_webgpu_device_options& options) {
    options.max_cached_plans = 1;
    options.lock_scopes = [](void*, int32_t is_locking) {
      is_locking != 0 ? scopes.lock() : scopes.unlock();
    };
  });
  const Picture colour = example_render().colour;
  const BufferJob wide(host, colour.crop(0, 0, 70, 16));
  const midframe::Denoiser denoiser(host.device(), fast_options(filled(16, 16, 3, 0)));
  const uint64_t of_one_plan = host.resources().live;
  scopes.lock();
  host.run([&](WGPUCommandEncoder encoder) {
    EXPECT_EQ(mf_webgpu_record_denoise(denoiser.get(), encoder, &wide.job), MF_ERROR_NOT_READY);
  });
  EXPECT_LE(host.resources().created, of_one_plan + 1) << "the build waits for the host's scope";
  scopes.unlock();
  EXPECT_OK(mf_denoiser_prepare(denoiser.get(), 70, 16, MF_PREPARE_WAIT));
  const uint64_t of_sibling = host.resources().live - of_one_plan;
  EXPECT_GT(of_sibling, 0);
  EXPECT_LT(of_sibling, of_one_plan) << "it shares the weights";
  EXPECT_EQ(host.resources().created, of_one_plan + of_sibling) << "the two requests share one build";

  host.record(wide.into(denoiser));
  EXPECT_OK(mf_denoiser_prepare(denoiser.get(), 16, 70, MF_PREPARE_WAIT));
  EXPECT_GT(host.resources().pending, 0);
  EXPECT_LE(host.resources().pending, of_sibling) << "the next plan takes over its working memory";
  host.finish();
  EXPECT_EQ(host.resources().pending, 0);
  EXPECT_EQ(host.resources().live, of_one_plan + of_sibling);
  EXPECT_LE(largest_error(wide.result(), on_cpu({wide.like, colour, colour}, fast_options(wide.like))),
            kFp32);
}

TEST(RecordedOnWebGpu, BuildsOnlyOnTheHostsThreadWithoutALock) {
  Host host;
  const BufferJob wide(host, example_render().colour.crop(0, 0, 40, 16));
  const midframe::Denoiser denoiser(host.device(), fast_options(filled(16, 16, 3, 0)));
  EXPECT_OK(mf_denoiser_prepare(denoiser.get(), 40, 16, MF_PREPARE_BACKGROUND));
  host.run(wide.into(denoiser));
  EXPECT_EQ(outcome_of(denoiser).frame, 1);
}

TEST(RecordedOnWebGpu, CompilesOnSeveralThreadsOnlyWithALockAndHearsTheirErrors) {
  static const std::thread::id hosts_thread = std::this_thread::get_id();
  static std::atomic<int> compiled_elsewhere;
  static std::atomic<bool> is_broken_elsewhere;
  static constexpr auto kCreate = [](WGPUDevice device, const WGPUComputePipelineDescriptor* given) {
    WGPUComputePipelineDescriptor descriptor = *given;
    if (std::this_thread::get_id() != hosts_thread) {
      ++compiled_elsewhere;
      if (is_broken_elsewhere) descriptor.compute.entryPoint = {"absent", WGPU_STRLEN};
    }
    return wgpuDeviceCreateComputePipeline(device, &descriptor);
  };
  const auto create_denoiser = [](mf_webgpu_lock_fn lock) {
    const mf_device_options common{.struct_size = sizeof(common),
                                   .threads = 2,
                                   .parallel_for = [](void*, size_t count, mf_task_fn task, void* context) {
                                     for (size_t i = 0; i < count; ++i) std::thread(task, context, i).join();
                                   }};
    const Host host(plain_device(), [&](mf_webgpu_device_options& options) {
      options.common = &common;
      options.lock_scopes = lock;
      options.lookup = [](const char* name) {
        return std::string_view(name) == "wgpuDeviceCreateComputePipeline"
                   ? reinterpret_cast<mf_webgpu_function>(+kCreate)
                   : linked_functions()(name);
      };
    });
    mf_denoiser_options options = fast_options(filled(16, 16, 3, 0));
    options.struct_size = sizeof(options);
    mf_denoiser* denoiser = nullptr;
    const mf_status status = mf_denoiser_create(host.device().get(), &options, &denoiser);
    mf_denoiser_release(denoiser);
    return status;
  };
  const mf_webgpu_lock_fn uncontended = [](void*, auto) {};
  EXPECT_OK(create_denoiser(nullptr));
  EXPECT_EQ(compiled_elsewhere, 0);
  EXPECT_OK(create_denoiser(uncontended));
  EXPECT_GT(compiled_elsewhere, 0);
  is_broken_elsewhere = true;
  EXPECT_FAILS(create_denoiser(uncontended), MF_ERROR_DEVICE, "cannot compile a kernel");
  EXPECT_NE(std::string(mf_last_error()).find("label"), std::string::npos) << mf_last_error();
}

TEST(RecordedOnWebGpu, LetsTheHostsCallbacksCallMidframeAndFailsOnceTheDeviceIsLost) {
  Host host;
  const BufferJob job(host, filled(16, 16, 3, 1));
  const midframe::Denoiser denoiser(host.device(), fast_options(job.like));
  midframe::Buffer buffer(host.device(), 4);
  host.finish();
  const WGPUBufferDescriptor descriptor{.usage = WGPUBufferUsage_MapRead, .size = 4};
  WGPUBuffer mapped = wgpuDeviceCreateBuffer(plain_device(), &descriptor);
  const auto allocate = [](WGPUMapAsyncStatus, WGPUStringView, void* device, void* status) {
    mf_buffer* made = nullptr;
    *static_cast<mf_status*>(status) = mf_buffer_create(static_cast<mf_device*>(device), 4, &made);
    mf_buffer_release(made);
  };
  mf_status status = MF_ERROR_INTERNAL;
  wgpuBufferMapAsync(mapped, WGPUMapMode_Read, 0, 4,
                     {nullptr, WGPUCallbackMode_AllowSpontaneous, allocate, host.device().get(), &status});
  const std::array<std::byte, 4> word{};
  buffer.write(0, word);
  EXPECT_EQ(status, MF_OK);
  wgpuBufferRelease(mapped);

  EXPECT_OK(mf_webgpu_report_loss(host.device().get()));
  EXPECT_FAILS(mf_buffer_write(buffer.get(), 0, word.data(), 4), MF_ERROR_DEVICE, "was lost");
  host.run([&](WGPUCommandEncoder encoder) {
    EXPECT_FAILS(mf_webgpu_record_denoise(denoiser.get(), encoder, &job.job), MF_ERROR_DEVICE, "was lost");
  });
}

TEST(RecordedOnWebGpu, UpscalesFromTexturesWithAndWithoutDotProducts) {
  const std::vector<std::byte> file = miniature_upscaler_vgf();
  const midframe::Model model(file);
  const mf_upscaler_options options{sizeof(options), model.get(), 48, 32};
  const Render render = example_render();
  for (const uint32_t flags : {0U, uint32_t{MF_WEBGPU_NO_DOT_PRODUCTS}}) {
    Host host(plain_device(), [&](mf_webgpu_device_options& adopted) { adopted.flags = flags; });
    EXPECT_EQ(host.obstacle("int8 dot products").empty(), flags == 0);
    const midframe::Upscaler upscaler(host.device(), options);
    midframe::Upscaler blocking(midframe::Device("webgpu"), options);
    for (int number = 0; number < 3; ++number) {
      const Picture on_host[] = {render.colour.crop(90 + number, 50, 24, 16), filled(24, 16, 1, 1),
                                 filled(24, 16, 2, -0.5), filled(48, 32, 4, 0)};
      const mf_webgpu_image images[] = {
          whole(host.texture(on_host[0], WGPUTextureFormat_RGBA32Float, kRead)),
          whole(host.depth_texture(24, 16, 1)),
          whole(host.texture(on_host[2], WGPUTextureFormat_RG32Float, kRead)),
          whole(host.texture(on_host[3], WGPUTextureFormat_RGBA32Float, kWritten))};
      mf_upscale_frame frame{
          .struct_size = sizeof(frame), .near_plane = 0.1F, .far_plane = 100, .vertical_fov = 1};
      EXPECT_OK(mf_upscale_jitter(number, 24, 48, &frame.jitter_x, &frame.jitter_y));
      const mf_webgpu_upscale_job job{sizeof(job), images, &images[1], &images[2], &images[3], &frame};
      host.run([&](WGPUCommandEncoder encoder) {
        EXPECT_OK(mf_webgpu_record_upscale(upscaler.get(), encoder, &job));
      });
      const mf_image plain[] = {on_host[0].image(), on_host[1].image(), on_host[2].image(),
                                on_host[3].image()};
      blocking.run({.color = plain, .depth = &plain[1], .motion = &plain[2], .output = &plain[3]}, frame);
      EXPECT_LE(largest_error(host.read(images[3].texture), on_host[3]), 1e-5) << number;
    }
  }
}

// x -> y = -x, and z = the softmax of y, which is another step.
midframe::Model two_outputs() {
  midframe::Builder builder;
  builder.add_input("x", {1, 3, -1, -1});
  builder.add_node("Neg", {"x"}, {"y"});
  builder.add_node("Softmax", {"y"}, {"z"}, {{"axis", {1}}});
  builder.add_output("y");
  builder.add_output("z");
  return midframe::Model(builder);
}

TEST(RecordedOnWebGpu, RunsAGraphFromAnImageInRangesAtAnotherSize) {
  Host host;
  const mf_tensor example = midframe::tensor("x", {1, 3, 4, 4});
  const midframe::Runner runner(host.device(), two_outputs(), {.inputs = &example, .input_count = 1});
  Picture picture = example_render().albedo.crop(100, 60, 9, 7);
  const mf_webgpu_image source = whole(host.texture(picture, WGPUTextureFormat_RGBA32Float, kRead));
  const mf_webgpu_image target = whole(host.texture(picture, WGPUTextureFormat_RGBA32Float, kWritten));
  const mf_webgpu_tensor input{
      .struct_size = sizeof(input), .name = "x", .image = &source, .scale = {2, 2, 2, 2}};
  const mf_webgpu_tensor outputs[] = {{sizeof(input), "y", host.buffer(std::vector<float>(64 + 3 * 63)), 256},
                                      {.struct_size = sizeof(input), .name = "z", .image = &target}};
  size_t step_count = 0;
  EXPECT_OK(mf_runner_describe_size(runner.get(), 9, 7, 0, nullptr, &step_count));
  ASSERT_GT(step_count, 1);
  for (size_t step = 0; step < step_count; ++step) {
    const mf_webgpu_run_job job{sizeof(job), &input, 1, outputs, 2, 9, 7, step, 1};
    host.run(
        [&](WGPUCommandEncoder encoder) { EXPECT_OK(mf_webgpu_record_run(runner.get(), encoder, &job)); });
  }
  const std::vector<float> negated = host.read(outputs[0].buffer);
  Picture shares = host.read(target.texture);
  for (int i = 0; i < 3 * 63; ++i) {
    const auto weight = [&](int channel) { return std::exp(-2 * picture.at(i % 63, 0, channel)); };
    ASSERT_EQ(negated[64 + i], -2 * picture.at(i % 63, 0, i / 63));
    ASSERT_NEAR(shares.at(i % 63, 0, i / 63), weight(i / 63) / (weight(0) + weight(1) + weight(2)), 1e-6);
  }
}

TEST(BlockingOnWebGpu, TakesAllTensorsFromOneBuffer) {
  const midframe::Device device("webgpu");
  const mf_tensor example = midframe::tensor("x", {1, 3, 1, 1});
  midframe::Runner runner(device, two_outputs(), {.inputs = &example, .input_count = 1});
  std::vector<float> all(3 * 64, 5);
  midframe::Buffer buffer(device, std::span(all).size_bytes());
  buffer.write(0, std::as_bytes(std::span(all)));
  runner.run({midframe::tensor(runner.inputs()[0], buffer, 0)},
             {midframe::tensor(runner.outputs()[0], buffer, 256),
              midframe::tensor(runner.outputs()[1], buffer, 512)});
  buffer.read(0, std::as_writable_bytes(std::span(all)));
  EXPECT_EQ(all[64 + 2], -5);
  EXPECT_EQ(all[64 + 3], 5);
  EXPECT_NEAR(all[128 + 2], 1.0 / 3, 1e-6);
}

}  // namespace
}  // namespace mf::test
