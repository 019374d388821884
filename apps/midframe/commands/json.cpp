#include "commands/json.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/statistics.h"
#include "commands/bench.h"
#include "commands/denoise.h"
#include "commands/inspect.h"
#include "commands/models.h"
#include "commands/run.h"
#include "commands/upscale.h"
#include "support/names.h"

namespace midframe::tool {
namespace {

using Json = nlohmann::ordered_json;

// Pure ASCII, so that it is safe on a terminal too. Bytes that are not UTF-8 become U+FFFD.
void print(const Json& document) {
  std::cout << document.dump(2, ' ', true, Json::error_handler_t::replace) << '\n';
}

// Defined below every json_of, so that it sees them all.
template <class Item>
Json array_of(const std::vector<Item>& items);

Json null_if_empty(const std::string& value) { return value.empty() ? Json() : Json(value); }

Json json_of(const mf_device_info& device) {
  return {{"id", std::string(device.id)},
          {"kind", name_of(device.kind, kDeviceKinds)},
          {"name", std::string(device.name)},
          {"driver", std::string(device.driver)},
          {"threads", device.threads},
          {"fp16", device.has_fp16 != 0},
          {"matrices", device.has_matrices != 0},
          {"memory_bytes", device.memory_bytes}};
}

Json json_of(const mf_layer_info& layer) {
  return {{"name", layer.name},
          {"operation", layer.operation},
          {"type", name_of(layer.weight_type, kTypes)},
          {"input_channels", layer.input_channels},
          {"output_channels", layer.output_channels},
          {"downscale", layer.downscale},
          {"parameters", layer.parameters},
          {"multiply_adds_per_pixel", layer.multiply_adds_per_pixel}};
}

Json json_of(const ModelsReport::Entry& entry) {
  return {{"name", entry.weights->file_name},
          {"bytes", entry.weights->size},
          {"sha256", entry.weights->sha256},
          {"state", entry.state},
          {"added", entry.added}};
}

Json json_of(const LayerReport& layer) {
  return {{"width", layer.size.width},
          {"height", layer.size.height},
          {"layer", layer.layer},
          {"albedo", null_if_empty(layer.albedo)},
          {"normal", null_if_empty(layer.normal)},
          {"motion", null_if_empty(layer.motion)},
          {"depth", null_if_empty(layer.depth)},
          {"content", name_of(layer.content, kContents)},
          {"weights", layer.weights},
          {"precision", name_of(layer.precision, kPrecisions)},
          {"tile_count", layer.tile_count},
          {"input_scale", layer.result.input_scale},
          {"repaired_pixels", layer.result.repaired_pixels},
          {"device_ms", layer.result.device_seconds * 1e3}};
}

// Most frames have one layer, so the first one's figures stand in the frame too.
Json json_of(const FrameReport& frame) {
  Json result = {{"input", frame.input},
                 {"output", frame.output},
                 {"error", null_if_empty(frame.error)},
                 {"skipped", frame.is_skipped}};
  if (!frame.layers.empty()) result.update(json_of(frame.layers.front()));
  result["layers"] = array_of(frame.layers);
  return result;
}

Json json_of(const CheckFigures& check) {
  return {{"passed", check.failure.empty()},
          {"failure", null_if_empty(check.failure)},
          {"non_finite_values", check.non_finite_values},
          {"input_error", check.input_error},
          {"output_error", check.output_error},
          {"crop_error", check.crop_error},
          {"crop_outliers", check.crop_outliers}};
}

Json json_of(const StepTime& step, double peak_flops_per_second) {
  return {{"name", step.name},
          {"kernel", step.kernel},
          {"ms", step.seconds * 1e3},
          {"flops", step.flops},
          {"executed_flops", step.executed_flops},
          {"bytes", step.bytes},
          {"share_of_peak", step.per_second(step.executed_flops) / peak_flops_per_second}};
}

Json json_of(const Timing& timing) {
  Json result = {{"runs", timing.wall_seconds.size()},
                 {"median_ms", median(timing.wall_seconds) * 1e3},
                 {"p10_ms", quantile(timing.wall_seconds, 0.1) * 1e3},
                 {"p90_ms", quantile(timing.wall_seconds, 0.9) * 1e3},
                 {"min_ms", quantile(timing.wall_seconds, 0) * 1e3},
                 {"device_median_ms", median(timing.device_seconds) * 1e3},
                 {"peak_resident_bytes", timing.peak_resident_bytes}};
  if (!timing.steps.empty()) result["peak_flops_per_second"] = timing.peak_flops_per_second;
  for (const StepTime& step : timing.steps)
    result["steps"].push_back(json_of(step, timing.peak_flops_per_second));
  return result;
}

Json json_of(const BenchReport::Result& outcome) {
  const Measurement& m = outcome.measurement;
  Json result = {{"network", name_of(outcome.network, kNetworks)},
                 {"temporal", name_of(outcome.temporal, kTemporalModes)},
                 {"weights", m.weights},
                 {"precision", name_of(m.precision, kPrecisions)},
                 {"ready_ms", m.ready_seconds * 1e3},
                 {"memory_bytes", m.planned_bytes},
                 {"image_bytes", m.image_bytes},
                 {"tile_width", m.tile_width},
                 {"tile_height", m.tile_height},
                 {"tile_count", m.tile_count},
                 {"check", json_of(m.check)}};
  result.update(json_of(m.timing));
  return result;
}

// A free extent is its name, or null where it has none.
Json json_of(const mf_tensor_info& tensor) {
  Json shape = tensor.rank < 0 ? Json() : Json::array();
  for (int axis = 0; axis < tensor.rank; ++axis) {
    const int64_t extent = tensor.extents[axis];
    shape.push_back(extent == kFreeExtent ? null_if_empty(tensor.extent_names[axis]) : Json(extent));
  }
  Json counts = Json::array();
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (is_bounded(tensor, axis)) counts.push_back({{"axis", axis}, {"output", tensor.extent_names[axis]}});
  }
  Json result = {{"name", tensor.name},
                 {"type", name_of(tensor.type, kTypes)},
                 {"shape", shape},
                 {"fixed", tensor.is_fixed != 0}};
  if (tensor.is_state != 0) result["state"] = true;
  if (!counts.empty()) result["counts"] = counts;
  return result;
}

Json json_of(const mf_operator_info& used) {
  return {{"name", used.name},
          {"nodes", used.node_count},
          {"supported", used.is_supported != 0},
          {"note", null_if_empty(used.note)}};
}

Json json_of(const NamedArray& each) {
  return {{"name", each.name},
          {"type", name_of(each.array.type, kTypes)},
          {"shape", each.array.shape},
          {"file", null_if_empty(each.file)}};
}

Json json_of(const UpscaleReport::Frame& frame) {
  Json layers = Json::array();
  for (const auto& [colour, depth, motion] : frame.layers)
    layers.push_back({{"layer", colour}, {"depth", depth}, {"motion", motion}});
  return {{"frame", frame.number},
          {"input", frame.input},
          {"output", frame.output},
          {"layer", frame.layers.front().colour},
          {"depth", frame.layers.front().depth},
          {"motion", frame.layers.front().motion},
          {"layers", layers},
          {"jitter", {frame.jitter.x, frame.jitter.y}},
          {"device_ms", frame.device_seconds * 1e3}};
}

Json json_of_sizes(Size render, Size output) {
  return {{"render_width", render.width},
          {"render_height", render.height},
          {"width", output.width},
          {"height", output.height}};
}

Json json_of(const RunReport& report) {
  Json pictures = Json::array();
  for (const auto& [output, file, range] : report.pictures) {
    pictures.push_back(
        {{"name", report.outputs[output].name}, {"file", file}, {"range", {range.low, range.high}}});
  }
  return {{"device", json_of(report.device)},    {"inputs", array_of(report.inputs)},
          {"outputs", array_of(report.outputs)}, {"pictures", pictures},
          {"memory_bytes", report.memory_bytes}, {"device_ms", report.device_seconds * 1e3}};
}

// A benchmark that has one result.
void print_bench(const mf_device_info& device, double device_ready_seconds, Json result,
                 const Timing& timing) {
  result.update(json_of(timing));
  print({{"version", mf_version()},
         {"device", json_of(device)},
         {"device_ready_ms", device_ready_seconds * 1e3},
         {"results", Json::array({result})}});
}

template <class Item>
Json array_of(const std::vector<Item>& items) {
  Json result = Json::array();
  for (const Item& item : items) result.push_back(json_of(item));
  return result;
}

}  // namespace

void print_json(const std::vector<mf_device_info>& devices) { print({{"devices", array_of(devices)}}); }

void print_json(const BenchReport& report) {
  print({{"version", mf_version()},
         {"device", json_of(report.device)},
         {"device_ready_ms", report.device_ready_seconds * 1e3},
         {"width", report.size.width},
         {"height", report.size.height},
         {"results", array_of(report.results)}});
}

void print_json(const DenoiseReport& report) {
  print({{"device", json_of(report.device)}, {"frames", array_of(report.frames)}});
}

void print_json(const GraphBenchReport& report) {
  const GraphMeasurement& m = report.measurement;
  const Json result = {{"model", report.model},
                       {"precision", name_of(report.precision, kPrecisions)},
                       {"inputs", array_of(m.inputs)},
                       {"outputs", array_of(m.outputs)},
                       {"ready_ms", m.ready_seconds * 1e3},
                       {"memory_bytes", m.plan.memory_bytes},
                       {"step_count", m.plan.step_count},
                       {"flops", m.flops},
                       {"check", {{"passed", m.failure.empty()}, {"failure", null_if_empty(m.failure)}}}};
  print_bench(report.device, report.device_ready_seconds, result, m.timing);
}

void print_json(const GraphInspectReport& report) {
  const Model& model = report.file.model;
  Json lacking = Json::array();
  for (const mf_operator_info& used : model.operators()) {
    if (used.is_supported == 0) lacking.push_back(used.name);
  }
  Json plan;
  if (report.runner) {
    plan = {{"device", json_of(report.device)},
            {"precision", name_of(report.precision, kPrecisions)},
            {"inputs", array_of(report.runner->inputs())},
            {"outputs", array_of(report.runner->outputs())},
            {"flops", flops_of(*report.runner)},
            {"memory_bytes", report.runner->info().memory_bytes},
            {"step_count", report.runner->info().step_count}};
  }
  print({{"file", report.file.path},
         {"bytes", report.file.size},
         {"sha256", report.file.sha256},
         {"format", model.info().format},
         {"opset", model.info().opset},
         {"parameters", model.info().parameters},
         {"inputs", array_of(model.inputs())},
         {"outputs", array_of(model.outputs())},
         {"operators", array_of(model.operators())},
         {"unsupported", lacking},
         {"plan", plan},
         {"obstacle", null_if_empty(report.obstacle)}});
}

void print_json(const InspectReport& report) {
  const mf_model_info model = report.file.model.info();
  print({{"file", report.file.path},
         {"bytes", report.file.size},
         {"sha256", report.file.sha256},
         {"standard_name", null_if_empty(report.standard_name)},
         {"format", model.format},
         {"topology", model.topology},
         {"input_channels", model.input_channels},
         {"output_channels", model.output_channels},
         {"parameters", model.parameters},
         {"multiply_adds_per_pixel", model.multiply_adds_per_pixel},
         {"plan",
          {{"width", report.size.width},
           {"height", report.size.height},
           {"device", json_of(report.device)},
           {"precision", name_of(report.plan.precision, kPrecisions)},
           {"flops", report.flops},
           {"memory_bytes", report.plan.memory_bytes},
           {"tile_width", report.plan.tile_width},
           {"tile_height", report.plan.tile_height},
           {"tile_count", report.plan.tile_count}}},
         {"layers", array_of(report.file.model.layers())}});
}

void print_json(const ModelsReport& report) {
  Json upscaler = json_of(report.upscaler);
  upscaler["licence"] = upscaler_licence();
  print({{"directory", report.directory}, {"weights", array_of(report.entries)}, {"upscaler", upscaler}});
}

void print_json(const RunReport& report) { print(json_of(report)); }

void print_json(const RunSequenceReport& report) {
  Json frames = Json::array();
  for (const RunReport& one : report.frames) {
    Json entry = {{"frame", one.frame}, {"error", null_if_empty(one.error)}};
    if (one.error.empty()) entry.update(json_of(one));
    frames.push_back(entry);
  }
  print({{"frames", frames}});
}

void print_json(const UpscaleReport& report) {
  Json result = {{"device", json_of(report.device)}};
  result.update(json_of_sizes(report.render_size, report.output_size));
  result.update({{"memory_bytes", report.memory_bytes}, {"frames", array_of(report.frames)}});
  print(result);
}

void print_json(const UpscalerBenchReport& report) {
  const UpscalerMeasurement& m = report.measurement;
  Json result = json_of_sizes(m.render_size, m.output_size);
  result.update({{"ready_ms", m.ready_seconds * 1e3},
                 {"memory_bytes", m.plan.memory_bytes},
                 {"check",
                  {{"passed", m.check.failure.empty()},
                   {"failure", null_if_empty(m.check.failure)},
                   {"psnr", m.check.psnr},
                   {"bilinear_psnr", m.check.bilinear_psnr}}}});
  print_bench(report.device, report.device_ready_seconds, result, m.timing);
}

}  // namespace midframe::tool
