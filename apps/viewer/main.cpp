#include <CLI/CLI.hpp>
#include <cstdio>
#include <regex>

#include "modes.h"

namespace midframe::viewer {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongCall = 2;

VkExtent2D read_size(const std::string& text) {
  // Every Vulkan device has images of 4096, and desktop ones of this.
  constexpr unsigned long kLongestSide = 16384;
  std::smatch parts;
  if (std::regex_match(text, parts, std::regex("([1-9][0-9]{0,4})[xX]([1-9][0-9]{0,4})")) &&
      std::max(std::stoul(parts[1]), std::stoul(parts[2])) <= kLongestSide)
    return {static_cast<uint32_t>(std::stoul(parts[1])), static_cast<uint32_t>(std::stoul(parts[2]))};
  throw CLI::ValidationError("--size", "'" + text + "' is not WxH with sides of 1 to 16384");
}

std::optional<size_t> read_device(const std::string& text) {
  std::smatch parts;
  if (!std::regex_match(text, parts, std::regex("auto|vulkan(?::([0-9]{1,4}))?")))
    throw CLI::ValidationError("--device", "'" + text + "' is none of auto, vulkan and vulkan:N");
  return parts[1].matched ? std::optional<size_t>(std::stoul(parts[1])) : std::nullopt;
}

void describe(CLI::App& app, Options& options, bool& is_headless) {
  Settings& settings = options.settings;
  app.option_defaults()->take_last();
  CLI::Option* headless = app.add_flag("--headless", is_headless, "Open no window, and print the timings");
  app.add_option("-o,--output", options.output, "Save the last frame")
      ->type_name("FILE.png")
      ->needs(headless)
      ->check([](const std::string& path) {
        return CLI::detail::to_lower(path).ends_with(".png") ? "" : "its name must end in .png";
      });
  app.add_option("--frames", options.frames, "Stop after this many; headless, the default is 16")
      ->check(CLI::Range(1, INT32_MAX).description(""));
  app.add_option_function<std::string>(
         "--size", [&](const std::string& text) { options.size = read_size(text); },
         "Of the window or the picture; the default is 1280x720")
      ->type_name("WxH");
  app.add_option("--model", options.model, "Upscale with this model; see 'midframe models fetch nss'")
      ->type_name("FILE.vgf");
  app.add_option_function<std::string>(
         "--device", [&](const std::string& text) { options.device = read_device(text); },
         "The default is the best")
      ->type_name("vulkan[:N]");
  app.add_option_function<std::string>(
         "--quality",
         [&](const std::string& name) {
           settings.quality = name == "fast"       ? MF_QUALITY_FAST
                              : name == "balanced" ? MF_QUALITY_BALANCED
                                                   : MF_QUALITY_HIGH;
         },
         "Of the denoiser; the default is high")
      ->check(CLI::IsMember({"fast", "balanced", "high"}));
  app.add_option("--samples", settings.samples, "Paths for each traced pixel")->check(CLI::Range(1, 4096));
  app.add_option("--split", settings.split, "The share of the width that shows what was traced")
      ->check(CLI::Range(0.0, 1.0));
  app.add_flag_callback("--no-denoise", [&] { settings.denoises = false; }, "Leave the noise in");
  app.add_flag("--temporal", settings.is_temporal, "Also denoise with earlier frames, against flicker");
  app.add_flag_callback("--still", [&] { settings.turns = false; }, "Keep the camera from turning by itself");
  app.add_flag("--validate", options.validates, "Run under the validation layer, and fail on any message");
}

int run(int count, char** arguments) {
  Options options;
  bool is_headless = false;
  CLI::App app(
      "Path-traces a scene at half size, then denoises and upscales it in the same command buffer.\n"
      "Drag to orbit, scroll to zoom, and drag with the right button to move the split.",
      "midframe-viewer");
  describe(app, options, is_headless);
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongCall;
  }
  // One whole round of the upscaler's jitter would be 32, but most of its gain has come by half of that.
  if (is_headless && options.frames == 0) options.frames = 16;
  const int messages = is_headless ? run_headless(options) : run_in_window(options);
  if (messages != 0)
    throw std::runtime_error("the validation layer gave " + std::to_string(messages) + " messages");
  return 0;
}

}  // namespace
}  // namespace midframe::viewer

int main(int count, char** arguments) {
  try {
    return midframe::viewer::run(count, arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "midframe-viewer: %s\n", error.what());
    return midframe::viewer::kFailed;
  }
}
