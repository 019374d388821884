// The back ends as a user opens them, through the public interface.
#pragma once

#include <string>
#include <vector>

#include "support/pictures.h"

namespace mf::test {

struct Backend {
  std::string name;
  const char* id = "cpu";
  mf_precision precision = MF_PRECISION_FP32;
  uint32_t flags = 0;
};

std::vector<Backend> all_backends();

// Opened once. A warning of repaired pixels is kept for take_warnings(); any other fails the running test.
const midframe::Device& open(const Backend& backend);
std::vector<std::string> take_warnings();

// Fills in the size and the precision.
midframe::Denoiser make_denoiser(const Backend& backend, const Picture& input, mf_denoiser_options options);

// Denoises render.colour with as many guides as the options name.
Picture denoise(const Backend& backend, const Render& render, const mf_denoiser_options& options,
                float scale = 0);

}  // namespace mf::test
