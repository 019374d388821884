// Recording any model: from buffers and images, at other sizes, and in ranges of steps.
#include <algorithm>
#include <cmath>
#include <midframe/midframe.hpp>

#include "renderer.h"

namespace mf::test {
namespace {

using midframe::host::Buffer;

std::vector<float> planes_of(Pixels pixels) {
  std::vector<float> planes;
  for (int channel = 0; channel < 3; ++channel) {
    for (int i = 0; i < pixels.width * pixels.height; ++i) planes.push_back(pixels.at(i, 0, channel));
  }
  return planes;
}

Pixels pixels_of(const float* planes, int width, int height) {
  Pixels pixels = filled(width, height, 1);
  for (int i = 0; i < 3 * width * height; ++i)
    pixels.at(i % (width * height), 0, i / (width * height)) = planes[i];
  return pixels;
}

Pixels run_on_cpu(const mf_model* model, const Pixels& input) {
  std::vector<float> x = planes_of(input);
  std::vector<float> y(x.size());
  const auto tensor = [&](const char* name, std::vector<float>& values) {
    return mf_tensor{sizeof(mf_tensor),
                     name,
                     MF_TYPE_FLOAT32,
                     4,
                     {1, 3, input.height, input.width},
                     values.data(),
                     nullptr,
                     0,
                     values.size() * sizeof(float)};
  };
  const mf_tensor tensors[] = {tensor("x", x), tensor("y", y)};
  const mf_runner_options options{.struct_size = sizeof(options), .inputs = tensors, .input_count = 1};
  const mf_run_job job{sizeof(job), &tensors[0], 1, &tensors[1], 1};
  check(
      mf_runner_run(create<mf_runner>(mf_runner_create, midframe::Device("cpu").get(), model, &options).get(),
                    &job, nullptr));
  return pixels_of(y.data(), input.width, input.height);
}

Own<mf_model> identity(const std::vector<int64_t>& extents, mf_type type) {
  midframe::Builder builder;
  builder.add_input("x", extents, type);
  builder.add_node("Identity", {"x"}, {"y"});
  builder.add_output("y");
  return create<mf_model>(mf_builder_finish, builder.get());
}

struct Job {
  mf_vulkan_tensor x{sizeof(mf_vulkan_tensor), "x"};
  mf_vulkan_tensor y{sizeof(mf_vulkan_tensor), "y"};
  mf_vulkan_run_job job{sizeof(mf_vulkan_run_job), &x, 1, &y, 1};

  void run(Renderer& renderer, const Own<mf_runner>& runner) const {
    renderer.run(
        [&](VkCommandBuffer commands) { check(mf_vulkan_record_run(runner.get(), commands, &job)); });
  }
};

TEST(RecordedGraph, GivesTheCpusResultWholeAndInRanges) {
  Renderer renderer;
  const Own<mf_model> model = small_network(3);
  const Own<mf_runner> runner = renderer.runner(model.get(), {1, 3, 18, 26});
  mf_runner_info info = MF_INIT(mf_runner_info);
  check(mf_runner_get_info(runner.get(), &info));
  for (const size_t step_count : {0, 1, 2}) {
    const Pixels input = scene(26, 18, static_cast<int>(step_count))[0];
    const Buffer x = renderer.buffer(planes_of(input));
    const Buffer y = renderer.buffer(std::vector<float>(64 + 3 * 26 * 18));
    Job job;
    job.x.buffer = x.handle();
    job.y.buffer = y.handle();
    job.y.offset = 256;
    job.job.step_count = step_count;
    for (; job.job.first_step < info.step_count;
         job.job.first_step += step_count != 0 ? step_count : info.step_count)
      job.run(renderer, runner);
    EXPECT_LE(difference(pixels_of(reinterpret_cast<const float*>(y.mapped() + 256), 26, 18),
                         run_on_cpu(model.get(), input)),
              1e-4);

    VkCommandBuffer commands = renderer.frames().begin();
    job.job.first_step = 1;
    EXPECT_FAILS(mf_vulkan_record_run(runner.get(), commands, &job.job), MF_ERROR_INVALID_ARGUMENT,
                 "does not follow");
    job.job.first_step = 0;
    job.y = {sizeof(job.y), "y", x.handle()};
    EXPECT_FAILS(mf_vulkan_record_run(runner.get(), commands, &job.job), MF_ERROR_INVALID_ARGUMENT,
                 "'y' overlaps 'x'");
    job.y.name = "z";
    EXPECT_FAILS(mf_vulkan_record_run(runner.get(), commands, &job.job), MF_ERROR_INVALID_ARGUMENT,
                 "no output 'z'");
    job.job.input_count = job.job.output_count = 0;
    EXPECT_FAILS(mf_vulkan_record_run(runner.get(), commands, &job.job), MF_ERROR_INVALID_ARGUMENT,
                 "'x' is missing");
  }
}

TEST(RecordedGraph, GivesAVaryingOutputPaddedAndWithItsCount) {
  Renderer renderer;
  midframe::Builder builder;
  builder.add_input("x", {2, 2});
  builder.add_node("NonZero", {"x"}, {"y"});
  builder.add_output("y");
  const Own<mf_runner> runner = renderer.runner(midframe::Model(builder).get(), {2, 2});
  const Buffer x = renderer.buffer(std::vector<float>{0, 1, 0, 1});
  const Buffer results = renderer.buffer(std::vector<float>(128, 1));
  Job job;
  job.x.buffer = x.handle();
  const mf_vulkan_tensor outputs[] = {{sizeof(mf_vulkan_tensor), "y", results.handle()},
                                      {sizeof(mf_vulkan_tensor), "y.count", results.handle(), 256}};
  job.job.outputs = outputs;
  job.job.output_count = 2;
  job.run(renderer, runner);
  const auto* numbers = reinterpret_cast<const int64_t*>(results.mapped());
  EXPECT_EQ(std::vector(numbers, numbers + 8), (std::vector<int64_t>{0, 1, 0, 0, 1, 1, 0, 0}));
  EXPECT_EQ(numbers[256 / sizeof(int64_t)], 2);
}

TEST(RecordedGraph, GoesFromImageToImageAtAnySizeWithABoundedCache) {
  Renderer renderer(validated_gpu(), [](mf_vulkan_device_options& options) { options.max_cached_plans = 2; });
  const Own<mf_model> model = small_network(3);
  const Own<mf_runner> runner = renderer.runner(model.get(), {1, 3, 8, 8});
  const Pixels input = scene(30, 20)[0];
  const Texture source = renderer.texture(input, kFloats, false);
  for (const auto& [side, is_cached] :
       {std::pair{8, true}, {10, false}, {12, false}, {10, true}, {14, false}, {10, true}, {12, false}}) {
    const VkRect2D rect{{4, 2}, {static_cast<uint32_t>(side), 8}};
    Texture target = renderer.texture(filled(30, 20, 5), kFloats, true);
    const mf_vulkan_image images[] = {source.rectangle(rect), target.rectangle(rect)};
    Job job;
    job.x.image = &images[0];
    job.y.image = &images[1];
    job.job.width = side;
    job.job.height = 8;
    renderer.run([&](VkCommandBuffer commands) {
      EXPECT_EQ(mf_vulkan_record_run(runner.get(), commands, &job.job),
                is_cached ? MF_OK : MF_ERROR_NOT_READY)
          << side;
    });
    mf_tensor_info output = MF_INIT(mf_tensor_info);
    check(mf_runner_describe_size(runner.get(), side, 8, 0, &output, nullptr));
    EXPECT_EQ(output.extents[3], side);
    job.run(renderer, runner);
    EXPECT_LE(difference(renderer.read(target),
                         filled(30, 20, 5).with(run_on_cpu(model.get(), input.crop(rect)), rect.offset)),
              1e-4);
  }
  EXPECT_EQ(resources(renderer.device())["plans"].objects.created, 5);
}

TEST(ImageToTensor, ScalesRoundsAndLaysOutEachType) {
  Renderer renderer;
  Pixels input = scene(7, 5)[1];
  const Texture source = renderer.texture(input, kFloats, false);
  const mf_vulkan_image from = source.rectangle(input.rect());
  for (const mf_type type : {MF_TYPE_FLOAT32, MF_TYPE_FLOAT16, MF_TYPE_INT8, MF_TYPE_UINT8}) {
    for (const bool is_last : {false, true}) {
      SCOPED_TRACE(std::to_string(type) + (is_last ? " last" : " first"));
      const std::vector<int64_t> extents =
          is_last ? std::vector<int64_t>{1, 5, 7, 3} : std::vector<int64_t>{3, 5, 7};
      const Own<mf_runner> runner = renderer.runner(identity(extents, type).get(), extents, type);
      const Buffer tensor = renderer.buffer(std::vector<float>(105));
      Job job{.x = {sizeof(mf_vulkan_tensor), "x", nullptr, 0, &from, {400, 200, -100}, {-100, 0, 50}}};
      job.y.buffer = tensor.handle();
      job.run(renderer, runner);

      Pixels expected = filled(7, 5, 1);
      for (int i = 0; i < 105; ++i) {
        const int channel = is_last ? i % 3 : i / 35;
        const int pixel = is_last ? i / 3 : i % 35;
        float value = input.at(pixel, 0, channel) * job.x.scale[channel] + job.x.bias[channel];
        if (type == MF_TYPE_INT8) value = std::clamp(std::nearbyint(value), -128.0F, 127.0F);
        if (type == MF_TYPE_UINT8) value = std::clamp(std::nearbyint(value), 0.0F, 255.0F);
        expected.at(pixel, 0, channel) = 2 * value;
        if (type == MF_TYPE_FLOAT32) {
          EXPECT_NEAR(reinterpret_cast<const float*>(tensor.mapped())[i], value, 1e-4);
        }
        if (type == MF_TYPE_INT8) {
          EXPECT_EQ(static_cast<int8_t>(tensor.mapped()[i]), value);
        }
        if (type == MF_TYPE_UINT8) {
          EXPECT_EQ(static_cast<uint8_t>(tensor.mapped()[i]), value);
        }
      }
      const Buffer target = renderer.buffer(filled(7, 5, 0).values);
      const mf_vulkan_image to = in_buffer(target, input, input.rect());
      Job back{{sizeof(mf_vulkan_tensor), "x", tensor.handle()},
               {sizeof(mf_vulkan_tensor), "y", nullptr, 0, &to, {2, 2, 2}}};
      back.run(renderer, runner);
      EXPECT_LE(difference(read(target, 7, 5), expected), type == MF_TYPE_FLOAT16 ? 1e-3 : 1e-4);
    }
  }
}

// The output of an identity model whose input is the picture.
std::vector<float> as_tensor(Renderer& renderer, const Own<mf_runner>& runner, const Pixels& picture,
                             VkFormat format, size_t elements) {
  const Texture source = renderer.texture(picture, format, false);
  const mf_vulkan_image image = source.rectangle(picture.rect());
  const Buffer tensor = renderer.buffer(std::vector<float>(elements));
  Job job;
  job.x.image = &image;
  job.y.buffer = tensor.handle();
  job.run(renderer, runner);
  const auto* values = reinterpret_cast<const float*>(tensor.mapped());
  return {values, values + elements};
}

TEST(ImageToTensor, ReadsDepthAndMotionAndResamples) {
  Renderer renderer;
  Pixels ramp{16, 12};
  for (int i = 0; i < 16 * 12; ++i) {
    ramp.at(i, 0, 0) = static_cast<float>(i % 16) / 16;
    ramp.at(i, 0, 1) = static_cast<float>(i - i % 16) / -256;
  }
  const Own<mf_runner> runner = renderer.runner(identity({1, 2, 6, 8}, MF_TYPE_FLOAT32).get(), {1, 2, 6, 8});
  for (const VkFormat format : {VK_FORMAT_D32_SFLOAT, VK_FORMAT_R16G16_SFLOAT}) {
    const std::vector<float> values = as_tensor(renderer, runner, ramp, format, 96);
    // The weights are 1, 3, 3, 1, and the border drops one of them.
    const auto mean = [](int i, int last) {
      return i == 0 ? 5.0 / 7 : i == last ? 2 * last + 2.0 / 7 : 2 * i + 0.5;
    };
    for (int y = 0; y < 6; ++y) {
      for (int x = 0; x < 8; ++x) {
        EXPECT_NEAR(values[y * 8 + x], mean(x, 7) / 16, 1e-6);
        EXPECT_NEAR(values[48 + y * 8 + x],
                    format == VK_FORMAT_D32_SFLOAT ? mean(x, 7) / 16 : mean(y, 5) / -16, 1e-6);
      }
    }
  }
  EXPECT_FAILS(mf_runner_prepare(runner.get(), 9, 9, MF_PREPARE_WAIT), MF_ERROR_INVALID_ARGUMENT,
               "can be 9x9");
}

TEST(ImageToTensor, DoesNotAliasWhatShrinksAndInterpolatesWhatGrows) {
  Renderer renderer;
  Pixels stripes{24, 2};
  for (int x = 0; x < 24; x += 3) stripes.at(x, 1, 0) = 3;
  const Own<mf_runner> runner = renderer.runner(identity({1, 1, 4, 8}, MF_TYPE_FLOAT32).get(), {1, 1, 4, 8});
  const std::vector<float> values = as_tensor(renderer, runner, stripes, kFloats, 32);
  constexpr std::array kRows{0.0, 0.25, 0.75, 1.0};
  for (int y = 0; y < 4; ++y) {
    for (int x = 1; x < 7; ++x) EXPECT_NEAR(values[y * 8 + x], kRows.at(y), 1e-6);
  }
}

TEST(ImageToTensor, AveragesFinePatternsHoweverMuchItShrinks) {
  Renderer renderer;
  Pixels patterns{256, 256};
  for (int y = 0; y < 256; ++y) {
    for (int x = 0; x < 256; ++x) {
      patterns.at(x, y, 0) = static_cast<float>(x % 2);
      patterns.at(x, y, 1) = static_cast<float>(y % 2);
      patterns.at(x, y, 2) = static_cast<float>((x + y) % 2);
    }
  }
  const Own<mf_runner> runner = renderer.runner(identity({1, 3, 1, 2}, MF_TYPE_FLOAT32).get(), {1, 3, 1, 2});
  // Three times the error that as many random samples would have.
  for (const float value : as_tensor(renderer, runner, patterns, kFloats, 6)) EXPECT_NEAR(value, 0.5, 0.012);
}

}  // namespace
}  // namespace mf::test
