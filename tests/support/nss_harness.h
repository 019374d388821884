// Runs the upscaler's two stages on one frame, with the network's outputs given.
#pragma once

#include "support/harness.h"

namespace mf::test {

struct NssCase {
  nss::Frame frame;  // With an exposure of 0, the upscaler's first two steps measure it.
  ElementType history = ElementType::kFloat32;
  Extent network;
  reference::Array color;
  reference::Array motion;
  reference::Array depth;
  Tensor heads;
  std::vector<int64_t> state;
  ImageFormat input_format;  // Its channel count is each array's own.
  ImageFormat output_format;
};

struct NssResult {
  std::vector<int64_t> tensor;
  std::vector<int64_t> state;
  std::vector<double> image;
};

// With no kernels, on the reference evaluator.
NssResult run_nss_stages(const KernelSet* kernels, const NssCase& test_case);

// Three words of a state's history, or two, as colours.
std::vector<double> history_of(const std::vector<int64_t>& state, const NssCase& test_case);

// The largest difference between tone-mapped pixels; infinite if one is NaN.
double tone_mapped_distance(const std::vector<double>& actual, const std::vector<double>& expected,
                            int channels);

}  // namespace mf::test
