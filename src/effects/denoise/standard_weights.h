// Open Image Denoise's 23 weights files.
#pragma once

#include <filesystem>
#include <string>

#include "effects/denoise/settings.h"

namespace mf {

std::string standard_weights_name(Content content, int guide_count, bool guides_are_clean, Quality quality);

// The default for null. Absolute, since a denoiser that leaves its GPU reads the weights again, perhaps after
// a chdir.
std::filesystem::path weights_directory(const char* chosen = nullptr);

// When the file is missing, the failure says how to get it.
CheckedModel load_standard_weights(const std::filesystem::path& directory, const std::string& name);

}  // namespace mf
