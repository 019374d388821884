#include "allocations.h"

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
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

// The library's allocations are told from the driver's by where they come from.
bool is_refused(void* return_address) {
  const auto caller = reinterpret_cast<uintptr_t>(return_address);
  return watcher != nullptr && caller >= library_start && caller < library_end && !watcher->allows();
}

}  // namespace

HostAllocations::HostAllocations(int failing) : failing_(failing) {
  dl_iterate_phdr(find_library, nullptr);
  watcher = this;
}

HostAllocations::~HostAllocations() { watcher = nullptr; }

}  // namespace mf::test

#if __has_feature(address_sanitizer)

// The sanitizer owns malloc, and this build of the library takes operator new from the program.
__attribute__((visibility("default"))) void* operator new(size_t bytes) {
  void* memory = mf::test::is_refused(__builtin_return_address(0)) ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

extern "C" __attribute__((visibility("default"))) const char* __asan_default_options() {
  return "alloc_dealloc_mismatch=0";
}

#else

// The library holds its own operator new, which calls malloc.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): as libc declares it.
extern "C" __attribute__((visibility("default"))) void* malloc(size_t __size) noexcept {
  return mf::test::is_refused(__builtin_return_address(0)) ? nullptr : __libc_malloc(__size);
}

#endif
