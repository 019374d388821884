#include "runtime/recorder.h"

#include <algorithm>

#include "base/error.h"
#include "plan/cost.h"
#include "runtime/image_overlap.h"

namespace mf {
namespace {

// A launch and the barrier before it, however little it does. An H100 takes about this long.
constexpr double kLaunchSeconds = 4e-6;

}  // namespace

std::optional<PictureShape> picture_shape(const Shape& shape, bool prefers_channels_last) {
  constexpr int64_t kMostChannels = 4;
  const auto is_side = [](int64_t extent) { return extent >= 1 && extent <= kMaxImageSide; };
  std::span<const int64_t> axes = shape;
  if (axes.size() == 4 && axes[0] == 1) axes = axes.subspan(1);
  if (!std::ranges::all_of(axes, is_side)) return std::nullopt;
  const auto at = [&](size_t axis) { return static_cast<int>(axes[axis]); };
  if (axes.size() == 2) return PictureShape{{at(1), at(0)}};
  if (axes.size() != 3) return std::nullopt;
  if (axes[2] <= kMostChannels && (prefers_channels_last || axes[0] > kMostChannels))
    return PictureShape{{at(1), at(0)}, at(2), true};
  if (axes[0] <= kMostChannels) return PictureShape{{at(2), at(1)}, at(0)};
  return std::nullopt;
}

Conversion exposure_conversion(int value, Image image) {
  image.extent = {1, 1};
  return {.value = value, .shape = {image.extent}, .image = std::move(image), .must_be_positive = true};
}

Load load_of(const Plan& plan, const Tile& tile, std::span<const Launch> launches) {
  Load load{.launches = static_cast<int>(launches.size())};
  for (const Launch& launch : launches) load.effort += estimated_effort(plan, launch);
  // The estimate has a launch read all of its input wherever the output is dense.
  const PlanValue& result = plan.values[plan.steps[plan.stages[tile.stage].end() - 1].output];
  if (result.kind == ValueKind::kDense)
    load.effort *= static_cast<double>(tile.rect.area()) / static_cast<double>(result.extent.area());
  return load;
}

void OutcomeLog::follow(const std::shared_ptr<Runner>& runner, std::span<double> step_seconds) {
  catch_up();
  runner_ = runner;
  step_seconds_ = step_seconds;
}

void OutcomeLog::catch_up() {
  const std::shared_ptr<Runner> runner = runner_.lock();
  if (!runner) return;
  while (const Outcome* outcome = runner->recorder()->next_outcome()) {
    if (outcome->frame >= latest_.frame) note(*outcome);
  }
}

void OutcomeLog::note(const Outcome& outcome) {
  latest_ = outcome;
  latest_.step_seconds = {};
  if (outcome.step_seconds.size() == step_seconds_.size()) {
    for (size_t step = 0; step < step_seconds_.size(); ++step)
      step_seconds_[step] = outcome.step_seconds[step] + (outcome.starts_job ? 0 : step_seconds_[step]);
  }
  if (outcome.seconds <= 0 || outcome.load.effort <= 0) return;
  // Follows a change of the GPU's clock within a few frames, while one odd frame moves it only partly. As
  // sums, the two give a job's small last slice the small say that it deserves.
  constexpr double kMemory = 0.6;
  // For a GPU whose launches are quicker than assumed.
  constexpr double kLeastShare = 0.25;
  effort_ = kMemory * effort_ + outcome.load.effort;
  effort_seconds_ =
      kMemory * effort_seconds_ +
      std::max(outcome.seconds - outcome.load.launches * kLaunchSeconds, kLeastShare * outcome.seconds);
}

std::optional<double> OutcomeLog::expected_seconds(const Load& load) const {
  if (effort_ == 0) return std::nullopt;
  return load.launches * kLaunchSeconds + load.effort * effort_seconds_ / effort_;
}

void check_apart(std::string_view output_name, const Image& output, std::string_view other_name,
                 const Image& other) {
  if (overlaps(output, other)) {
    fail(Fault::kInvalidArgument, "'", output_name, "' overlaps '", other_name,
         "', and a recording cannot work in place");
  }
}

}  // namespace mf
