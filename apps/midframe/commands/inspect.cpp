#include "commands/inspect.h"

#include <cmath>

#include "commands/json.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/names.h"
#include "weights/catalogue.h"

namespace midframe::tool {
namespace {

void print_summary(const InspectReport& report) {
  const mf_model_info model = report.file.model.info();
  const mf_denoiser_info& plan = report.plan;
  const std::string size = describe(report.size);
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

int inspect_denoiser(const InspectRequest& request, const ModelFile& file) {
  check_for_denoiser(request.device);
  const Size size = request.size.value_or(kDefaultSize);
  const mf_denoiser_options options{.width = size.width,
                                    .height = size.height,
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
      .size = size,
      .flops = 2 * file.model.info().multiply_adds_per_pixel * size.width * size.height,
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

void print_tensors(const GraphInspectReport& report) {
  std::vector<TableRow> rows;
  const auto add_rows = [&](const char* kind, const std::vector<mf_tensor_info>& declared,
                            const std::vector<mf_tensor_info>& planned) {
    for (const mf_tensor_info& tensor : declared) {
      std::string shape = describe_shape(tensor);
      const auto found = std::ranges::find(planned, std::string_view(tensor.name), &mf_tensor_info::name);
      if (found != planned.end() && describe_shape(*found) != shape)
        shape += ", planned as " + describe_shape(*found);
      if (found != planned.end() && found->is_state != 0) shape += "; state";
      if (tensor.is_fixed != 0) shape += "; its elements are fixed with the plan";
      rows.push_back({kind, tensor.name, name_of(tensor.type, kTypes), shape});
    }
    for (const mf_tensor_info& tensor : planned) {
      if (tensor.is_count != 0)
        rows.push_back({"count", tensor.name, name_of(tensor.type, kTypes),
                        "for recordings; negative if a check fails"});
    }
  };
  const std::vector<mf_tensor_info> none;
  add_rows("input", report.file.model.inputs(), report.runner ? report.runner->inputs() : none);
  add_rows("output", report.file.model.outputs(), report.runner ? report.runner->outputs() : none);
  print_table("llll", rows);
}

void print_operators(const Model& model) {
  std::vector<TableRow> rows = {{"operator", "nodes", ""}};
  for (const mf_operator_info& used : model.operators()) {
    const std::string verdict = *used.note == '\0' ? "LACKING" : text("LACKING: ", used.note);
    rows.push_back({used.name, text(used.node_count), used.is_supported != 0 ? "" : verdict});
  }
  print_table("lrl", rows);
}

std::string describe_plan(const GraphInspectReport& report) {
  if (!report.runner) return "none: " + report.obstacle;
  const mf_runner_info plan = report.runner->info();
  return text(plan.step_count, " steps, ", decimals(flops_of(*report.runner) / 1e9, 2), " GFLOP and ",
              megabytes(plan.memory_bytes), " on ", report.device.id, " in ",
              name_of(report.precision, kPrecisions), " precision");
}

void print_report(const GraphInspectReport& report) {
  const mf_model_info model = report.file.model.info();
  const std::string format = model.opset == 0 ? model.format : text(model.format, ", opset ", model.opset);
  print_table("ll",
              {{"file", text(report.file.path, " (", format, ", ", with_commas(report.file.size), " bytes)")},
               {"sha256", report.file.sha256},
               {"parameters", with_commas(model.parameters)},
               {"plan", describe_plan(report)}});
  print_line("");
  print_tensors(report);
  print_line("");
  print_operators(report.file.model);
}

// Some of what a model needs shows only once its shapes are known, so this plans it too.
int inspect_graph(const InspectRequest& request, const ModelFile& file) {
  check_for_graph(request.device);
  const Device device = open_device(request.device);
  GraphInspectReport report{.file = file, .precision = request.device.precision, .device = device.info()};
  try {
    require_supported(file.model, file.path);
    const std::vector<NamedArray> inputs =
        gather_inputs(file.model, request.graph, request.size, Absent::kAssumeShape);
    report.runner = make_runner(device, file.model, request.graph, report.precision, inputs);
    report.device = device.info();  // A GPU may have given way to the CPU.
  } catch (const Failure& failure) {
    report.obstacle = failure.what();
    if (report.obstacle.starts_with(file.path + ": ")) report.obstacle.erase(0, file.path.size() + 2);
  }
  request.json ? print_json(report) : print_report(report);
  return kExitSuccess;
}

}  // namespace

int run_inspect(const InspectRequest& request) {
  const ModelFile file = load_model_file(request.graph.model);
  const bool is_denoiser = std::string_view(file.model.info().format) == "tza";
  return is_denoiser ? inspect_denoiser(request, file) : inspect_graph(request, file);
}

}  // namespace midframe::tool
