#include "fuzzer.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>

namespace {

// Within the limits, a small file can ask for a gigabyte and for seconds to fill it. Running out of memory
// there keeps the fuzzer quick, and tries the ways out.
constexpr size_t kScarceBytes = size_t{4} << 20;
// Twice the largest constant that docs/limits.md lets a small model ask for, as a vector grows by doubling.
constexpr size_t kUncheckedBytes = size_t{4} << 30;

thread_local bool is_reading = false;

}  // namespace

void fuzz::expect(bool is_kept, const char* promise) {
  if (is_kept) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

// NOLINTBEGIN(cppcoreguidelines-no-malloc)
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  fuzz::expect(bytes <= kUncheckedBytes, "a size is checked before its memory is taken");
  return is_reading && bytes > kScarceBytes ? nullptr : std::malloc(bytes);
}
void* operator new(size_t bytes) {
  void* memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
// NOLINTEND(cppcoreguidelines-no-malloc)

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  int keeps_file = 0;
  is_reading = true;
  try {
    fuzz::try_file(std::as_bytes(std::span(data, size)));
  } catch (const std::bad_alloc&) {
    keeps_file = -1;
  }
  is_reading = false;
  return keeps_file;
}
