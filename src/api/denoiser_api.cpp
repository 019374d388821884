#include "api/boundary.h"
#include "api/effects.h"
#include "api/images.h"
#include "api/jobs.h"
#include "base/arithmetic.h"
#include "effects/denoise/denoise_graph.h"
#include "effects/denoise/standard_weights.h"

using namespace mf;
using namespace mf::api;

mf_denoiser::mf_denoiser(const mf_device& opened, const DenoiseSettings& settings)
    : device(opened),
      weights_name(main_weights_name(settings)),
      denoiser(opened, "denoiser", [settings](const std::shared_ptr<Device>& on, int halvings) {
        DenoiseSettings adapted = settings;
        if (!on->info().has_fp16) adapted.precision = ElementType::kFloat32;
        adapted.memory_halvings = halvings;
        return std::make_shared<Denoiser>(on, std::move(adapted));
      }) {
  if (in_frames != nullptr) reported_tiles.reserve(in_frames->instance().most_reported_tiles());
}

void mf::api::check_guides(const DenoiseSettings& settings, bool has_albedo, bool has_normal) {
  for (const int guide : {1, 2}) {
    const char* name = kDenoiseInputNames.at(guide);
    const bool is_given = guide == 1 ? has_albedo : has_normal;
    if (!is_given && guide <= settings.guide_count) fail(Fault::kInvalidArgument, name, " is NULL");
    if (is_given && guide > settings.guide_count)
      fail(Fault::kInvalidArgument, "the job has the guide ", name,
           ", but the denoiser was created without one");
  }
}

namespace {

// All but the precision, which depends on the device.
DenoiseSettings read_choices(const mf_denoiser_options& given) {
  static_assert(static_cast<int>(Content::kDirectionalLightmap) == MF_CONTENT_LIGHTMAP_DIRECTIONAL);
  static_assert(static_cast<int>(GuideNoise::kPrefilter) == MF_GUIDE_PREFILTER);
  static_assert(static_cast<int>(Quality::kFast) == MF_QUALITY_FAST);
  static_assert(static_cast<int>(Temporal::kWindow) == MF_TEMPORAL_WINDOW &&
                FrameWindow::kRadius == MF_WINDOW_RADIUS);
  static_assert(static_cast<int>(NormalEncoding::kOctahedralUnorm) == MF_NORMAL_OCTAHEDRAL_UNORM);
  return {
      .extent = {given.width, given.height},
      .content = static_cast<Content>(read_enum(given.content, MF_CONTENT_LIGHTMAP_DIRECTIONAL, "content")),
      .guide_count = read_enum(given.guides, MF_GUIDES_ALBEDO_NORMAL, "guides"),
      .guide_noise = static_cast<GuideNoise>(read_enum(given.guide_noise, MF_GUIDE_PREFILTER, "guide_noise")),
      .quality = static_cast<Quality>(read_enum(given.quality, MF_QUALITY_FAST, "quality")),
      .denoises_alpha = read_enum(given.alpha, MF_ALPHA_DENOISE, "alpha") == MF_ALPHA_DENOISE,
      .repairs = read_enum(given.repair, MF_REPAIR_OFF, "repair") == MF_REPAIR_ON,
      .max_memory_bytes = given.max_memory_bytes,
      .model = given.model != nullptr ? given.model->model : nullptr,
      .weights_directory = weights_directory(given.weights_directory),
      .temporal = static_cast<Temporal>(read_enum(given.temporal, MF_TEMPORAL_WINDOW, "temporal")),
      .normal_encoding = static_cast<NormalEncoding>(
          read_enum(given.normal_encoding, MF_NORMAL_OCTAHEDRAL_UNORM, "normal_encoding")),
  };
}

// They are kept, since a denoiser that leaves its GPU needs them again, on any thread.
void ask_for_weights(const mf_denoiser_options& given, DenoiseSettings& settings) {
  if (given.weights_directory != nullptr)
    fail(Fault::kInvalidArgument, "only one of weights_directory and load_weights may be set");
  for (const std::string& name : needed_weights(settings)) {
    const void* bytes = nullptr;
    size_t size = 0;
    if (call_host(given.load_weights, given.load_weights_user, name.c_str(), &bytes, &size) == 0)
      fail(Fault::kIo, name, ": the host's load_weights does not have these weights");
    CheckedModel model = naming_failures(name, [&] { return load_model(read_bytes(bytes, size)); });
    model.origin = name;
    settings.given_weights[name] = std::make_shared<const CheckedModel>(std::move(model));
  }
}

}  // namespace

DenoiseSettings mf::api::read_denoise_settings(const mf_denoiser_options* options, const Device& device) {
  const mf_denoiser_options given = read_struct(options, "options");
  DenoiseSettings settings = read_choices(given);
  settings.precision = read_precision(given.precision, device);
  return settings;
}

TemporalInput mf::api::read_temporal_frame(const mf_temporal_frame* frame) {
  static_assert(static_cast<int>(temporal::View::kMismatch) == MF_VIEW_MISMATCH);
  const mf_temporal_frame given = read_struct(frame, "frame");
  const uint32_t flags = given.depth_flags;
  if (flags > MF_DEPTH_DISTANCE)
    fail(Fault::kInvalidArgument, "the depth flags ", flags,
         " include unknown bits, or others beside MF_DEPTH_DISTANCE");
  TemporalInput input{.jitter = {given.jitter_x, given.jitter_y},
                      .motion_scale = {given.motion_scale_x != 0 ? given.motion_scale_x : 1,
                                       given.motion_scale_y != 0 ? given.motion_scale_y : 1},
                      .is_reset = given.reset != 0,
                      .view = static_cast<temporal::View>(read_enum(given.view, MF_VIEW_MISMATCH, "view")),
                      .is_context = given.is_context != 0};
  if (flags == MF_DEPTH_DISTANCE) return input;
  input.depth_kind =
      (flags & MF_DEPTH_REVERSED) != 0 ? temporal::Depth::kReversed : temporal::Depth::kForward;
  if ((flags & MF_DEPTH_INFINITE) == 0) input.planes = {given.near_plane, given.far_plane};
  return input;
}

namespace {

void read_inputs(const mf_denoise_job& given, const DenoiseSettings& settings, const Device& device,
                 DenoiseJob& job) {
  const auto read = [&](const mf_image* image, const char* name) { return read_image(image, name, device); };
  job.inputs = {read(given.input, "input")};
  check_guides(settings, given.albedo != nullptr, given.normal != nullptr);
  if (given.albedo != nullptr) job.inputs.push_back(read(given.albedo, "albedo"));
  if (given.normal != nullptr) job.inputs.push_back(read(given.normal, "normal"));
  job.temporal = read_temporal_input(settings, given, read);
  if (given.next_motion == nullptr) return;
  if (settings.temporal != Temporal::kWindow)
    fail(Fault::kInvalidArgument, "only a window takes next_motion");
  job.temporal->next_motion = read(given.next_motion, "next_motion");
}

struct CheckedJob {
  DenoiseJob job;
  int scale_use;
};

CheckedJob read_job(mf_denoiser& handle, const mf_denoise_job* pointer) {
  const mf_denoise_job given = read_struct(pointer, "job");
  const Device& device = *handle.device.device;
  DenoiseJob job{.input_scale = given.input_scale, .profile = given.profile != 0};
  const std::shared_ptr<Denoiser> denoiser = handle.denoiser.get();
  if (given.input != nullptr || denoiser->settings().temporal != Temporal::kWindow)
    read_inputs(given, denoiser->settings(), device, job);
  job.output = read_image(given.output, "output", device);
  job.keep_going = [&handle, progress = given.progress, user = given.progress_user](double fraction) {
    return (progress == nullptr || call_host(progress, user, fraction) != 0) && !handle.is_cancelled;
  };
  denoiser->check(job);
  return {job, read_enum(given.scale_use, MF_SCALE_HELD, "scale_use")};
}

Clearer claim_for_job(mf_denoiser& handle) {
  Clearer claimed = claim(handle.is_claimed, "denoiser");
  if (handle.in_frames != nullptr) handle.in_frames->instance().refuse_while_slicing();
  handle.is_cancelled = false;
  handle.is_running.set();
  return claimed;
}

void reach_images(DenoiseJob& job, Attempt& attempt) {
  for (Image& input : job.inputs) attempt.reads(input);
  if (job.temporal) {
    attempt.reads(job.temporal->depth);
    attempt.reads(job.temporal->motion);
    if (job.temporal->next_motion) attempt.reads(*job.temporal->next_motion);
    if (job.temporal->is_reset) attempt.starts_afresh();
  }
  // An alpha that the input lacks stays untouched.
  attempt.writes(job.output, std::min(job.output.channels, job.inputs.empty() ? 4 : job.inputs[0].channels));
  attempt.reports_to(job.keep_going);
}

DenoiseResult run_job(mf_denoiser& handle, const CheckedJob& checked) {
  const Clearer running(&handle.is_running);
  DenoiseJob job = checked.job;
  job.is_scale_held = handle.held_scale.is_held(job.input_scale, checked.scale_use);
  const bool is_window = handle.denoiser->settings().temporal == Temporal::kWindow;
  const DenoiseResult result = handle.denoiser.run(job, [&](DenoiseJob& copy, Attempt& attempt) {
    reach_images(copy, attempt);
    if (is_window) attempt.delays_output();
  });
  // A window that only gives out its last frames measures nothing.
  if (!job.inputs.empty()) handle.held_scale.note_report(result.input_scale);
  if (const uint64_t count = result.report.repaired_pixels; count != 0) {
    handle.device.warn(
        text("repaired ", count, " NaN, infinite or absurdly large pixel", count == 1 ? "" : "s"));
  }
  if (result.has_output && result.report.may_have_saturated &&
      !handle.denoiser->settings().overflows_halves())
    warn_of_saturation(handle.device, job.output);
  return result;
}

// Temporal stages follow the main network, and run whole.
Extent network_tile(const Plan& plan) {
  return std::find_if(
             plan.segments.rbegin(), plan.segments.rend(),
             [&](const Segment& segment) { return !runs_whole(plan.steps[segment.first()].operation); })
      ->tile;
}

void write_result(mf_denoise_result* pointer, const DenoiseResult& result) {
  if (pointer == nullptr) return;
  write_struct(pointer, "result",
               {.repaired_pixels = result.report.repaired_pixels,
                .input_scale = result.input_scale,
                .device_seconds = result.report.device_seconds,
                .has_output = result.has_output ? 1 : 0});
}

}  // namespace

mf_status mf_denoiser_create(mf_device* device, const mf_denoiser_options* options, mf_denoiser** denoiser) {
  return create_handle(denoiser, [&] {
    const mf_device& opened = required(device, "device");
    DenoiseSettings settings = read_denoise_settings(options, *opened.device);
    const mf_denoiser_options given = read_struct(options, "options");
    if (given.load_weights != nullptr) ask_for_weights(given, settings);
    return std::make_unique<mf_denoiser>(opened, settings);
  });
}

mf_status mf_list_weights(const mf_denoiser_options* options, const char* const** names, size_t* count) {
  thread_local std::vector<std::string> listed;
  thread_local std::vector<const char*> pointers;
  return guarded([&] {
    required(count, "count") = 0;
    required(names, "names") = nullptr;
    listed = needed_weights(read_choices(read_struct(options, "options")));
    pointers.clear();
    for (const std::string& name : listed) pointers.push_back(name.c_str());
    *names = pointers.data();
    *count = pointers.size();
  });
}

void mf_denoiser_release(mf_denoiser* denoiser) {
  mf_denoiser_cancel(denoiser);
  release_handle(denoiser);
}

mf_status mf_denoiser_run(mf_denoiser* denoiser, const mf_denoise_job* job, mf_denoise_result* result) {
  return guarded([&] {
    mf_denoiser& handle = required(denoiser, "denoiser");
    const CheckedJob checked = read_job(handle, job);
    if (result != nullptr) check_struct_size(result, "result");
    const Clearer claimed = claim_for_job(handle);
    write_result(result, run_job(handle, checked));
  });
}

mf_status mf_denoiser_start(mf_denoiser* denoiser, const mf_denoise_job* job) {
  return guarded([&] {
    mf_denoiser& handle = required(denoiser, "denoiser");
    const CheckedJob checked = read_job(handle, job);
    Clearer claimed = claim_for_job(handle);
    Clearer running(&handle.is_running);
    const std::scoped_lock lock(handle.started->mutex);
    handle.started->outcome =
        std::async(std::launch::async, [&handle, checked, host = DefaultFloats::host_state()] {
          const DefaultFloats floats(host);
          return run_job(handle, checked);
        });
    std::ignore = running.release();
    std::ignore = claimed.release();
  });
}

mf_status mf_denoiser_wait(mf_denoiser* denoiser, mf_denoise_result* result) {
  return guarded([&] {
    mf_denoiser& handle = required(denoiser, "denoiser");
    if (result != nullptr) check_struct_size(result, "result");
    std::unique_lock lock(handle.started->mutex);
    std::future<DenoiseResult> outcome = std::move(handle.started->outcome);
    lock.unlock();
    if (!outcome.valid()) fail(Fault::kInvalidArgument, "no job has been started");
    const Clearer claimed(&handle.is_claimed);
    write_result(result, outcome.get());
  });
}

int32_t mf_denoiser_is_running(const mf_denoiser* denoiser) {
  return denoiser != nullptr && denoiser->is_running.is_set() ? 1 : 0;
}

void mf_denoiser_cancel(mf_denoiser* denoiser) {
  if (denoiser != nullptr) denoiser->is_cancelled = true;
}

mf_status mf_denoiser_get_info(const mf_denoiser* denoiser, mf_denoiser_info* info) {
  return guarded([&] {
    const std::shared_ptr<Denoiser> held = required(denoiser, "denoiser").denoiser.get();
    Denoiser& inner = *held;
    const Extent image = inner.settings().extent;
    const Extent tile = network_tile(inner.instance().first().plan());
    size_t step_count = 0;
    for (const Instance* instance : inner.instances()) step_count += instance->steps().size();
    write_struct(info, "info",
                 {.weights = denoiser->weights_name.c_str(),
                  .precision = inner.settings().precision == ElementType::kFloat16 ? MF_PRECISION_FP16
                                                                                   : MF_PRECISION_FP32,
                  .tile_width = tile.width,
                  .tile_height = tile.height,
                  .tile_count = ceil_div(image.width, tile.width) * ceil_div(image.height, tile.height),
                  .memory_bytes = inner.memory_bytes(),
                  .step_count = step_count});
  });
}

mf_status mf_denoiser_get_step(const mf_denoiser* denoiser, size_t index, mf_step_info* info) {
  return guarded([&] {
    const std::shared_ptr<Denoiser> inner = required(denoiser, "denoiser").denoiser.get();
    size_t within = index;
    for (const Instance* instance : inner->instances()) {
      if (within < instance->steps().size())
        return write_step(info, denoiser->denoiser, *instance, within, denoiser->is_running.is_set());
      within -= instance->steps().size();
    }
    fail(Fault::kInvalidArgument, "there is no step number ", index);
  });
}
