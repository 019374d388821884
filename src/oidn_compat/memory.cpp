#include "oidn_compat/memory.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>

#include "oidn_compat/failure.h"

namespace midframe::oidn {
namespace {

// The original's, which hosts may have come to rely on.
constexpr std::align_val_t kAlignment{256};

std::byte* allocate(size_t bytes) {
  // The upper bound keeps the size from wrapping round when it is aligned.
  void* memory = bytes <= PTRDIFF_MAX ? operator new(bytes, kAlignment, std::nothrow) : nullptr;
  if (memory == nullptr) fail(Fault::kOutOfMemory, "there is no room for a buffer of ", bytes, " bytes");
  return static_cast<std::byte*>(memory);
}

}  // namespace

Allocation::Allocation(size_t bytes, const midframe::Device* gpu)
    : bytes_(std::max<size_t>(bytes, 1)), host_(allocate(bytes_)) {
  if (gpu != nullptr) on_gpu_.emplace(*gpu, bytes_);
}

void Allocation::Freer::operator()(std::byte* bytes) const { operator delete(bytes, kAlignment); }

bool Allocation::holds(const std::byte* address) const {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(host_.get()) < bytes_;
}

void Place::read(void* destination, size_t bytes) const {
  if (gpu_buffer() != nullptr) return check(mf_buffer_read(gpu_buffer(), gpu_offset(), destination, bytes));
  if (bytes != 0) std::memmove(destination, address, bytes);
}

void Place::write(const void* source, size_t bytes) const {
  if (gpu_buffer() != nullptr) return check(mf_buffer_write(gpu_buffer(), gpu_offset(), source, bytes));
  if (bytes != 0) std::memmove(address, source, bytes);
}

}  // namespace midframe::oidn
