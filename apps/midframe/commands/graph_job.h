// What run, bench and inspect share: a model's inputs from flags and files, its runner, and its outputs.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/device_choice.h"
#include "tensor/pictures.h"

namespace midframe::tool {

// The value of a flag of the form [NAME=]VALUE. With no name it is for every tensor that it can be for.
template <class Value>
struct ForTensor {
  std::string name;
  Value value;
};

template <class Settings>
using Changes = std::vector<ForTensor<std::function<void(Settings&)>>>;

// Changes for the one tensor win over those for all.
template <class Settings>
Settings settings_for(const std::string& name, const Changes<Settings>& changes, Settings settings = {}) {
  for (const std::string& wanted : {std::string(), name}) {
    for (const auto& change : changes) {
      if (change.name == wanted) change.value(settings);
    }
  }
  return settings;
}

struct GraphRequest {
  std::string model = {};
  std::vector<std::string> inputs = {};  // [NAME=]FILE
  std::vector<ForTensor<int64_t>> dimensions = {};
  std::vector<ForTensor<Shape>> shapes = {};                     // of inputs that have no file
  std::vector<std::pair<std::string, std::string>> states = {};  // each output, and the input that it feeds
  Changes<PictureInput> pictures = {};
  bool no_passes = false;

  [[nodiscard]] bool is_state(std::string_view input) const {
    return std::ranges::any_of(states, [&](const auto& state) { return state.second == input; });
  }
};

struct NamedArray {
  std::string name;
  Array array;
  std::string file = {};
  std::optional<PictureLook> look = {};  // of an input that is a picture
};

// What to do for an input that has no file.
enum class Absent { kRefuse, kAssumeShape, kGenerate };

// Splits [NAME=]FILE, where both halves may hold "=". Gives the tensor's place in the list.
// `kind` is "input" or "output". Throws WrongCall.
std::pair<size_t, std::string> split_assignment(const std::string& word,
                                                const std::vector<mf_tensor_info>& tensors,
                                                const std::string& kind);
// Throws WrongCall unless the name is empty or a tensor's.
void check_tensor_name(const std::string& name, const std::vector<mf_tensor_info>& tensors,
                       const std::string& kind);

// The file of each of the model's inputs, or "". Throws WrongCall.
std::vector<std::string> input_files(const Model& model, const GraphRequest& request, Absent absent);

// The model's inputs in its order, without any state that has neither a file nor a shape. `size` is for the
// free extents of pictures.
std::vector<NamedArray> read_inputs(const Model& model, const GraphRequest& request,
                                    const std::vector<std::string>& files, std::optional<Size> size,
                                    Absent absent);
// read_inputs on the result of input_files.
std::vector<NamedArray> gather_inputs(const Model& model, const GraphRequest& request,
                                      std::optional<Size> size, Absent absent);

// Names every operator that Midframe lacks. The library does too, but only after the inputs have been read.
void require_supported(const Model& model, const std::string& path);

Runner make_runner(const Device& device, const Model& model, const GraphRequest& request,
                   mf_precision precision, const std::vector<NamedArray>& inputs);

// The work as the model states it, whatever the kernels save or add.
double flops_of(const Runner& runner);

// Zeros, one for each of the model's outputs. State is left out, unless it is `wanted` or there is nothing
// else.
std::vector<NamedArray> allocate_outputs(const Runner& runner, const std::vector<std::string>& wanted = {});
// After a run, cuts each output whose length depends on the data to its true shape.
void trim_outputs(Runner& runner, std::vector<NamedArray>& outputs);

// Valid while the arrays stay where they are.
std::vector<mf_tensor> views_of(const std::vector<NamedArray>& arrays);

// Sets each output's file to one in the folder. `suffix` goes before the extension.
void name_output_files(std::vector<NamedArray>& outputs, const std::string& folder,
                       const std::string& suffix = "");
// The same, and fails unless they can be written.
void place_outputs(std::vector<NamedArray>& outputs, const std::string& folder);
void write_outputs(const std::vector<NamedArray>& outputs);

// What no output may replace.
std::vector<std::string> files_read(const GraphRequest& request, const std::vector<NamedArray>& inputs);

}  // namespace midframe::tool
