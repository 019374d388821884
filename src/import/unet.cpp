#include "import/formats.h"

#include <span>

#include "base/error.h"

namespace mf {
namespace {

using Ints = std::vector<int64_t>;

constexpr const char* kInput = "input";
constexpr const char* kDoubling = "doubling";

// A 3x3 convolution and ReLU of the previous layer's result.
struct Layer {
  const char* name;
  bool pools = false;
  // When set, the previous result is first upsampled and this earlier one is stacked behind it.
  const char* skip = nullptr;
};

constexpr Layer kUnet[] = {
    {"enc_conv0"},       {"enc_conv1", true},
    {"enc_conv2", true}, {"enc_conv3", true},
    {"enc_conv4", true}, {"enc_conv5a"},
    {"enc_conv5b"},      {"dec_conv4a", false, "enc_conv3"},
    {"dec_conv4b"},      {"dec_conv3a", false, "enc_conv2"},
    {"dec_conv3b"},      {"dec_conv2a", false, "enc_conv1"},
    {"dec_conv2b"},      {"dec_conv1a", false, kInput},
    {"dec_conv1b"},      {"dec_conv0"},
};

constexpr Layer kLargeUnet[] = {
    {"enc_conv1a"},
    {"enc_conv1b", true},
    {"enc_conv2a"},
    {"enc_conv2b", true},
    {"enc_conv3a"},
    {"enc_conv3b", true},
    {"enc_conv4a"},
    {"enc_conv4b", true},
    {"enc_conv5a"},
    {"enc_conv5b"},
    {"dec_conv4a", false, "enc_conv3b"},
    {"dec_conv4b"},
    {"dec_conv3a", false, "enc_conv2b"},
    {"dec_conv3b"},
    {"dec_conv2a", false, "enc_conv1b"},
    {"dec_conv2b"},
    {"dec_conv1a", false, kInput},
    {"dec_conv1b"},
    {"dec_conv1c"},
};

const Tensor& find_tensor(const Weights& weights, const std::string& name) {
  const auto found = weights.find(name);
  if (found == weights.end()) fail(Fault::kInvalidModel, "the tensor '", name, "' is missing");
  return *found->second;
}

void check_tensors(const Weights& weights, const std::string& layer) {
  const Shape& shape = find_tensor(weights, layer + ".weight").shape;
  if (shape.size() != 4 || shape[2] != 3 || shape[3] != 3) {
    fail(Fault::kInvalidModel, "'", layer, ".weight' is ", to_string(shape), ", not [out, in, 3, 3]");
  }
  find_tensor(weights, layer + ".bias");
}

// Returns the name of the layer's result, which is the layer's own.
std::string add_layer(Model& model, const Layer& layer, std::string source) {
  const std::string name = layer.name;
  auto add = [&](const char* operation, std::vector<std::string> inputs, const std::string& output,
                 std::map<std::string, Attribute> attributes = {}) {
    model.nodes.push_back({operation, std::move(inputs), {output}, std::move(attributes)});
    source = output;
  };
  if (layer.skip != nullptr) {
    add("Resize", {source, "", kDoubling}, name + ".up");
    add("Concat", {source, layer.skip}, name + ".join", {{"axis", Ints{1}}});
  }
  add("Conv", {source, name + ".weight", name + ".bias"}, name + ".sum", {{"pads", Ints{1, 1, 1, 1}}});
  add("Relu", {source}, layer.pools ? name + ".relu" : name);
  if (layer.pools) add("MaxPool", {source}, name, {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}});
  return source;
}

}  // namespace

Model unet_from_weights(Weights weights) {
  const bool is_large = weights.contains("enc_conv1b.weight");
  const std::span<const Layer> layers = is_large ? std::span<const Layer>(kLargeUnet) : kUnet;
  for (const Layer& layer : layers) check_tensors(weights, layer.name);

  Model model{.format = "tza", .topology = is_large ? "unet-large" : "unet"};
  const int64_t channels = find_tensor(weights, text(layers[0].name, ".weight")).shape[1];
  model.inputs.push_back({kInput, {1, channels, kFreeExtent, kFreeExtent}});
  for (const Layer& layer : layers) {
    for (const char* part : {".weight", ".bias"})
      model.weights.insert(weights.extract(text(layer.name, part)));
  }
  model.weights[kDoubling] = std::make_shared<const Tensor>(Tensor::from_floats({4}, {1, 1, 2, 2}));
  std::string latest = kInput;
  for (const Layer& layer : layers) latest = add_layer(model, layer, latest);
  model.outputs.push_back(latest);
  return model;
}

}  // namespace mf
