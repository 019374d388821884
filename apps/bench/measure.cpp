#include "bench/measure.h"

#include <algorithm>

#include "bench/resident_memory.h"
#include "bench/scene.h"
#include "bench/statistics.h"
#include "bench/workload.h"
#include "support/console.h"
#include "support/interrupt.h"
#include "support/stopwatch.h"

namespace midframe::tool {
namespace {

// A GPU takes most of a second to reach its working clock.
constexpr double kWarmUpSeconds = 1;
// Five runs give a median that one disturbance cannot move; a thousand give all the precision there is.
constexpr double kTimedSeconds = 2;
constexpr double kLeastRuns = 5;
constexpr double kMostRuns = 1000;
constexpr int kMostProfiledRuns = 15;

// Timed runs have no progress callback, which might change how the work is submitted. So Ctrl-C waits for a
// run.
mf_denoise_result run_once(Denoiser& denoiser, const mf_denoise_job& job) {
  stop_if_interrupted();
  return denoiser.run(job);
}

// Returns the time of one run.
double warm_up(Denoiser& denoiser, const mf_denoise_job& job) {
  const Stopwatch stopwatch;
  int runs = 0;
  for (; stopwatch.seconds() < kWarmUpSeconds || runs == 0; ++runs) run_once(denoiser, job);
  return stopwatch.seconds() / runs;
}

// Returns the input scale that was used.
float time_runs(Denoiser& denoiser, Workload& workload, int runs, Measurement& measurement) {
  ProgressBar progress("timing");
  mf_denoise_result result{};
  for (int i = 0; i < runs; ++i) {
    if (i == runs - 1) workload.poison_output();
    const Stopwatch stopwatch;
    result = run_once(denoiser, workload.job());
    measurement.wall_seconds.push_back(stopwatch.seconds());
    measurement.device_seconds.push_back(result.device_seconds);
    progress.update(static_cast<double>(i + 1) / runs);
  }
  return result.input_scale;
}

void scan_output(const Workload& workload, int width, int height, OutputCheck& check) {
  std::vector<float> band;
  for (int y = 0; y < height; y += kBandRows) {
    band.resize(size_t{3} * width * std::min(kBandRows, height - y));
    workload.read_output_rows(y, band);
    check.add_rows(band);
  }
}

std::vector<StepTime> profile_steps(Denoiser& denoiser, mf_denoise_job job, int runs) {
  job.profile = 1;
  std::vector<std::vector<double>> seconds(denoiser.info().step_count);
  for (int run = 0; run < runs; ++run) {
    run_once(denoiser, job);
    const std::vector<mf_step_info> steps = denoiser.steps();
    for (size_t i = 0; i < steps.size(); ++i) seconds[i].push_back(steps[i].seconds);
  }
  std::vector<StepTime> times;
  for (const mf_step_info& step : denoiser.steps()) {
    times.push_back(
        {step.name, step.kernel, median(seconds[times.size()]), step.flops, step.executed_flops, step.bytes});
  }
  return times;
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
  Denoiser(Device("cpu"), options)
      .run({.input = &color,
            .albedo = &albedo,
            .normal = &normal,
            .output = &output,
            .input_scale = input_scale});
  return result;
}

}  // namespace

Measurement measure(const Device& device, const mf_denoiser_options& options, int runs, bool profile) {
  Measurement measurement;
  OutputCheck check(options.width, options.height);
  float input_scale = 0;
  {
    const Stopwatch creation;
    Denoiser denoiser(device, options);
    const double ready_seconds = creation.seconds();
    Workload workload(device, options.width, options.height);
    const mf_denoiser_info info = denoiser.info();
    measurement = {.weights = info.weights,
                   .precision = info.precision,
                   .tile_width = info.tile_width,
                   .tile_height = info.tile_height,
                   .tile_count = info.tile_count,
                   .ready_seconds = ready_seconds,
                   .planned_bytes = info.memory_bytes,
                   .image_bytes = workload.bytes()};

    const double run_seconds = warm_up(denoiser, workload.job());
    if (runs == 0) runs = static_cast<int>(std::clamp(kTimedSeconds / run_seconds, kLeastRuns, kMostRuns));
    input_scale = time_runs(denoiser, workload, runs, measurement);
    measurement.peak_resident_bytes = peak_resident_bytes();
    scan_output(workload, options.width, options.height, check);
    if (profile) {
      // The device sat idle during the scan.
      if (device.info().kind != MF_DEVICE_CPU) warm_up(denoiser, workload.job());
      measurement.steps = profile_steps(denoiser, workload.job(), std::min(runs, kMostProfiledRuns));
      measurement.peak_flops_per_second = device.measure_peak(info.precision);
    }
  }  // The check's own denoiser must not add to the process's peak memory.
  measurement.check = check.judge(denoise_on_cpu(options, check.reference_window(), input_scale));
  return measurement;
}

}  // namespace midframe::tool
