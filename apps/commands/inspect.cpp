#include "commands/inspect.h"

#include <cmath>

#include "commands/json.h"
#include "commands/names.h"
#include "support/console.h"
#include "support/failure.h"
#include "weights/catalogue.h"

namespace midframe::tool {
namespace {

void print_summary(const InspectReport& report) {
  const mf_model_info model = report.file.model.info();
  const mf_denoiser_info& plan = report.plan;
  const std::string size = text(report.size.width, 'x', report.size.height);
  print_table(
      "ll",
      {{"file", text(report.file.path, " (", model.format, ", ", with_commas(report.file.size), " bytes)")},
       {"sha256", report.file.sha256},
       {"known as", report.standard_name.empty() ? "none of the standard weights" : report.standard_name},
       {"topology", text(model.topology, ", ", model.layer_count, " layers, ", model.input_channels,
                         " channels in, ", model.output_channels, " out")},
       {"parameters", with_commas(model.parameters)},
       {"cost", text(with_commas(std::llround(model.multiply_adds_per_pixel)), " multiply-adds a pixel; ",
                     decimals(report.flops / 1e9, 1), " GFLOP at ", size)},
       {"planned memory", text(megabytes(plan.memory_bytes), " at ", size, " on ", report.device.id, " in ",
                               name_of(plan.precision, kPrecisions))},
       {"tiles", text(plan.tile_count, " of ", plan.tile_width, 'x', plan.tile_height)}});
}

void print_layers(const Model& model) {
  std::vector<TableRow> rows = {
      {"layer", "operation", "type", "scale", "in", "out", "parameters", "multiply-adds a pixel"}};
  for (const mf_layer_info& layer : model.layers()) {
    rows.push_back({layer.name, layer.operation, name_of(layer.weight_type, kTypes),
                    layer.downscale == 1 ? "1" : text("1/", layer.downscale), text(layer.input_channels),
                    text(layer.output_channels), with_commas(layer.parameters),
                    with_commas(std::llround(layer.multiply_adds_per_pixel))});
  }
  print_table("llllrrrr", rows);
}

}  // namespace

int run_inspect(const InspectRequest& request) {
  const ModelFile file = load_model_file(request.model);
  const mf_denoiser_options options{.width = request.size.width,
                                    .height = request.size.height,
                                    .guides = guides_of(file),
                                    .precision = request.device.precision,
                                    .max_memory_bytes = request.device.max_memory_bytes,
                                    .model = file.model.get()};
  const Device device = open_device(request.device);
  const Denoiser denoiser = naming_failures(file.path, [&] { return Denoiser(device, options); });
  const StandardWeights* standard = find_weights_by_hash(file.sha256);
  const InspectReport report{
      .file = file,
      .standard_name = std::string(standard != nullptr ? standard->file_name : ""),
      .size = request.size,
      .flops = 2 * file.model.info().multiply_adds_per_pixel * request.size.width * request.size.height,
      .device = device.info(),
      .plan = denoiser.info()};
  if (request.json) {
    print_json(report);
  } else {
    print_summary(report);
    print_line("");
    print_layers(file.model);
  }
  return kExitSuccess;
}

}  // namespace midframe::tool
