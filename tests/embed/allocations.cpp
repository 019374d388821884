#include "allocations.h"

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void* __libc_malloc(size_t bytes);

namespace mf::test {
namespace {

thread_local HostAllocations* watcher = nullptr;
uintptr_t library_start = 0;
uintptr_t library_end = 0;

int find_library(dl_phdr_info* info, size_t /*size*/, void* /*unused*/) {
  if (std::string_view(info->dlpi_name).find("libmidframe.so") == std::string_view::npos) return 0;
  for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    library_start = info->dlpi_addr + segment.p_vaddr;
    library_end = library_start + segment.p_memsz;
  }
  return 1;
}

}  // namespace

HostAllocations::HostAllocations(int failing) : failing_(failing) {
  dl_iterate_phdr(find_library, nullptr);
  watcher = this;
}

HostAllocations::~HostAllocations() { watcher = nullptr; }

}  // namespace mf::test

// The library holds its own operator new, so its allocations are told from the driver's by where they come
// from.
extern "C" __attribute__((visibility("default"))) void* malloc(size_t bytes) noexcept {
  using namespace mf::test;
  const auto caller = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  if (watcher != nullptr && caller >= library_start && caller < library_end && !watcher->allows())
    return nullptr;
  return __libc_malloc(bytes);
}
