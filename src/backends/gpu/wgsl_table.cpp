// The kernels that are built in. A page downloads their text instead; see bindings/web/wasm/page_kernels.cpp.
#include <algorithm>

#include "backends/gpu/wgsl.h"
#include "base/error.h"

namespace mf::gpu {
namespace {

#include "wgsl_table.inc"

}  // namespace

const WgslSource& wgsl_of(const std::string& code) {
  const auto* found = std::ranges::find(kSources, code, &WgslSource::name);
  if (found == std::end(kSources)) fail(Fault::kInternal, "there is no portable kernel named ", code);
  return *found;
}

}  // namespace mf::gpu
