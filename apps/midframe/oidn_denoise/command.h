#pragma once

#include <span>

namespace midframe::tool {

// Stands in for oidnDenoise, down to its error lines and exit statuses, so it throws nothing.
int run_oidn_denoise(std::span<const char* const> words);

}  // namespace midframe::tool
