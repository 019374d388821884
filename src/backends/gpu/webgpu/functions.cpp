#include "backends/gpu/webgpu/functions.h"

#include "base/error.h"

namespace mf::webgpu {

mf_webgpu_function Functions::require(mf_webgpu_lookup_fn lookup, const char* name) {
  const mf_webgpu_function found = lookup(name);
  if (found == nullptr) fail(Fault::kUnsupported, "this WebGPU is not wgpu-native 27: it has no ", name);
  return found;
}

Functions::Functions(mf_webgpu_lookup_fn lookup) {
  const auto try_for = [&](const char* name) {
    const mf_webgpu_function found = lookup(name);
    can_block &= found != nullptr;
    return found;
  };
#define MF_REQUIRE(name) wgpu##name = reinterpret_cast<decltype(wgpu##name)>(require(lookup, "wgpu" #name));
#define MF_TRY_FOR(name) wgpu##name = reinterpret_cast<decltype(wgpu##name)>(try_for("wgpu" #name));
  MF_WEBGPU_RECORDING_FUNCTIONS(MF_REQUIRE)
  MF_WEBGPU_BLOCKING_FUNCTIONS(MF_TRY_FOR)
}

std::string text_of(WGPUStringView view) {
  if (view.data == nullptr) return {};
  std::string line;
  for (const char letter :
       view.length == WGPU_STRLEN ? std::string_view(view.data) : std::string_view(view.data, view.length)) {
    const bool is_space = letter == ' ' || letter == '\n';
    if (!is_space || (!line.empty() && line.back() != ' ')) line += is_space ? ' ' : letter;
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

}  // namespace mf::webgpu
