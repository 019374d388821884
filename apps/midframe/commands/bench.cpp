#include "commands/bench.h"

#include "bench/resident_memory.h"
#include "bench/statistics.h"
#include "bench/timing_report.h"
#include "commands/json.h"
#include "commands/model_file.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/output_file.h"
#include "support/stopwatch.h"
#include "weights/catalogue.h"

namespace midframe::tool {
namespace {

mf_denoiser_options options_for(Network network, Size size, const BenchRequest& request) {
  return {.width = size.width,
          .height = size.height,
          .content = MF_CONTENT_HDR,
          .guides = MF_GUIDES_ALBEDO_NORMAL,
          .guide_noise = network == Network::kLarge ? MF_GUIDE_CLEAN : MF_GUIDE_NOISY,
          .quality = network == Network::kSmall ? MF_QUALITY_FAST : MF_QUALITY_HIGH,
          .precision = request.device.precision,
          .max_memory_bytes = request.device.max_memory_bytes};
}

std::string title_of(const BenchReport::Result& result) {
  std::string title(name_of(result.network, kNetworks));
  return result.temporal == MF_TEMPORAL_OFF ? title
                                            : text(name_of(result.temporal, kTemporalModes), ' ', title);
}

void print_result(const BenchReport::Result& result, const Measurement& alone, Size size) {
  const Measurement& m = result.measurement;
  print_line("");
  print_line(text(title_of(result), ": ", m.weights, ", ", size.width, 'x', size.height, ", ",
                  name_of(m.precision, kPrecisions)));
  print_timing(m.timing, m.ready_seconds,
               {{"  planned memory",
                 text(megabytes(m.planned_bytes), ", beside ", megabytes(m.image_bytes), " of images")},
                {"  tiles", text(m.tile_count, " of ", m.tile_width, 'x', m.tile_height)},
                {"  check", text(m.check.failure.empty() ? "passed" : "FAILED", "; noise ",
                                 decimals(m.check.input_error, 4), " -> ", decimals(m.check.output_error, 4),
                                 ", mean error against the CPU ", decimals(m.check.crop_error, 6))}});
  if (result.temporal == MF_TEMPORAL_OFF) return;
  print_line(text(
      "  against a single frame: ",
      decimals(median(m.timing.wall_seconds) / median(alone.timing.wall_seconds), 2), "x in wall time, ",
      decimals(median(m.timing.device_seconds) / median(alone.timing.device_seconds), 2), "x on the device"));
}

void print_result(const GraphBenchReport& report) {
  const GraphMeasurement& m = report.measurement;
  std::vector<TableRow> rows = {
      {"  planned memory", megabytes(m.plan.memory_bytes)},
      {"  work", text(m.plan.step_count, " steps, ", decimals(m.flops / 1e9, 2), " GFLOP")},
      {"  check", m.failure.empty() ? "passed" : "FAILED"}};
  for (const NamedArray& input : m.inputs) {
    rows.push_back({"  input", text(input.name, ' ', describe(input.array.shape), ", ",
                                    input.file.empty() ? "generated" : input.file)});
  }
  print_line("");
  print_line(text(report.model, ", ", name_of(report.precision, kPrecisions)));
  print_timing(m.timing, m.ready_seconds, rows);
}

void print_result(const UpscalerBenchReport& report) {
  const UpscalerMeasurement& m = report.measurement;
  print_line("");
  print_line(text("upscaler: ", describe(m.render_size), " to ", describe(m.output_size)));
  print_timing(
      m.timing, m.ready_seconds,
      {{"  planned memory", megabytes(m.plan.memory_bytes)},
       {"  check", text(m.check.failure.empty() ? "passed" : "FAILED", "; ", decimals(m.check.psnr, 2),
                        " dB, where bilinear has ", decimals(m.check.bilinear_psnr, 2))}});
}

struct OpenedDevice {
  Device device;
  double seconds;
};

OpenedDevice open_and_announce(const BenchRequest& request) {
  const Stopwatch opening;
  OpenedDevice opened{open_device(request.device), opening.seconds()};
  if (!request.json) print_device(opened.device.info(), opened.seconds);
  return opened;
}

int bench_graph(const BenchRequest& request) {
  check_for_graph(request.device);
  const Model model = open_model(request.graph.model);
  require_supported(model, request.graph.model);
  std::vector<NamedArray> inputs = gather_inputs(model, request.graph, request.size, Absent::kGenerate);
  const auto [device, seconds] = open_and_announce(request);
  const mf_precision precision = request.device.precision;
  GraphBenchReport report{
      device.info(), seconds, request.graph.model, precision,
      measure_graph(device, model, request.graph, precision, std::move(inputs), request.timing)};
  report.device = device.info();  // A GPU may have given way to the CPU.
  if (!request.output_folder.empty()) {
    place_outputs(report.measurement.outputs, request.output_folder);
    const std::vector<std::string> read = files_read(request.graph, report.measurement.inputs);
    for (const NamedArray& output : report.measurement.outputs)
      refuse_to_replace(read, output.file, "choose another --output-dir");
    write_outputs(report.measurement.outputs);
  }
  request.json ? print_json(report) : print_result(report);
  if (!report.measurement.failure.empty()) fail(report.model, ": ", report.measurement.failure);
  return kExitSuccess;
}

int bench_upscaler(const BenchRequest& request) {
  check_for_graph(request.device);
  require(request.device.precision == MF_PRECISION_AUTO, "--precision is not for the upscaler");
  const std::string path =
      find_model(request.graph.model.empty() ? std::string(kUpscalerName) : request.graph.model);
  const Model model(path);
  const OpenedDevice opened = open_and_announce(request);
  UpscalerBenchReport report{opened.device.info(), opened.seconds, naming_failures(path, [&] {
                               return measure_upscaler(opened.device, model,
                                                       request.size.value_or(kDefaultSize), request.scale,
                                                       request.timing);
                             })};
  report.device = opened.device.info();  // A GPU may have given way to the CPU.
  request.json ? print_json(report) : print_result(report);
  if (const std::string& failure = report.measurement.check.failure; !failure.empty())
    fail("the upscaler's output is wrong: ", failure);
  return kExitSuccess;
}

int bench_denoiser(const BenchRequest& request) {
  check_for_denoiser(request.device);
  const auto [device, seconds] = open_and_announce(request);
  BenchReport report{
      .device = device.info(), .device_ready_seconds = seconds, .size = request.size.value_or(kDefaultSize)};
  int status = kExitSuccess;
  for (const Network network : request.networks.empty() ? std::vector{Network::kBase} : request.networks) {
    const size_t alone = report.results.size();
    for (const auto& [name, temporal] : std::span(kTemporalModes).first(request.adds_temporal ? 3 : 1)) {
      if (!report.results.empty()) reset_peak_resident_bytes();
      mf_denoiser_options options = options_for(network, report.size, request);
      options.temporal = temporal;
      const BenchReport::Result& result =
          report.results.emplace_back(network, temporal, measure(device, options, request.timing));
      if (!request.json) print_result(result, report.results[alone].measurement, report.size);
      if (const std::string& failure = result.measurement.check.failure; !failure.empty()) {
        print_error(text("the ", title_of(result), " network's output is wrong: ", failure));
        status = kExitFailedJob;
      }
    }
  }
  report.device = device.info();  // A GPU may have given way to the CPU.
  if (request.json) print_json(report);
  return status;
}

}  // namespace

int run_bench(const BenchRequest& request) {
  if (request.upscales) return bench_upscaler(request);
  return request.graph.model.empty() ? bench_denoiser(request) : bench_graph(request);
}

}  // namespace midframe::tool
