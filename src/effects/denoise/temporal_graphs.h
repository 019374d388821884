// The graphs of temporal denoising. The first two extend build_denoise_graph's inputs.
#pragma once

#include "effects/denoise/denoise_graph.h"

namespace mf {

// More inputs: motion, depth, and the history as state. Outputs: the image, and the scale.
Graph build_causal_graph(const DenoiseSettings& settings, const DenoiseNetworks& networks);

// A window takes these four for each frame. Its frames are tensors that the caller keeps.
// More inputs: motion, depth, next motion. Outputs: what op::KeepFrame and op::KeepSamples make, and the
// scale.
Graph build_admit_graph(const DenoiseSettings& settings, const DenoiseNetworks& networks);
// Inputs: a frame and its four neighbours. Outputs: the verdicts, and op::Accumulate's result.
Graph build_average_graph(Extent size);
// One more input: op::Accumulate's blend. Output: the frame's plane of results.
Graph build_result_graph(const DenoiseSettings& settings, const DenoiseNetworks& networks);
// Inputs: a frame, its two neighbours, and its verdicts. Output: the image.
Graph build_blend_graph(Extent size);

}  // namespace mf
