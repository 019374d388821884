#include "bench/measure.h"

#include <algorithm>

#include "bench/scene.h"
#include "bench/workload.h"
#include "support/stopwatch.h"

namespace midframe::tool {
namespace {

// The frames that the checked one has behind it.
int frames_before(mf_temporal temporal) {
  return temporal == MF_TEMPORAL_WINDOW ? 2 * MF_WINDOW_RADIUS : temporal == MF_TEMPORAL_CAUSAL ? 1 : 0;
}

void scan_output(const Workload& workload, int width, int height, OutputCheck& check) {
  std::vector<float> band;
  for (int y = 0; y < height; y += kBandRows) {
    band.resize(size_t{3} * width * std::min(kBandRows, height - y));
    workload.read_output_rows(y, band);
    check.add_rows(band);
  }
}

std::vector<float> denoise_on_cpu(const mf_denoiser_options& timed, const Window& window, float input_scale) {
  std::vector<ScenePixel> pixels;
  pixels.reserve(window.pixel_count());
  for (int y = window.y; y < window.y + window.height; ++y) {
    for (int x = window.x; x < window.x + window.width; ++x) {
      pixels.push_back(scene_pixel(x, y, timed.width, timed.height));
    }
  }
  const auto view_of = [&](const Float3& first) {
    mf_image view = image(first.data(), window.width, window.height, 3);
    view.pixel_stride = sizeof(ScenePixel);
    return view;
  };
  const mf_image color = view_of(pixels.front().color);
  const mf_image albedo = view_of(pixels.front().albedo);
  const mf_image normal = view_of(pixels.front().normal);
  std::vector<float> result(pixels.size() * 3);
  const mf_image output = image(result.data(), window.width, window.height, 3);

  mf_denoiser_options options = timed;
  options.width = window.width;
  options.height = window.height;
  options.precision = MF_PRECISION_FP32;
  options.max_memory_bytes = 0;
  const std::vector passes(pixels.size(), kSteadyPasses);
  const mf_image motion = image(passes.data(), window.width, window.height, 3);
  mf_image depth = image(&passes.front()[2], window.width, window.height, 1);
  depth.pixel_stride = sizeof(kSteadyPasses);
  mf_denoise_job job{
      .input = &color, .albedo = &albedo, .normal = &normal, .output = &output, .input_scale = input_scale};
  if (options.temporal != MF_TEMPORAL_OFF) {
    job.depth = &depth;
    job.motion = &motion;
    job.frame = &kSteadyFrame;
  }
  Denoiser denoiser(Device("cpu"), options);
  for (int frame = 0; frame <= frames_before(options.temporal); ++frame) denoiser.run(job);
  return result;
}

}  // namespace

Measurement measure(const Device& device, const mf_denoiser_options& options, const TimingRequest& timing) {
  Measurement measurement;
  OutputCheck check(options.width, options.height);
  float input_scale = 0;
  {
    const Stopwatch creation;
    Denoiser denoiser(device, options);
    const double ready_seconds = creation.seconds();
    Workload workload(device, options.width, options.height, options.temporal != MF_TEMPORAL_OFF);
    const mf_denoiser_info info = denoiser.info();
    measurement = {.weights = info.weights,
                   .precision = info.precision,
                   .tile_width = info.tile_width,
                   .tile_height = info.tile_height,
                   .tile_count = info.tile_count,
                   .ready_seconds = ready_seconds,
                   .planned_bytes = info.memory_bytes,
                   .image_bytes = workload.bytes()};

    const auto run = [&](bool profile) {
      mf_denoise_job job = workload.job();
      job.profile = profile ? 1 : 0;
      const mf_denoise_result result = denoiser.run(job);
      input_scale = result.input_scale;
      return result.device_seconds;
    };
    const auto before_last_run = [&] {
      // A causal result depends on every frame since the last reset.
      if (options.temporal == MF_TEMPORAL_CAUSAL) {
        mf_temporal_frame cut = kSteadyFrame;
        cut.reset = 1;
        mf_denoise_job first = workload.job();
        first.frame = &cut;
        denoiser.run(first);
      }
      workload.poison_output();
    };
    for (int frame = 0; frame < frames_before(options.temporal); ++frame) run(false);
    const TimedJob job{run, before_last_run, [&] { return denoiser.steps(); }};
    measurement.timing = time_job(job, timing);
    scan_output(workload, options.width, options.height, check);
    add_profile(job, timing, device, info.precision, measurement.timing);
  }  // The check's own denoiser must not add to the process's peak memory.
  measurement.check = check.judge(denoise_on_cpu(options, check.reference_window(), input_scale));
  return measurement;
}

}  // namespace midframe::tool
