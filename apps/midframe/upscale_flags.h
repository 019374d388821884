// The flags that only upscale has.
#pragma once

#include <CLI/CLI.hpp>

#include "commands/upscale.h"

namespace midframe::tool {

void add_upscale_flags(CLI::App& command, UpscaleRequest& request);

}  // namespace midframe::tool
