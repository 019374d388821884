// The standard denoiser weights and the upscaler's model, known by their hashes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "support/bytes.h"

namespace midframe::tool {

struct StandardWeights {
  std::string_view sha256;
  size_t size;
  std::string_view file_name;
};

std::span<const StandardWeights> standard_weights();

// Arm's Neural Super Sampling 0.1.1. It is not ours to hand on, so it is fetched only when asked for by name.
const StandardWeights& upscaler_model();
constexpr std::string_view kUpscalerName = "nss";

// Each gives null when there is no match. A name may leave out ".tza", or be kUpscalerName.
const StandardWeights* find_weights_by_name(std::string_view name);
const StandardWeights* find_weights_by_hash(std::string_view sha256);

// In lower-case hexadecimal.
std::string sha256_of(ByteView bytes);

}  // namespace midframe::tool
