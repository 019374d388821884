// What a driver's compiler says of the pipelines that the library makes.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "backends/gpu/hal.h"

namespace mf::drivers {

// By the driver's own names, and "Subgroup size".
using Statistics = std::map<std::string, uint64_t>;

// The loader's first device, opened as the library would.
std::shared_ptr<gpu::Hal> open_compiler();

// `compiler` is from open_compiler(). For one thread.
const Statistics& statistics_of(gpu::Hal& compiler, const gpu::Kernel& kernel);

}  // namespace mf::drivers
