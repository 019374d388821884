#include "upscale/upscaler.h"

#include "base/error.h"
#include "plan/planner.h"
#include "runtime/image_overlap.h"
#include "runtime/image_size.h"
#include "upscale/upscale_graph.h"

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

// With four, a frame pays for at most about 1.6 times its own pixels.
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

}  // namespace

Upscaler::Upscaler(const std::shared_ptr<Device>& device, const Model& model, const UpscaleSettings& settings)
    : settings_(settings), bindings_(kOutputBinding + 1) {
  check_settings(settings);
  const int64_t state_words = most_state_words(settings);
  for (const Extent size : network_sizes(settings)) {
    const Graph graph = build_upscale_graph(model, {size, settings.output, settings.history, state_words});
    auto plan = std::make_shared<Plan>(plan_steps(graph, device->target(ElementType::kFloat32)));
    plan_tiles(*plan);
    Level& level = levels_.emplace_back(size, plan, device->create_runner(plan));
    level.tiles = list_tiles(*plan);
    level.steps = profile_steps(*plan, *level.runner);
    level.step_seconds.resize(level.steps.size());
  }
  for (const int state : {nss::kState, nss::kNextState})
    bindings_[state].tensor.buffer = device->create_buffer(state_words * sizeof(int32_t));
}

uint64_t Upscaler::memory_bytes() const {
  uint64_t bytes = 2 * bindings_[nss::kState].tensor.buffer->size();
  for (const Level& level : levels_) bytes += level.runner->memory_bytes();
  return bytes;
}

void Upscaler::bind(const UpscaleJob& job) {
  check_images(job, settings_);
  const Extent render = job.color.extent;
  bindings_[nss::kState].frame =
      describe_frame(job.frame, render, settings_.output, previous_ ? &*previous_ : nullptr);
  bindings_[nss::kExposure].parameter = job.frame.exposure;
  bindings_[nss::kColor].image = job.color;
  bindings_[nss::kMotion].image = job.motion;
  bindings_[nss::kDepthOrHeads].image = job.depth;
  bindings_[kOutputBinding].image = job.output;
  level_ = levels_.size() - 1;
  while (levels_[level_].size.width < render.width || levels_[level_].size.height < render.height) --level_;
}

void Upscaler::advance() {
  previous_ = bindings_[nss::kState].frame.axes;
  std::swap(bindings_[nss::kState].tensor, bindings_[nss::kNextState].tensor);
  // The caller's buffers are not kept alive between jobs.
  for (Binding& binding : bindings_) binding.image = {};
}

RunReport Upscaler::run(const UpscaleJob& job) {
  bind(job);
  Level& level = levels_[level_];
  std::ranges::fill(job.profile ? std::span(level.step_seconds) : std::span<double>(), 0.0);
  const RunReport report = level.runner->run(
      bindings_, {.step_seconds = job.profile ? std::span(level.step_seconds) : std::span<double>()});
  advance();
  return report;
}

void Upscaler::record(void* commands, const UpscaleJob& job, const std::optional<Image>& exposure) {
  bind(job);
  Level& level = levels_[level_];
  Recording recording{.bindings = bindings_, .tiles = level.tiles, .profile = job.profile};
  Conversion conversion;
  if (exposure || job.frame.exposure != 0) recording.first_step = exposure_step(*level.plan) + 1;
  if (exposure) {
    conversion = exposure_conversion(*level.plan, *exposure);
    recording.conversions = {&conversion, 1};
  }
  outcomes_.follow(level.runner, level.step_seconds);
  level.runner->recorder()->record(commands, recording);
  advance();
}

}  // namespace mf
