#include "renderer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <midframe/midframe.hpp>
#include <random>

#include "bench/scene.h"

namespace mf::test {
namespace {

// Never destroyed: drivers do not survive being called from static destructors.
const Gpu& open_gpu(bool validates, bool meets_needs) {
  const bool has_layer = std::getenv("MIDFRAME_TEST_NO_LAYER") == nullptr;
  return *new Gpu({.validates = validates && has_layer, .meets_needs = meets_needs});
}

mf_denoiser_options completed(mf_denoiser_options options, int width, int height) {
  static const Own<mf_model> network = small_network(9);
  options.struct_size = sizeof(options);
  options.width = width;
  options.height = height;
  options.guides = MF_GUIDES_ALBEDO_NORMAL;
  if (options.model == nullptr && options.weights_directory == nullptr) options.model = network.get();
  return options;
}

// The bits of a texel, in a float.
float pack_small_floats(const float* pixel) {
  const auto top = [&](int channel, int dropped) {
    return (std::bit_cast<uint32_t>(std::max(pixel[channel], 1e-4F)) - (112 << 23)) >> dropped;
  };
  return std::bit_cast<float>(top(0, 17) | top(1, 17) << 11 | top(2, 18) << 22);
}

Own<mf_device> adopt(const Gpu& gpu, const std::function<void(mf_vulkan_device_options&)>& adjust) {
  mf_device_options common = MF_INIT(mf_device_options);
  common.warning = [](void* /*user*/, const char* message) { ADD_FAILURE() << message; };
  mf_vulkan_device_options options = gpu.adoption();
  options.common = &common;
  if (adjust) adjust(options);
  return create<mf_device>(mf_vulkan_adopt_device, &options);
}

}  // namespace

Pixels Pixels::crop(const VkRect2D& rect) const {
  Pixels part{static_cast<int>(rect.extent.width), static_cast<int>(rect.extent.height)};
  for (int y = 0; y < part.height; ++y) {
    std::memcpy(&part.at(0, y, 0),
                &values[(static_cast<size_t>(y + rect.offset.y) * width + rect.offset.x) * 4],
                sizeof(float) * 4 * part.width);
  }
  return part;
}

Pixels Pixels::with(const Pixels& part, VkOffset2D corner) const {
  Pixels result = *this;
  for (int y = 0; y < part.height; ++y)
    std::memcpy(&result.at(corner.x, corner.y + y, 0), &part.values[size_t{4} * y * part.width],
                sizeof(float) * 4 * part.width);
  return result;
}

Pixels filled(int width, int height, float value) {
  return {width, height, std::vector<float>(size_t{4} * width * height, value)};
}

Scene scene(int width, int height, int seed) {
  Scene result;
  result.fill(filled(width, height, 1));
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const midframe::tool::ScenePixel pixel = midframe::tool::scene_pixel(x, y, width, height, seed);
      std::ranges::copy(pixel.color, &result[0].at(x, y, 0));
      std::ranges::copy(pixel.albedo, &result[1].at(x, y, 0));
      std::ranges::copy(pixel.normal, &result[2].at(x, y, 0));
      result[0].at(x, y, 3) = static_cast<float>((x + y) % 5) / 4;
    }
  }
  return result;
}

double difference(const Pixels& actual, const Pixels& expected) {
  if (actual.width != expected.width || actual.height != expected.height) return INFINITY;
  double largest = 0;
  for (size_t i = 0; i < actual.values.size(); ++i) {
    const double error =
        std::abs(actual.values[i] - expected.values[i]) / (std::abs(expected.values[i]) + 0.01);
    largest = std::isnan(error) ? INFINITY : std::max(largest, error);
  }
  return largest;
}

Own<mf_model> small_network(int inputs, int poolings, bool ends_with_sigmoid) {
  midframe::Builder builder;
  std::mt19937 random(inputs);
  const auto conv = [&](const std::string& from, const std::string& to, int sources, int channels) {
    std::uniform_real_distribution<float> weight(-0.25F / static_cast<float>(sources),
                                                 0.4F / static_cast<float>(sources));
    std::vector<float> weights(size_t{9} * sources * channels);
    for (float& value : weights) value = weight(random);
    builder.add_weight(to + ".weight", {channels, sources, 3, 3}, weights.data());
    builder.add_weight(to + ".bias", {channels}, std::vector(channels, 0.1F).data());
    builder.add_node("Conv", {from, to + ".weight", to + ".bias"}, {to + ".sum"}, {{"pads", {1, 1, 1, 1}}});
    builder.add_node("Relu", {to + ".sum"}, {to});
  };
  builder.add_input("x", {1, inputs, -1, -1});
  builder.add_weight("scales", {4}, std::array{1.0F, 1.0F, 2.0F, 2.0F}.data());
  const auto at = [](const char* name, int level) { return name + std::to_string(level); };
  for (int level = 0; level < poolings; ++level) {
    conv(level == 0 ? "x" : at("small", level - 1), at("down", level), level == 0 ? inputs : 8, 8);
    builder.add_node("MaxPool", {at("down", level)}, {at("small", level)},
                     {{"kernel_shape", {2, 2}}, {"strides", {2, 2}}});
  }
  for (int level = poolings - 1; level >= 0; --level) {
    builder.add_node("Resize",
                     {level == poolings - 1 ? at("small", level) : at("up", level + 1), "", "scales"},
                     {at("large", level)}, {{.name = "mode", .text = "nearest"}});
    builder.add_node("Concat", {at("large", level), level == 0 ? "x" : at("small", level - 1)},
                     {at("both", level)}, {{"axis", {1}}});
    conv(at("both", level), at("up", level), 8 + (level == 0 ? inputs : 8), 8);
  }
  conv("up0", ends_with_sigmoid ? "last" : "y", 8, 3);
  if (ends_with_sigmoid) builder.add_node("Sigmoid", {"last"}, {"y"});
  builder.add_output("y");
  return create<mf_model>(mf_builder_finish, builder.get());
}

const Gpu& validated_gpu() {
  static const Gpu& gpu = open_gpu(true, true);
  return gpu;
}

const Gpu& unvalidated_gpu() {
  static const Gpu& gpu = open_gpu(false, true);
  return gpu;
}

const Gpu& featureless_gpu() {
  static const Gpu& gpu = open_gpu(true, false);
  return gpu;
}

std::map<std::string, mf_resource_info> resources(const mf_device* device) {
  size_t count = 0;
  check(mf_device_get_resources(device, nullptr, &count));
  std::vector<mf_resource_info> kinds(count, MF_INIT(mf_resource_info));
  check(mf_device_get_resources(device, kinds.data(), &count));
  std::map<std::string, mf_resource_info> result;
  for (const mf_resource_info& kind : kinds) result[kind.kind] = kind;
  return result;
}

uint64_t live_resources(const mf_device* device) {
  uint64_t live = 0;
  for (const auto& [name, kind] : resources(device))
    live += kind.is_shared != 0 ? 0 : kind.objects.live + kind.bytes.live;
  return live;
}

std::string obstacle(const mf_device* device, const std::string& capability) {
  for (size_t i = 0; i < mf_device_count_capabilities(device); ++i) {
    mf_capability found = MF_INIT(mf_capability);
    check(mf_device_get_capability(device, i, &found));
    EXPECT_EQ(found.is_available != 0, *found.reason == '\0');
    if (found.name == capability) return found.reason;
  }
  throw std::runtime_error("there is no capability " + capability);
}

Renderer::Renderer(const Gpu& gpu, const std::function<void(mf_vulkan_device_options&)>& adjust)
    : gpu_(gpu),
      earlier_messages_(gpu.validation_messages()),
      device_(adopt(gpu, adjust)),
      frames_(gpu, device()) {}

// NOLINTNEXTLINE(bugprone-exception-escape): a device that fails here ends the tests.
Renderer::~Renderer() {
  frames_.finish();
  EXPECT_EQ(live_resources(device()), 0);
  EXPECT_EQ(gpu_.validation_messages(), earlier_messages_);
}

void Renderer::run(const std::function<void(VkCommandBuffer)>& record) {
  VkCommandBuffer commands = frames_.begin();
  record(commands);
  full_barrier(commands);
  frames_.submit();
  frames_.finish();
}

Own<mf_denoiser> Renderer::denoiser(int width, int height, mf_denoiser_options options) const {
  options = completed(options, width, height);
  return create<mf_denoiser>(mf_denoiser_create, device(), &options);
}

Own<mf_runner> Renderer::runner(const mf_model* model, std::vector<int64_t> extents, mf_type type) const {
  mf_tensor example{.struct_size = sizeof(mf_tensor),
                    .name = "x",
                    .type = type,
                    .rank = static_cast<int32_t>(extents.size())};
  std::ranges::copy(extents, example.extents);
  const mf_runner_options options{
      .struct_size = sizeof(mf_runner_options), .inputs = &example, .input_count = 1};
  return create<mf_runner>(mf_runner_create, device(), model, &options);
}

Texture Renderer::texture(const Pixels& pixels, VkFormat format, bool is_output) {
  Texture result(gpu_, pixels.size(), format,
                 is_output ? VK_IMAGE_USAGE_STORAGE_BIT : VK_IMAGE_USAGE_SAMPLED_BIT);
  Texture floats(gpu_, pixels.size(), VK_FORMAT_R32G32B32A32_SFLOAT, 0);
  // A driver need not convert to these two.
  const bool is_packed = format == VK_FORMAT_D32_SFLOAT || format == VK_FORMAT_B10G11R11_UFLOAT_PACK32;
  std::vector<float> values = pixels.values;
  for (size_t i = 0; is_packed && i < values.size() / 4; ++i)
    values[i] = format == VK_FORMAT_D32_SFLOAT ? values[4 * i] : pack_small_floats(&values[4 * i]);
  const Buffer staged = buffer(values);
  run([&](VkCommandBuffer commands) {
    (is_packed ? result : floats).copy_from(commands, staged, pixels.size());
    if (!is_packed) {
      result.change_layout(commands, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
      floats.blit_to(commands, result.image(), pixels.size());
    }
    result.change_layout(commands,
                         is_output ? VK_IMAGE_LAYOUT_GENERAL : VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
  });
  return result;
}

Pixels Renderer::read(Texture& texture) {
  const VkExtent2D size = texture.size();
  const VkImageLayout layout = texture.layout();
  Texture floats(gpu_, size, VK_FORMAT_R32G32B32A32_SFLOAT, 0);
  const Buffer staged(gpu_, sizeof(float) * 4 * size.width * size.height, Buffer::Location::kHost);
  run([&](VkCommandBuffer commands) {
    floats.change_layout(commands, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
    texture.blit_to(commands, floats.image(), size);
    floats.copy_to(commands, staged, size);
    texture.change_layout(commands, layout);
  });
  return test::read(staged, static_cast<int>(size.width), static_cast<int>(size.height));
}

Buffer Renderer::buffer(std::span<const float> values) const {
  Buffer result(gpu_, values.size_bytes(), Buffer::Location::kHost);
  std::memcpy(result.mapped(), values.data(), values.size_bytes());
  return result;
}

mf_vulkan_image in_buffer(const Buffer& buffer, const Pixels& whole, const VkRect2D& rect) {
  return {.struct_size = sizeof(mf_vulkan_image),
          .format = VK_FORMAT_R32G32B32A32_SFLOAT,
          .x = rect.offset.x,
          .y = rect.offset.y,
          .width = static_cast<int32_t>(rect.extent.width),
          .height = static_cast<int32_t>(rect.extent.height),
          .buffer = buffer.handle(),
          .row_stride = int64_t{16} * whole.width};
}

Pixels read(const Buffer& buffer, int width, int height) {
  Pixels pixels{width, height};
  std::memcpy(pixels.values.data(), buffer.mapped(), std::span(pixels.values).size_bytes());
  return pixels;
}

BufferJob::BufferJob(const Renderer& renderer, const Scene& scene)
    : whole(filled(scene[0].width, scene[0].height, -1)) {
  for (const Pixels& pixels : scene) buffers.push_back(renderer.buffer(pixels.values));
  buffers.push_back(renderer.buffer(whole.values));
}

const mf_vulkan_denoise_job* BufferJob::job(int width, int height) {
  for (size_t i = 0; i < images.size(); ++i)
    images.at(i) = in_buffer(buffers[i], whole, Pixels{width, height, {}}.rect());
  described = {sizeof(described), images.data(), &images[1], &images[2], &images[3]};
  return &described;
}

Pixels denoise_apart(const Scene& scene, mf_denoiser_options options, float input_scale,
                     uint32_t device_flags) {
  static auto& devices = *new std::map<uint32_t, midframe::Device>();
  const midframe::Device& device =
      devices.try_emplace(device_flags, mf_device_options{.id = "vulkan", .flags = device_flags})
          .first->second;
  Pixels result{scene[0].width, scene[0].height};
  const auto image = [&](const Pixels& pixels) {
    return midframe::image(pixels.values.data(), result.width, result.height, 4);
  };
  const mf_image images[] = {image(scene[0]), image(scene[1]), image(scene[2]), image(result)};
  midframe::Denoiser(device, completed(options, result.width, result.height))
      .run({.input = &images[0],
            .albedo = &images[1],
            .normal = &images[2],
            .output = &images[3],
            .input_scale = input_scale});
  return result;
}

}  // namespace mf::test
