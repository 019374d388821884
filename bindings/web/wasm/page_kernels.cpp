// The kernels whose text a page has downloaded. This takes the place of backends/gpu/wgsl_table.cpp.
#include <algorithm>
#include <array>

#include "backends/gpu/wgsl.h"
#include "base/error.h"
#include "wasm/page.h"

namespace mf::gpu {
namespace {

#include "wgsl_table.inc"

}  // namespace

const WgslSource& wgsl_of(const std::string& code) {
  static auto sources = std::to_array(kSources);
  const auto found = std::ranges::find(sources, code, &WgslSource::name);
  if (found == sources.end()) fail(Fault::kInternal, "there is no portable kernel named ", code);
  if (found->text.empty()) {
    const char* text = page_find_kernel(code.c_str());
    if (text == nullptr) fail(Fault::kIo, "the kernel ", code, " has not been loaded");
    found->text = text;
  }
  return *found;
}

}  // namespace mf::gpu
