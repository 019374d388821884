// The whole denoising job as one graph: exposure, prefiltering, alpha and the main network.
#pragma once

#include <string>

#include "denoise/settings.h"
#include "graph/graph.h"

namespace mf {

// Inputs: the requested scale, the main image, then the guides. Outputs: the image, the scale used.
Graph build_denoise_graph(const DenoiseSettings& settings);

// The standard file for the main image; empty when the settings bring a model.
std::string main_weights_name(const DenoiseSettings& settings);

bool has_automatic_exposure(Content content);

}  // namespace mf
