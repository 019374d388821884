#include "bench/measure.h"

#include <algorithm>

#include "bench/scene.h"
#include "bench/workload.h"
#include "support/stopwatch.h"

namespace midframe::tool {
namespace {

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
  Denoiser(Device("cpu"), options)
      .run({.input = &color,
            .albedo = &albedo,
            .normal = &normal,
            .output = &output,
            .input_scale = input_scale});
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

    const auto run = [&](bool profile) {
      mf_denoise_job job = workload.job();
      job.profile = profile ? 1 : 0;
      const mf_denoise_result result = denoiser.run(job);
      input_scale = result.input_scale;
      return result.device_seconds;
    };
    const TimedJob job{run, [&] { workload.poison_output(); }, [&] { return denoiser.steps(); }};
    measurement.timing = time_job(job, timing);
    scan_output(workload, options.width, options.height, check);
    add_profile(job, timing, device, info.precision, measurement.timing);
  }  // The check's own denoiser must not add to the process's peak memory.
  measurement.check = check.judge(denoise_on_cpu(options, check.reference_window(), input_scale));
  return measurement;
}

}  // namespace midframe::tool
