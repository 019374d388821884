#include "backends/gpu/spirv.h"

#include "base/error.h"

namespace mf::gpu {
namespace {

struct Entry {
  const char* name;
  std::span<const uint32_t> words;
};

#include "kernel_table.inc"

}  // namespace

std::span<const uint32_t> spirv_of(const std::string& code) {
  for (const Entry& entry : kEntries) {
    if (code == entry.name) return entry.words;
  }
  fail(Fault::kUnsupported, "this build of Midframe has no kernel named ", code);
}

}  // namespace mf::gpu
