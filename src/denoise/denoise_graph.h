// The whole denoising job as one graph: exposure, prefiltering, alpha and the main network.
#pragma once

#include <string>

#include "denoise/settings.h"
#include "graph/graph.h"

namespace mf {

// The padding takes part in the result, so it is Open Image Denoise's even for a shallower network.
constexpr int kPaddingMultiple = 16;

// Of the main network, which may be deeper.
int main_padding_multiple(const DenoiseSettings& settings);

// Inputs: the requested scale, the main image, then the guides. Outputs: the image, and op::Exposure's scale.
Graph build_denoise_graph(const DenoiseSettings& settings);

// For an executor that runs the main network itself, on fp16 tensors.
struct SplitDenoiseGraph {
  Graph before;  // requested scale, input, guides -> the network's input, scale
  Graph network;
  Graph after;  // requested scale, input, the network's output -> output, scale
};
SplitDenoiseGraph build_split_denoise_graph(const DenoiseSettings& settings);

// The standard file for the main image; empty when the settings bring a model.
std::string main_weights_name(const DenoiseSettings& settings);

// What the graph takes for a job's input scale. Only for content of any brightness is 0 automatic.
float requested_scale(Content content, float input_scale);

}  // namespace mf
