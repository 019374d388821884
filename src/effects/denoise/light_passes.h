// Makes denoised light passes add up to the denoised beauty. mf_balance_light_passes has the contract.
#pragma once

#include <optional>
#include <span>

#include "runtime/image.h"

namespace mf {

struct LightPass {
  Image noisy;
  std::optional<Image> denoised;
  std::optional<Image> color;
  std::optional<Image> denoised_color;
};

struct Balance {
  size_t balanced_count = 0;
  double beauty_change = 0;
};

// All images are in host memory and have one size.
Balance balance_light_passes(const Image& noisy, const Image& denoised, std::span<const LightPass> passes);

}  // namespace mf
