#include "gpu/wgsl.h"

#include <algorithm>

#include "base/error.h"

namespace mf::gpu {
namespace {

struct Source {
  std::string_view name;
  std::string_view wgsl;
};

#include "wgsl_table.inc"

}  // namespace

std::string_view wgsl_of(const std::string& code) {
  const auto* found = std::ranges::find(kSources, code, &Source::name);
  if (found == std::end(kSources)) fail(Fault::kInternal, "there is no portable kernel named ", code);
  return found->wgsl;
}

}  // namespace mf::gpu
