#include "api/boundary.h"
#include "api/handles.h"
#include "base/files.h"
#include "effects/denoise/standard_weights.h"

using namespace mf;
using namespace mf::api;

namespace {

mf_tensor_info describe(const ModelInput& port) {
  mf_tensor_info info{.name = port.name.c_str(),
                      .type = public_type(port.type),
                      .rank = port.has_rank ? static_cast<int32_t>(port.shape.size()) : -1,
                      .is_fixed = port.is_fixed ? 1 : 0,
                      .bytes = port.has_rank ? size_of(port.type) : 0};
  std::ranges::fill(info.extent_names, "");
  for (size_t axis = 0; axis < port.shape.size(); ++axis) {
    info.extents[axis] = port.shape[axis];
    info.extent_names[axis] = port.extent_names[axis].c_str();
    // A size that overflows is refused when a runner is made.
    const auto extent = static_cast<uint64_t>(std::max<int64_t>(port.shape[axis], 0));
    info.bytes = extent != 0 && info.bytes <= SIZE_MAX / extent ? info.bytes * extent : 0;
  }
  return info;
}

mf_operator_info describe(const OperatorUse& use) {
  return {.name = use.name.c_str(),
          .node_count = use.node_count,
          .is_supported = use.is_supported ? 1 : 0,
          .note = use.note.c_str()};
}

}  // namespace

std::unique_ptr<mf_model> mf::api::model_handle(CheckedModel model) {
  return std::make_unique<mf_model>(std::make_shared<const CheckedModel>(std::move(model)));
}

mf_status mf_model_load_file(const char* path, mf_model** model) {
  return create_handle(model,
                       [&] { return model_handle(load_model(path_from_utf8(required_text(path, "path")))); });
}

mf_status mf_model_load_memory(const void* bytes, size_t size, mf_model** model) {
  return create_handle(model, [&] { return model_handle(load_model(read_bytes(bytes, size))); });
}

void mf_model_release(mf_model* model) { delete model; }

mf_status mf_model_get_info(const mf_model* model, mf_model_info* info) {
  return guarded([&] {
    const CheckedModel& checked = *required(model, "model").model;
    mf_model_info result{.format = checked.model.format.c_str(),
                         .topology = checked.model.topology.c_str(),
                         .input_channels = checked.input_channels,
                         .output_channels = checked.output_channels,
                         .layer_count = checked.layers.size(),
                         .parameters = checked.layers.empty() ? count_parameters(checked.model) : 0,
                         .input_count = checked.model.inputs.size(),
                         .output_count = checked.model.outputs.size(),
                         .operator_count = checked.operators.size(),
                         .opset = checked.model.opset};
    for (const LayerSummary& layer : checked.layers) {
      result.parameters += layer.parameters;
      result.multiply_adds_per_pixel += layer.multiply_adds_per_pixel;
    }
    write_struct(info, "info", result);
  });
}

mf_status mf_model_get_layer(const mf_model* model, size_t index, mf_layer_info* info) {
  return guarded([&] {
    const LayerSummary& layer = numbered(required(model, "model").model->layers, index, "layer");
    write_struct(info, "info",
                 {.name = layer.name.c_str(),
                  .operation = "Conv",
                  .weight_type = public_type(layer.weight_type),
                  .input_channels = layer.input_channels,
                  .output_channels = layer.output_channels,
                  .downscale = layer.downscale,
                  .parameters = layer.parameters,
                  .multiply_adds_per_pixel = layer.multiply_adds_per_pixel});
  });
}

mf_status mf_model_get_input(const mf_model* model, size_t index, mf_tensor_info* info) {
  return guarded([&] {
    write_struct(info, "info",
                 describe(numbered(required(model, "model").model->model.inputs, index, "input")));
  });
}

mf_status mf_model_get_output(const mf_model* model, size_t index, mf_tensor_info* info) {
  return guarded([&] {
    const Model& described = required(model, "model").model->model;
    write_struct(info, "info", describe(numbered(described.declared_outputs, index, "output")));
  });
}

mf_status mf_model_get_operator(const mf_model* model, size_t index, mf_operator_info* info) {
  return guarded([&] {
    write_struct(info, "info",
                 describe(numbered(required(model, "model").model->operators, index, "operator")));
  });
}

size_t mf_count_operators(void) {
  size_t count = 0;
  guarded([&] { count = supported_operators().size(); });
  return count;
}

mf_status mf_describe_operator(size_t index, mf_operator_info* info) {
  return guarded(
      [&] { write_struct(info, "info", describe(numbered(supported_operators(), index, "operator"))); });
}

const char* mf_weights_directory(void) {
  thread_local std::string directory;
  return guarded([] { directory = to_utf8(weights_directory()); }) == MF_OK ? directory.c_str() : "";
}
