#include "commands/bench.h"

#include "bench/resident_memory.h"
#include "bench/statistics.h"
#include "commands/json.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/stopwatch.h"

namespace midframe::tool {
namespace {

// Three decimals where a GPU needs them, and fewer where they would be noise.
std::string milliseconds(double seconds) { return decimals(seconds * 1e3, seconds < 0.1 ? 3 : 1); }

std::string percent(double fraction) { return decimals(fraction * 100, 1) + '%'; }

mf_denoiser_options options_for(Network network, const BenchRequest& request) {
  return {.width = request.size.width,
          .height = request.size.height,
          .content = MF_CONTENT_HDR,
          .guides = MF_GUIDES_ALBEDO_NORMAL,
          .guide_noise = network == Network::kLarge ? MF_GUIDE_CLEAN : MF_GUIDE_NOISY,
          .quality = network == Network::kSmall ? MF_QUALITY_FAST : MF_QUALITY_HIGH,
          .precision = request.device.precision,
          .max_memory_bytes = request.device.max_memory_bytes};
}

void print_device(const BenchReport& report) {
  const mf_device_info& device = report.device;
  const std::string features = device.kind == MF_DEVICE_CPU ? text("threads: ", device.threads)
                               : device.has_matrices != 0   ? "matrix kernels"
                                                            : "portable kernels";
  print_line(text(device.id, ": ", device.name, " (", device.driver, "; ", features, "), opened in ",
                  milliseconds(report.device_ready_seconds), " ms"));
}

void print_profile(const Measurement& measurement) {
  StepTime total{"total", "", 0, 0, 0, 0};
  for (const StepTime& step : measurement.steps) {
    total.seconds += step.seconds;
    total.flops += step.flops;
    total.executed_flops += step.executed_flops;
    total.bytes += step.bytes;
  }
  const auto row_of = [&](const StepTime& step) -> TableRow {
    return {"  " + step.name,
            step.kernel,
            milliseconds(step.seconds),
            percent(total.per_second(step.seconds)),
            decimals(step.per_second(step.flops) / 1e9, 1),
            decimals(step.per_second(step.executed_flops) / 1e9, 1),
            percent(step.per_second(step.executed_flops) / measurement.peak_flops_per_second),
            decimals(step.per_second(step.bytes) / 1e9, 1)};
  };
  std::vector<TableRow> rows = {
      {"  step", "kernel", "ms", "of time", "GFLOP/s", "executed", "of peak", "GB/s"}};
  for (const StepTime& step : measurement.steps) rows.push_back(row_of(step));
  rows.push_back(row_of(total));
  print_line("");
  print_table("llrrrrrr", rows);
  print_line(text("  measured peak: ", decimals(measurement.peak_flops_per_second / 1e9, 1), " GFLOP/s"));
}

void print_result(const BenchReport::Result& result, Size size) {
  const Measurement& m = result.measurement;
  print_line("");
  print_line(text(name_of(result.network, kNetworks), ": ", m.weights, ", ", size.width, 'x', size.height,
                  ", ", name_of(m.precision, kPrecisions)));
  print_table(
      "ll", {{"  time", text(milliseconds(median(m.wall_seconds)), " ms, the median of ",
                             m.wall_seconds.size(), "; p10-p90 ", milliseconds(quantile(m.wall_seconds, 0.1)),
                             '-', milliseconds(quantile(m.wall_seconds, 0.9)), ", min ",
                             milliseconds(quantile(m.wall_seconds, 0)))},
             {"  on the device", milliseconds(median(m.device_seconds)) + " ms"},
             {"  ready in", milliseconds(m.ready_seconds) + " ms"},
             {"  planned memory",
              text(megabytes(m.planned_bytes), ", beside ", megabytes(m.image_bytes), " of images")},
             {"  peak resident", megabytes(m.peak_resident_bytes)},
             {"  tiles", text(m.tile_count, " of ", m.tile_width, 'x', m.tile_height)},
             {"  check", text(m.check.failure.empty() ? "passed" : "FAILED", "; noise ",
                              decimals(m.check.input_error, 4), " -> ", decimals(m.check.output_error, 4),
                              ", mean error against the CPU ", decimals(m.check.crop_error, 6))}});
  if (!m.steps.empty()) print_profile(m);
}

}  // namespace

int run_bench(const BenchRequest& request) {
  const Stopwatch opening;
  const Device device = open_device(request.device);
  BenchReport report{
      .device = device.info(), .device_ready_seconds = opening.seconds(), .size = request.size};
  if (!request.json) print_device(report);

  int status = kExitSuccess;
  for (const Network network : request.networks.empty() ? std::vector{Network::kBase} : request.networks) {
    if (!report.results.empty()) reset_peak_resident_bytes();
    report.results.push_back(
        {network, measure(device, options_for(network, request), request.runs, request.profile)});
    if (!request.json) print_result(report.results.back(), request.size);
    if (const std::string& failure = report.results.back().measurement.check.failure; !failure.empty()) {
      print_error(text("the ", name_of(network, kNetworks), " network's output is wrong: ", failure));
      status = kExitFailedJob;
    }
  }
  if (request.json) print_json(report);
  return status;
}

}  // namespace midframe::tool
