#pragma once

#include <string>
#include <string_view>

namespace mf::gpu {

// A portable kernel, translated at build time.
std::string_view wgsl_of(const std::string& code);

}  // namespace mf::gpu
