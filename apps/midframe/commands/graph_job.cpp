#include "commands/graph_job.h"

#include <filesystem>

#include "support/console.h"
#include "support/failure.h"
#include "support/output_file.h"
#include "tensor/npy.h"
#include "tensor/output_names.h"

namespace midframe::tool {

void require_supported(const Model& model, const std::string& path) {
  std::vector<std::string> lacking;
  for (const mf_operator_info& used : model.operators()) {
    if (used.is_supported == 0)
      lacking.push_back(*used.note == '\0' ? used.name : text(used.name, " (", used.note, ')'));
  }
  if (!lacking.empty()) fail(path, ": unsupported operators: ", join(lacking, ", "));
}

Runner make_runner(const Device& device, const Model& model, const GraphRequest& request,
                   mf_precision precision, const std::vector<NamedArray>& inputs) {
  std::vector<mf_dimension> dimensions;
  dimensions.reserve(request.dimensions.size());
  for (const auto& [name, extent] : request.dimensions) dimensions.push_back({name.c_str(), extent});
  std::vector<mf_state> states;
  states.reserve(request.states.size());
  for (const auto& [output, input] : request.states) states.push_back({output.c_str(), input.c_str()});
  const std::vector<mf_tensor> examples = views_of(inputs);
  return naming_failures(request.model, [&] {
    return Runner(device, model,
                  {.precision = precision,
                   .flags = request.no_passes ? uint32_t{MF_RUNNER_NO_PASSES} : 0,
                   .dimensions = dimensions.data(),
                   .dimension_count = dimensions.size(),
                   .inputs = examples.data(),
                   .input_count = examples.size(),
                   .states = states.data(),
                   .state_count = states.size()});
  });
}

double flops_of(const Runner& runner) {
  double flops = 0;
  for (const mf_step_info& step : runner.steps()) flops += step.flops;
  return flops;
}

std::vector<NamedArray> allocate_outputs(const Runner& runner, const std::vector<std::string>& wanted) {
  const std::vector<mf_tensor_info> all = runner.outputs();
  const bool has_only_state =
      std::ranges::all_of(all, [](const mf_tensor_info& output) { return output.is_state != 0; });
  std::vector<NamedArray> outputs;
  for (const mf_tensor_info& output : all) {
    const bool is_wanted =
        output.is_state == 0 || has_only_state || std::ranges::count(wanted, output.name) != 0;
    if (is_wanted && output.is_count == 0)
      outputs.push_back({output.name, zeros(output.type, shape_of(output))});
  }
  return outputs;
}

void trim_outputs(Runner& runner, std::vector<NamedArray>& outputs) {
  for (const mf_tensor_info& result : runner.results()) {
    const auto output = std::ranges::find(outputs, result.name, &NamedArray::name);
    if (output == outputs.end()) continue;
    output->array.shape = shape_of(result);
    output->array.bytes.resize(result.bytes);
  }
}

std::vector<mf_tensor> views_of(const std::vector<NamedArray>& arrays) {
  std::vector<mf_tensor> views;
  views.reserve(arrays.size());
  for (const NamedArray& each : arrays)
    views.push_back(tensor(each.name.c_str(), each.array.shape, each.array.bytes, each.array.type));
  return views;
}

void name_output_files(std::vector<NamedArray>& outputs, const std::string& folder,
                       const std::string& suffix) {
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const NamedArray& output : outputs) names.push_back(output.name);
  const std::vector<std::string> files = output_file_names(names);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string file = std::string(files[i]).insert(files[i].rfind('.'), suffix);
    outputs[i].file = (std::filesystem::path(folder) / file).string();
    if (const std::string usual = output_file_names({names[i]}).front(); usual != files[i]) {
      print_warning(
          text("the output ", in_quotes(names[i]), " goes to ", files[i], ", since another has ", usual));
    }
  }
}

void place_outputs(std::vector<NamedArray>& outputs, const std::string& folder) {
  name_output_files(outputs, folder);
  for (const NamedArray& output : outputs) const OutputFile trial(output.file);
}

void write_outputs(const std::vector<NamedArray>& outputs) {
  for (const NamedArray& output : outputs) {
    if (!output.file.empty()) OutputFile(output.file).commit(encode_npy(output.array));
  }
}

std::vector<std::string> files_read(const GraphRequest& request, const std::vector<NamedArray>& inputs) {
  std::vector<std::string> files = {request.model};
  for (const NamedArray& input : inputs) files.push_back(input.file);
  return files;
}

}  // namespace midframe::tool
