#include "api/boundary.h"
#include "api/handles.h"
#include "base/files.h"
#include "denoise/standard_weights.h"

using namespace mf;
using namespace mf::api;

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
                         .layer_count = checked.layers.size()};
    for (const LayerSummary& layer : checked.layers) {
      result.parameters += layer.parameters;
      result.multiply_adds_per_pixel += layer.multiply_adds_per_pixel;
    }
    write_struct(info, "info", result);
  });
}

mf_status mf_model_get_layer(const mf_model* model, size_t index, mf_layer_info* info) {
  return guarded([&] {
    const std::vector<LayerSummary>& layers = required(model, "model").model->layers;
    if (index >= layers.size()) fail(Fault::kInvalidArgument, "there is no layer number ", index);
    const LayerSummary& layer = layers[index];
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

const char* mf_weights_directory(void) {
  thread_local std::string directory;
  return guarded([] { directory = to_utf8(default_weights_directory()); }) == MF_OK ? directory.c_str() : "";
}
