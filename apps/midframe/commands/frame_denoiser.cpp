#include "commands/frame_denoiser.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "commands/progress.h"
#include "denoise/straight_target.h"
#include "support/failure.h"
#include "support/names.h"
#include "weights/catalogue.h"

namespace midframe::tool {
namespace {

// Automatic exposure ignores what is darker.
constexpr float kDarkestLight = 1e-8F;
// A frame this many times as bright as the one whose exposure is held would be denoised badly with it.
constexpr double kMostBrightening = 1000;

mf_guides guides_in(const Target& target) {
  return target.normal ? MF_GUIDES_ALBEDO_NORMAL : target.albedo ? MF_GUIDES_ALBEDO : MF_GUIDES_NONE;
}

const char* describe_guides(mf_guides guides) {
  if (guides == MF_GUIDES_NONE) return "no guides";
  return guides == MF_GUIDES_ALBEDO ? "an albedo" : "an albedo and a normal";
}

// A weights file does not say what it was trained on, but a standard one's name does.
bool is_trained_for(const ModelFile& model, mf_content content) {
  constexpr std::string_view kStems[] = {"rt_hdr", "rt_ldr", "rt_ldr",         "rt_alb",
                                         "rt_alb", "rt_nrm", "rtlightmap_hdr", "rtlightmap_dir"};
  const StandardWeights* known = find_weights_by_hash(model.sha256);
  return known == nullptr || known->file_name.starts_with(kStems[content]);
}

// The geometric mean of the pixels with light, or 0 if there are none.
double light_level(const Pixels& pixels) {
  double sum = 0;
  double count = 0;
  for (size_t i = 0; i < pixels.values.size(); i += pixels.channels) {
    float light = 0;
    for (int c = 0; c < std::min(pixels.channels, 3); ++c) light += std::max(pixels.values[i + c], 0.0F);
    if (!std::isfinite(light) || light <= kDarkestLight) continue;
    sum += std::log2(light);
    ++count;
  }
  return count > 0 ? std::exp2(sum / count) : 0;
}

// `run` takes the job, with the progress bar added.
template <class Run>
mf_denoise_result run_in_place(mf_denoise_job job, const std::string& label, const Run& run) {
  return with_progress(label, [&](mf_progress_fn progress, void* user) {
    job.output = job.input;
    job.progress = progress;
    job.progress_user = user;
    return run(job);
  });
}

// Each layer of a shot has a denoiser of its own, and they take turns.
DeviceChoice device_for_shots(const DenoiseRequest& request) {
  DeviceChoice choice = request.device;
  choice.shares_memory = request.is_temporal();
  return choice;
}

}  // namespace

FrameDenoiser::FrameDenoiser(const DenoiseRequest& request)
    : request_(request),
      model_(request.weights.empty() ? std::nullopt : std::optional(load_model_file(request.weights))),
      model_guides_(model_ ? guides_of(*model_) : MF_GUIDES_ALBEDO_NORMAL),
      device_(open_device(device_for_shots(request))),
      shot_(request) {
  if (request.device.precision == MF_PRECISION_FP16 && device_.info().has_fp16 == 0)
    fail("the device ", device_.info().id, " does not compute in fp16");
}

std::vector<LayerReport> FrameDenoiser::denoise(Frame& frame, const std::string& file,
                                                const std::string& label) {
  check_guides(frame, file);
  return naming_failures(file, [&] {
    const WarningSubject subject(file);
    std::vector<LayerReport> reports;
    reports.reserve(frame.targets.size());
    for (Target& target : frame.targets) reports.push_back(denoise_layer(target, frame.image, label));
    // A window holds the frame for a while yet.
    for (Target& target : frame.targets) {
      target.albedo = target.normal = nullptr;
      target.motion = nullptr;
    }
    return reports;
  });
}

bool FrameDenoiser::would_set_exposure(const Target& target, const Image& image) const {
  const auto held = held_exposures_.find(key_of(target, image));
  if (held == held_exposures_.end()) return light_level(target.pixels) > 0;
  return !request_.exposure_frame && light_level(target.pixels) > kMostBrightening * held->second.light_level;
}

bool FrameDenoiser::lacks_exposure(const Frame& frame) const {
  return std::ranges::any_of(frame.targets,
                             [&](const Target& target) { return would_set_exposure(target, frame.image); });
}

void FrameDenoiser::hold_exposure(Frame frame, const std::string& file) {
  std::erase_if(frame.targets,
                [&](const Target& target) { return !would_set_exposure(target, frame.image); });
  if (!frame.targets.empty()) denoise(frame, file, "exposure");
}

void FrameDenoiser::check_guides(Frame& frame, const std::string& file) const {
  for (const Target& target : frame.targets) {
    if (model_ && model_guides_ != guides_in(target)) {
      fail(model_->path, ": the network takes ", describe_guides(model_guides_), ", but ", file,
           " comes with ", describe_guides(guides_in(target)));
    }
  }
  const Target& first = frame.targets.front();
  if (model_ && !is_trained_for(*model_, first.content)) {
    frame.warnings.push_back(text(model_->path, " was not trained for ", name_of(first.content, kContents),
                                  " content; see --content"));
  }
  if ((request_.prefilter || request_.clean_guides) && !first.albedo)
    frame.warnings.emplace_back("there are no guides, so --prefilter and --clean-aux change nothing");
}

// `options` has what tells this job from the others of the request.
Denoiser FrameDenoiser::make_denoiser(mf_denoiser_options options, const Pixels& pixels) {
  options.width = pixels.width;
  options.height = pixels.height;
  options.quality = request_.quality;
  options.precision = request_.device.precision;
  options.repair = request_.no_repair ? MF_REPAIR_OFF : MF_REPAIR_ON;
  options.max_memory_bytes = request_.device.max_memory_bytes;
  Denoiser denoiser(device_, options);
  const uint64_t used = denoiser.info().memory_bytes;
  if (options.max_memory_bytes != 0 && used > options.max_memory_bytes &&
      !std::exchange(has_warned_of_memory_, true)) {
    print_warning(
        text("--max-memory cannot be met: ",
             options.temporal != MF_TEMPORAL_OFF ? "the tiles and the kept frames" : "the smallest tiles",
             " take ", decimals(static_cast<double>(used) / kMegabyte, 1), " MB"));
  }
  return denoiser;
}

Denoiser& FrameDenoiser::denoiser_for(const mf_denoiser_options& options, const Pixels& pixels) {
  const std::tuple kind(options.content, options.guides, options.guide_noise, options.alpha);
  const Size size{pixels.width, pixels.height};
  if (std::exchange(size_, size) != size) denoisers_.clear();
  if (const auto found = denoisers_.find(kind); found != denoisers_.end()) return found->second;
  // The bound is for all of them together.
  if (request_.device.max_memory_bytes != 0) denoisers_.clear();
  return denoisers_.try_emplace(kind, make_denoiser(options, pixels)).first->second;
}

Denoiser& FrameDenoiser::shot_denoiser_for(mf_denoiser_options options, const Pixels& pixels,
                                           const LayerKey& key) {
  options.temporal = request_.temporal.value();
  Denoiser* found = shot_.find(key);
  return found != nullptr ? *found : shot_.add(key, make_denoiser(options, pixels));
}

void FrameDenoiser::prefilter(Guide& guide, mf_content content, const std::string& label) {
  if (std::exchange(guide.is_prefiltered, true)) return;
  const mf_image view = view_of(guide.pixels, 3);
  Denoiser& denoiser = denoiser_for({.content = content}, guide.pixels);
  run_in_place({.input = &view}, label, [&](const mf_denoise_job& job) { return denoiser.run(job); });
}

LayerReport FrameDenoiser::denoise_layer(Target& target, const Image& image, const std::string& label) {
  mf_guide_noise noise = MF_GUIDE_NOISY;
  if (target.albedo && request_.clean_guides) noise = MF_GUIDE_CLEAN;
  if (target.albedo && request_.prefilter) noise = MF_GUIDE_PREFILTER;
  // Guides that several layers share are prefiltered once, rather than inside each job.
  if (noise == MF_GUIDE_PREFILTER &&
      (target.albedo->is_prefiltered || target.albedo.use_count() > 1 || target.normal.use_count() > 1)) {
    prefilter(*target.albedo, MF_CONTENT_ALBEDO, label);
    if (target.normal) prefilter(*target.normal, MF_CONTENT_NORMAL, label);
    noise = MF_GUIDE_CLEAN;
  }
  const mf_denoiser_options options{.content = target.content,
                                    .guides = guides_in(target),
                                    .guide_noise = noise,
                                    .alpha = target.denoises_alpha ? MF_ALPHA_DENOISE : MF_ALPHA_KEEP,
                                    .model = model_ ? model_->model.get() : nullptr};
  const LayerKey key = key_of(target, image);
  Denoiser& denoiser =
      target.motion ? shot_denoiser_for(options, target.pixels, key) : denoiser_for(options, target.pixels);

  const bool sets_exposure = request_.holds_exposure() && would_set_exposure(target, image);
  const double level = sets_exposure ? light_level(target.pixels) : 0;
  const auto held = held_exposures_.find(key);
  const float scale =
      sets_exposure || held == held_exposures_.end() ? request_.input_scale : held->second.scale;

  straighten_target(target, image, request_.settings);

  const mf_image main = main_view_of(target);
  const mf_image albedo = target.albedo ? view_of(target.albedo->pixels, 3) : mf_image{};
  const mf_image normal = target.normal ? view_of(target.normal->pixels, 3) : mf_image{};
  mf_denoise_result result =
      run_in_place({.input = &main,
                    .albedo = target.albedo ? &albedo : nullptr,
                    .normal = target.normal ? &normal : nullptr,
                    .input_scale = scale,
                    .scale_use = MF_SCALE_FIXED},
                   label, [&](const mf_denoise_job& job) {
                     return target.motion ? shot_.run(key, target, job) : denoiser.run(job);
                   });
  if (result.input_scale == 0) {
    result.input_scale = 1;  // There was no light to measure.
  } else if (sets_exposure) {
    held_exposures_[key] = {result.input_scale, level};
  }
  const mf_denoiser_info info = denoiser.info();
  return {.size = {main.width, main.height},
          .layer = key.second,
          .albedo = target.albedo ? target.albedo->origin : "",
          .normal = target.normal ? target.normal->origin : "",
          .motion = target.motion ? in_quotes(target.motion->motion_origin) : "",
          .depth = target.motion ? in_quotes(target.motion->depth_origin) : "",
          .content = target.content,
          .weights = model_ ? model_->path : info.weights,
          .precision = info.precision,
          .tile_count = info.tile_count,
          .result = result};
}

}  // namespace midframe::tool
