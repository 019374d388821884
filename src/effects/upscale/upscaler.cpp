#include "effects/upscale/upscaler.h"

#include "base/error.h"
#include "effects/upscale/operators.h"
#include "effects/upscale/upscale_graph.h"
#include "runtime/image_overlap.h"
#include "runtime/image_size.h"

namespace mf {
namespace {

constexpr size_t kOutputBinding = nss::kInputCount;

void check_settings(const UpscaleSettings& settings) {
  for (const Extent render : {settings.max_render, settings.min_render}) {
    check_ratio("width", render.width, settings.output.width);
    check_ratio("height", render.height, settings.output.height);
  }
  if (settings.min_render.width > settings.max_render.width ||
      settings.min_render.height > settings.max_render.height)
    fail(Fault::kInvalidArgument, "the smallest render size exceeds the largest");
}

// With four sizes of the network, a frame pays for at most about 1.6 times its own pixels.
std::vector<Extent> network_sizes(const UpscaleSettings& settings) {
  constexpr int kLevels = 4;
  std::vector<Extent> sizes;
  for (int level = 0; level < kLevels; ++level) {
    const auto side = [&](int most, int least) {
      const double share = static_cast<double>(level) / (kLevels - 1);
      return round_up(
          static_cast<int>(std::lround(most * std::pow(static_cast<double>(least) / most, share))),
          nss::kSizeMultiple);
    };
    const Extent size{side(settings.max_render.width, settings.min_render.width),
                      side(settings.max_render.height, settings.min_render.height)};
    if (sizes.empty() || sizes.back() != size) sizes.push_back(size);
  }
  return sizes;
}

// The history is longest where the padding is, which need not be at the largest size.
int64_t most_state_words(const UpscaleSettings& settings) {
  const auto longest_history = [](int max_render, int output) {
    int64_t longest = 0;
    for (int render = std::max(output / 2, 1); render <= max_render; ++render)
      longest = std::max<int64_t>(longest, nss::Axis{render, output}.history());
    return longest;
  };
  const auto [width, height] = settings.output;
  const nss::StateLayout layout({{{settings.max_render.width, width}, {settings.max_render.height, height}}},
                                settings.history);
  const int64_t history =
      longest_history(settings.max_render.width, width) * longest_history(settings.max_render.height, height);
  // GPUs read it in pairs.
  return round_up<int64_t>(history * layout.history_words + layout.words - layout.closeness, 2);
}

void check_images(const UpscaleJob& job, const UpscaleSettings& settings) {
  const Extent render = job.color.extent;
  if (render.width > settings.max_render.width || render.height > settings.max_render.height)
    check_size("color", job.color, "the upscaler takes at most", settings.max_render);
  check_size("depth", job.depth, "the color image is", render);
  check_size("motion", job.motion, "the color image is", render);
  check_size("output", job.output, "the upscaler is for", settings.output);
  if (job.motion.channels < 2)
    fail(Fault::kInvalidArgument, "the motion image has one channel, but needs two");
  if (job.output.channels < 3)
    fail(Fault::kInvalidArgument, "the output has ", job.output.channels,
         " channels, but needs three or four");
  for (const auto& [name, image] :
       {std::pair{"color", &job.color}, {"depth", &job.depth}, {"motion", &job.motion}})
    if (overlaps(*image, job.output))
      fail(Fault::kInvalidArgument, "the output overlaps the ", name, " image");
}

// Every size is compiled during this call, so the model need not outlast it.
Instance make_instance(const std::shared_ptr<Device>& device, const Model& model,
                       const UpscaleSettings& settings) {
  check_settings(settings);
  const std::vector<Extent> sizes = network_sizes(settings);
  const int64_t state_words = most_state_words(settings);
  return {device,
          sizes[0],
          {.build_graph =
               [&](Extent size) {
                 return build_upscale_graph(model, {size, settings.output, settings.history, state_words});
               },
           .blocked_type = [](const Graph& /*graph*/) { return ElementType::kFloat32; },
           .ladder = std::vector(sizes.begin() + 1, sizes.end())}};
}

}  // namespace

Upscaler::Upscaler(const std::shared_ptr<Device>& device, const Model& model, const UpscaleSettings& settings)
    : settings_(settings), instance_(make_instance(device, model, settings)), bindings_(kOutputBinding + 1) {}

void Upscaler::bind(const UpscaleJob& job) {
  check_images(job, settings_);
  const Extent render = job.color.extent;
  bindings_[nss::kState].constants =
      JobConstants(describe_frame(job.frame, render, settings_.output, previous_ ? &*previous_ : nullptr));
  bindings_[nss::kExposure].parameter = job.frame.exposure;
  bindings_[nss::kColor].image = job.color;
  bindings_[nss::kMotion].image = job.motion;
  bindings_[nss::kDepthOrHeads].image = job.depth;
  bindings_[kOutputBinding].image = job.output;
}

void Upscaler::advance() {
  previous_ = bindings_[nss::kState].constants.as<nss::Frame>().axes;
  // The caller's buffers are not kept alive between jobs.
  for (Binding& binding : bindings_) binding.image = {};
}

History Upscaler::history() {
  const std::shared_ptr<Buffer>& state = instance_.state(nss::kState);
  return {.pieces = {{state, 0, state->size(), previous_ ? next_version() : 0}},
          .settings = {settings_.output.width, settings_.output.height, settings_.max_render.width,
                       settings_.max_render.height, static_cast<int>(settings_.history)},
          .numbers = previous_ ? std::any(*previous_) : std::any(),
          .resume = [this](const std::any& numbers) {
            previous_ = numbers.has_value() ? std::optional(std::any_cast<nss::Axes>(numbers)) : std::nullopt;
          }};
}

RunReport Upscaler::run(const UpscaleJob& job) {
  bind(job);
  const RunReport report =
      instance_.run(job.color.extent, bindings_, [](double /*done*/) { return true; }, job.profile);
  advance();
  return report;
}

void Upscaler::record(gpu::Encoder& commands, const UpscaleJob& job, const std::optional<Image>& exposure) {
  bind(job);
  const std::shared_ptr<Executable> level = instance_.find(job.color.extent);
  FrameJob bound{.size = job.color.extent, .bindings = bindings_, .profile = job.profile};
  Conversion conversion;
  if (exposure || job.frame.exposure != 0) bound.skipped_steps = exposure_step(level->plan()) + 1;
  if (exposure) {
    conversion = exposure_conversion(level->plan(), *exposure);
    bound.conversions = {&conversion, 1};
  }
  instance_.record(commands, level, bound);
  advance();
}

}  // namespace mf
