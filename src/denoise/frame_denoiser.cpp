#include "denoise/frame_denoiser.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "denoise/denoise_graph.h"
#include "runtime/image_overlap.h"

namespace mf {
namespace {

// A window's edge must cross this much of the image before a plan is outgrown, and the next is started at
// half way: about 100 pixels for a build of 50 ms, and a quarter more memory for each side that grew.
constexpr double kHeadroom = 0.25;

int with_room(int side, double share) {
  return std::min(round_up(static_cast<int>(side * (1 + share)), kPaddingMultiple), kMaxImageSide);
}

// Until work has been timed, or where it cannot be: a slow device of its kind.
double assumed_effort_a_second(DeviceKind kind) {
  if (kind == DeviceKind::kDiscreteGpu) return 3e12;
  return kind == DeviceKind::kIntegratedGpu ? 3e11 : 5e9;
}

ShapeCacheOptions cache_options(const Device& device, const SizedDenoise& first) {
  ShapeCacheOptions options = shape_cache_options(device);
  options.serves_smaller_sizes = first.can_shrink();
  return options;
}

}  // namespace

FrameDenoiser::FrameDenoiser(Device& device, Denoiser& denoiser)
    : denoiser_(denoiser),
      clock_(device.frames()->clock()),
      assumed_effort_a_second_(assumed_effort_a_second(device.info().kind)),
      bindings_(denoiser.plan().binding_count),
      plans_(
          [&device, &denoiser](Extent size) {
            DenoiseSettings settings = denoiser.settings();
            settings.extent = size;
            return std::make_shared<SizedDenoise>(device, settings);
          },
          cache_options(device, *denoiser.sized())) {
  // Those of the unfinished slices, of those that have just finished, and of one more.
  const size_t most_tiles = (2 * device.frames()->limits().recordings + 1) * kMostSliceTiles;
  tiles_.reserve(most_tiles);
  tile_frames_.reserve(most_tiles);
}

void FrameDenoiser::prepare(Extent size, bool waits) {
  if (!denoiser_.sized()->serves(size)) plans_.prepare(size, waits);
}

void FrameDenoiser::refuse_while_slicing() const {
  if (sliced_) fail(Fault::kBusy, "the denoiser has a sliced job, which must finish or be aborted first");
}

std::shared_ptr<SizedDenoise> FrameDenoiser::plan_for(const FrameDenoiseJob& job) {
  refuse_while_slicing();
  const std::span inputs = std::span(job.inputs).first(1 + denoiser_.settings().guide_count);
  const Extent size = inputs[0].extent;
  check_denoise_job(denoiser_.settings(), inputs, job.output, job.input_scale, size);
  for (size_t i = 0; i < inputs.size(); ++i)
    check_apart("output", job.output, kDenoiseInputNames.at(i), inputs[i]);
  if (job.exposure && job.input_scale != 0)
    fail(Fault::kInvalidArgument, "only one of input_scale and exposure may be set");

  std::shared_ptr<SizedDenoise> sized = denoiser_.sized();
  if (!sized->serves(size)) {
    sized = find_plan(size);
    build_ahead(size, sized.get());
  }
  latest_size_ = size;
  return sized;
}

std::shared_ptr<SizedDenoise> FrameDenoiser::find_plan(Extent size) {
  try {
    return plans_.find(size);
  } catch (...) {
    is_short_of_memory_ = true;
    throw;
  }
}

void FrameDenoiser::build_ahead(Extent size, const SizedDenoise* serving) {
  if (!denoiser_.sized()->can_shrink() || is_short_of_memory_) {
    plans_.request(size);
    return;
  }
  // A host that prepares its own sizes knows best.
  if (serving != nullptr && serving->size() != requested_size_) return;
  const Extent has = serving != nullptr ? serving->size() : denoiser_.sized()->size();
  const auto next = [&](int side, int before, int limit) {
    const bool is_closing_in = serving != nullptr && side > before && with_room(side, kHeadroom / 2) > limit;
    // A side with room to spare gives some back, or a wide window and then a tall one would make a huge plan.
    return side > limit || is_closing_in ? with_room(side, kHeadroom)
                                         : std::min(limit, with_room(side, kHeadroom));
  };
  const Extent wanted{next(size.width, latest_size_.width, has.width),
                      next(size.height, latest_size_.height, has.height)};
  // While one that will do is on its way, a larger one need not follow for each pixel of a drag.
  if (plans_.request(wanted, serving != nullptr ? wanted : size)) requested_size_ = wanted;
}

Recording FrameDenoiser::describe(const FrameDenoiseJob& job, SizedDenoise& sized) {
  sized.resize(job.output.extent);
  const int input_count = 1 + denoiser_.settings().guide_count;
  bindings_[0].parameter = requested_scale(denoiser_.settings().content, job.input_scale);
  for (int i = 0; i < input_count; ++i) bindings_[1 + i].image = job.inputs.at(i);
  bindings_[1 + input_count].image = job.output;
  Recording recording{.bindings = bindings_, .tiles = sized.tiles(), .profile = job.profile};
  if (job.exposure) {
    // The first two steps still run, since they also look for negative components.
    bindings_[0].parameter = exposure::kScaleIsOnDevice;
    exposure_ = exposure_conversion(sized.plan(), *job.exposure);
    recording.conversions = {&exposure_, 1};
  }
  return recording;
}

bool FrameDenoiser::record(void* commands, const FrameDenoiseJob& job) {
  const std::shared_ptr<SizedDenoise> sized = plan_for(job);
  if (!sized) return false;
  outcomes_.follow({sized, &sized->runner()}, denoiser_.step_seconds());
  sized->runner().recorder()->record(commands, describe(job, *sized));
  return true;
}

bool FrameDenoiser::start_slices(const FrameDenoiseJob& job) {
  const std::shared_ptr<SizedDenoise> sized = plan_for(job);
  if (!sized) return false;
  const Recording recording = describe(job, *sized);
  sized->runner().recorder()->check(recording);
  sliced_ = {job, sized, sized->slicer().start(0)};
  tiles_.clear();
  tile_frames_.clear();
  reported_tiles_ = 0;
  return true;
}

SliceReport FrameDenoiser::record_slice(void* commands, double budget_seconds) {
  if (!sliced_) fail(Fault::kInvalidArgument, "no sliced job has been started");
  if (!(budget_seconds > 0)) fail(Fault::kInvalidArgument, "the budget must be positive");
  const auto reported = static_cast<ptrdiff_t>(std::exchange(reported_tiles_, 0));
  tiles_.erase(tiles_.begin(), tiles_.begin() + reported);
  tile_frames_.erase(tile_frames_.begin(), tile_frames_.begin() + reported);

  SliceReport report;
  const Slicer& slicer = sliced_->sized->slicer();
  outcomes_.follow({sliced_->sized, &sliced_->sized->runner()}, denoiser_.step_seconds());
  if (!slicer.is_done(sliced_->position)) record_next_slice(commands, budget_seconds, report);
  reported_tiles_ = std::ranges::upper_bound(tile_frames_, clock_->finished.load()) - tile_frames_.begin();
  report.finished = std::span(tiles_).first(reported_tiles_);
  report.fraction = slicer.fraction(sliced_->position);
  report.is_finished = slicer.is_done(sliced_->position) && reported_tiles_ == tiles_.size();
  if (report.is_finished) sliced_.reset();
  return report;
}

void FrameDenoiser::record_next_slice(void* commands, double budget_seconds, SliceReport& report) {
  SizedDenoise& sized = *sliced_->sized;
  Recording recording = describe(sliced_->job, sized);
  const Slicer::Slice slice =
      sized.slicer().next(sliced_->position, budget_seconds, outcomes_, assumed_effort_a_second_);
  recording.tiles = slice.tiles;
  recording.starts_job = !sliced_->has_started;
  recording.ends_job = sized.slicer().is_done(slice.end);
  sized.runner().recorder()->record(commands, recording);
  sliced_->has_started = true;
  sliced_->position = slice.end;

  const size_t before = tiles_.size();
  for (const Tile& tile : slice.tiles) {
    if (tile.stage + 1 != std::ssize(sized.plan().stages)) continue;
    tiles_.push_back(tile.rect);
    tile_frames_.push_back(clock_->current);
  }
  report.recorded = std::span(tiles_).subspan(before);
  report.expected_seconds = outcomes_.expected_seconds(slice.load).value_or(0);
}

}  // namespace mf
