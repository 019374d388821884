#include <png.h>

#include <cstdio>
#include <stdexcept>

#include "modes.h"
#include "renderer.h"
#include "support/output_file.h"

namespace midframe::viewer {
namespace {

tool::Bytes encode_png(const std::byte* pixels, VkExtent2D size) {
  png_image image{
      .version = PNG_IMAGE_VERSION, .width = size.width, .height = size.height, .format = PNG_FORMAT_RGBA};
  png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
  tool::Bytes file(bytes);
  if (png_image_write_to_memory(&image, file.data(), &bytes, 0, pixels, 0, nullptr) == 0)
    throw std::runtime_error(std::string("cannot encode as PNG: ") + image.message);
  file.resize(bytes);
  return file;
}

void render(const host::Gpu& gpu, const Options& options) {
  // About a degree in three frames, so that the upscaler has motion to follow.
  constexpr float kTurn = 0.006F;
  std::optional<tool::OutputFile> output;
  if (!options.output.empty()) output.emplace(options.output);
  const VkExtent2D size = options.size;
  const host::Buffer pixels(gpu, size_t{4} * size.width * size.height, host::Buffer::Location::kHost);
  Renderer renderer(gpu, options.model, size);
  Settings settings = options.settings;
  for (int frame = 1; frame <= options.frames; ++frame) {
    VkCommandBuffer commands = renderer.record(settings, size);
    if (frame == options.frames) renderer.screen().copy_to(commands, pixels, size);
    renderer.frames().submit();
    if (settings.turns) settings.camera.yaw += kTurn;
  }
  renderer.frames().finish();
  if (output) output->commit(encode_png(pixels.mapped(), size));

  std::printf("%s: %d frames of %ux%u\n", gpu.properties().deviceName, options.frames, size.width,
              size.height);
  if (renderer.stage_seconds()[0] == 0) return;
  for (size_t stage = 0; stage < kStageNames.size(); ++stage)
    std::printf("  %-9s %9.3f ms\n", kStageNames.at(stage), 1000 * renderer.stage_seconds().at(stage));
  std::printf("  recording %9.3f ms of CPU\n", 1000 * renderer.recording_seconds());
}

}  // namespace

int run_headless(const Options& options) {
  const host::Gpu gpu({.number = options.device, .validates = options.validates});
  render(gpu, options);
  return gpu.validation_messages();
}

}  // namespace midframe::viewer
