#include "effects/denoise/frame_window.h"

#include "effects/denoise/denoise_recipe.h"
#include "effects/denoise/temporal_graphs.h"

namespace mf {
namespace {

constexpr std::array<int, temporal::kLinks> kLinkSteps{-1, 1, -2, 2};

Recipe stage_recipe(Graph (*build)(Extent)) {
  return {.build_graph = build, .blocked_type = [](const Graph& /*graph*/) { return ElementType::kFloat32; }};
}

// Kept guides are decoded and prefiltered already, and the alpha is the first denoising's.
DenoiseSettings settings_for_average(DenoiseSettings settings) {
  if (settings.guide_noise == GuideNoise::kPrefilter) settings.guide_noise = GuideNoise::kClean;
  settings.normal_encoding = NormalEncoding::kSigned;
  settings.denoises_alpha = false;
  return settings;
}

std::shared_ptr<Buffer> buffer_for(Device& device, const Instance& instance, int binding) {
  return device.create_buffer(element_count(instance.first().shape_of(binding)) * sizeof(uint32_t));
}

// Each of the two networks takes about half of a job, and the stages between them next to nothing.
std::function<bool(double)> progress_from(double start, const DenoiseJob& job) {
  return [start, &job](double done) { return job.keep_going(start + 0.49 * done); };
}

bool never_stops(double /*done*/) { return true; }

}  // namespace

FrameWindow::FrameWindow(const std::shared_ptr<Device>& device, const DenoiseSettings& settings,
                         const DenoiseNetworks& networks)
    : settings_(settings),
      average_(device, settings.extent, stage_recipe(build_average_graph)),
      result_(device, settings.extent,
              denoise_recipe(settings_for_average(settings), {networks.main}, build_result_graph)),
      blend_(device, settings.extent, stage_recipe(build_blend_graph)),
      averaged_(buffer_for(*device, average_, 2 + temporal::kLinks)) {
  for (Slot& slot : slots_) slot.buffer = buffer_for(*device, average_, 0);
  for (std::shared_ptr<Buffer>& verdicts : verdicts_)
    verdicts = buffer_for(*device, average_, 1 + temporal::kLinks);
}

uint64_t FrameWindow::memory_bytes() const {
  uint64_t bytes =
      slots_.size() * slots_[0].buffer->size() + verdicts_.size() * verdicts_[0]->size() + averaged_->size();
  for (const Instance* instance : instances()) bytes += instance->memory_bytes();
  return bytes;
}

History FrameWindow::history() {
  Numbers numbers{slots_, verdict_versions_, count_, newest_};
  History history{.resume = [this](const std::any& kept) {
    resume(kept.has_value() ? std::any_cast<Numbers>(kept) : Numbers{});
  }};
  const auto result = static_cast<size_t>(plane_of(0, temporal::kResult).offset);
  for (Slot& slot : numbers.slots) {
    const std::shared_ptr<Buffer> buffer = std::move(slot.buffer);
    history.pieces.push_back({buffer, 0, result, slot.version});
    history.pieces.push_back({buffer, result, buffer->size() - result, slot.result_version});
  }
  for (size_t i = 0; i < verdicts_.size(); ++i)
    history.pieces.push_back({verdicts_[i], 0, verdicts_[i]->size(), verdict_versions_[i]});
  history.numbers = numbers;
  return history;
}

void FrameWindow::resume(const Numbers& numbers) {
  for (size_t i = 0; i < slots_.size(); ++i)
    slots_[i].buffer = std::exchange(slots_[i], numbers.slots[i]).buffer;
  verdict_versions_ = numbers.verdict_versions;
  count_ = numbers.count;
  newest_ = numbers.newest;
}

TensorMemory FrameWindow::plane_of(int64_t number, temporal::Plane plane) {
  return {.buffer = slot(number).buffer,
          .offset = static_cast<uint64_t>(temporal::plane_start(plane, settings_.extent)) *
                    sizeof(temporal::Texel)};
}

bool FrameWindow::is_wanted(int64_t number, int64_t count) {
  return number >= 0 && number < count && slot(number).is_wanted;
}

std::vector<Binding> FrameWindow::bind_frames(int64_t number, int links, int64_t count) {
  temporal::Frame frame = slot(number).frame;
  std::vector<Binding> bindings{{.tensor = {.buffer = slot(number).buffer}}};
  for (int link = 0; link < links; ++link) {
    const int64_t other = number + kLinkSteps.at(link);
    bool is_linked = other >= 0 && other < count;
    for (int64_t later = std::min(number, other) + 1; is_linked && later <= std::max(number, other); ++later)
      is_linked = !slot(later).is_reset;
    frame.links |= (is_linked ? 1U : 0U) << link;
    bindings.push_back({.tensor = {.buffer = slot(other).buffer}});
  }
  for (Binding& binding : bindings) binding.constants = JobConstants(frame);
  return bindings;
}

DenoiseResult FrameWindow::add(const DenoiseJob& job, Instance& admit, std::span<Binding> bindings) {
  if (newest_ != count_)
    fail(Fault::kInvalidArgument,
         "the last shot still has frames to give; run jobs with no input until one has no output");
  const TemporalInput& input = *job.temporal;
  Slot& newest = slot(count_);
  newest = {.buffer = newest.buffer,
            .frame = describe_temporal_frame(settings_, job.inputs[0], input,
                                             count_ > 0 ? slot(count_ - 1).jitter : input.jitter),
            .jitter = input.jitter,
            .requested_scale = bindings[0].parameter,
            .is_reset = input.is_reset,
            .is_wanted = !input.is_context,
            .version = next_version(),
            .result_version = next_version()};
  DenoiseResult result;
  const std::span outputs = bindings.last(3);
  outputs[0].tensor = {.buffer = newest.buffer};
  outputs[1].tensor = plane_of(count_, temporal::kResidual);
  outputs[2].dense = &result.input_scale;
  for (Binding& binding : bindings) binding.constants = JobConstants(newest.frame);
  result.report = admit.run(settings_.extent, bindings, progress_from(0, job), job.profile);
  advance(job, count_ + 1, result);
  ++count_;
  job.keep_going(1);
  return result;
}

DenoiseResult FrameWindow::drain(const DenoiseJob& job) {
  if (!job.keep_going(0)) fail(Fault::kCancelled, "the job was cancelled");
  DenoiseResult result{.input_scale = 0, .has_output = false};
  const auto has_more = [&] {
    for (int64_t number = newest_ - kRadius; number < count_; ++number) {
      if (is_wanted(number, count_)) return true;
    }
    return false;
  };
  // Progress must not fall, and one job here may denoise several averages.
  DenoiseJob rising = job;
  rising.keep_going = [&job, most = 0.0](double done) mutable {
    return job.keep_going(most = std::max(most, done));
  };
  while (!result.has_output && has_more()) advance(rising, count_, result);
  if (!has_more()) resume({});
  job.keep_going(1);
  return result;
}

void FrameWindow::advance(const DenoiseJob& job, int64_t count, DenoiseResult& result) {
  const int64_t middle = newest_ - 2;
  const bool is_needed =
      is_wanted(middle - 1, count) || is_wanted(middle, count) || is_wanted(middle + 1, count);
  if (middle >= 0 && middle < count && is_needed) denoise_average(job, middle, count, result.report);

  const int64_t oldest = newest_ - kRadius;
  result.has_output = is_wanted(oldest, count);
  if (result.has_output) {
    std::vector<Binding> bindings = bind_frames(oldest, 2, count);
    bindings.push_back({.tensor = {.buffer = verdicts_.at(oldest % 2)}});
    bindings.push_back({.image = blended_part(job.output, slot(oldest).frame)});
    const RunReport blended = blend_.run(settings_.extent, bindings, never_stops, job.profile);
    result.report.device_seconds += blended.device_seconds;
    result.report.may_have_saturated = blended.may_have_saturated;
  }
  ++newest_;
}

void FrameWindow::denoise_average(const DenoiseJob& job, int64_t number, int64_t count, RunReport& report) {
  const Extent size = settings_.extent;
  slot(number).result_version = verdict_versions_.at(number % 2) = next_version();
  std::vector<Binding> bindings = bind_frames(number, temporal::kLinks, count);
  const JobConstants constants = bindings[0].constants;
  bindings.push_back({.tensor = {.buffer = verdicts_.at(number % 2)}});
  bindings.push_back({.tensor = {.buffer = averaged_}});
  report.device_seconds += average_.run(size, bindings, never_stops, job.profile).device_seconds;

  const int64_t part_bytes = temporal::plane_texels(size) * int64_t{sizeof(uint32_t)};
  bindings = {{.parameter = slot(number).requested_scale},
              {.image = dense_image(size, 3, ElementType::kFloat32)}};
  for (int guide = 0; guide < settings_.guide_count; ++guide) {
    Image image = dense_image(size, 3, ElementType::kFloat16);
    image.offset = temporal::kAverageGuides * part_bytes + guide * image.pixel_stride;
    image.pixel_stride *= 2;
    image.row_stride *= 2;
    bindings.push_back({.image = image});
  }
  for (Binding& binding : std::span(bindings).subspan(1)) binding.image.buffer = averaged_;
  const auto blend_offset = static_cast<uint64_t>(temporal::kAverageBlend * part_bytes);
  bindings.push_back({.tensor = {.buffer = averaged_, .offset = blend_offset}, .constants = constants});
  bindings.push_back({.tensor = plane_of(number, temporal::kResult)});
  report.device_seconds += result_.run(size, bindings, progress_from(0.5, job), job.profile).device_seconds;
}

}  // namespace mf
