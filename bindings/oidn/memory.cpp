#include "oidn/memory.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <future>
#include <new>
#include <utility>
#include <vector>

#include "oidn/failure.h"

namespace midframe::oidn {
namespace {

// The original's, which hosts may have come to rely on.
constexpr std::align_val_t kAlignment{256};
// Copying this takes several times longer than starting a thread.
constexpr size_t kLeastBytesForAThread = 3 << 20;
// More only share the memory's bandwidth.
constexpr size_t kMostThreads = 8;

std::byte* allocate(size_t bytes) {
  // The upper bound keeps the size from wrapping round when it is aligned.
  void* memory = bytes <= PTRDIFF_MAX ? operator new(bytes, kAlignment, std::nothrow) : nullptr;
  if (memory == nullptr) fail(Fault::kOutOfMemory, "there is no room for a buffer of ", bytes, " bytes");
  return static_cast<std::byte*>(memory);
}

// On one core, filling a frame's buffers takes many times longer than a GPU takes to denoise them.
void move_bytes(void* destination, const void* source, size_t bytes, size_t threads) {
  if (bytes == 0) return;
  const auto [low, high] =
      std::minmax({reinterpret_cast<uintptr_t>(destination), reinterpret_cast<uintptr_t>(source)});
  const size_t shares =
      high - low < bytes ? 1 : std::min({threads, kMostThreads, bytes / kLeastBytesForAThread});
  const size_t share = bytes / std::max<size_t>(shares, 1);
  const auto move = [=](size_t start, size_t count) {
    std::memmove(static_cast<std::byte*>(destination) + start, static_cast<const std::byte*>(source) + start,
                 count);
  };
  std::vector<std::future<void>> helpers;
  // With both policies, a share that gets no thread is copied when it is waited for.
  while (helpers.size() + 1 < shares)
    helpers.push_back(
        std::async(std::launch::async | std::launch::deferred, move, helpers.size() * share, share));
  move(helpers.size() * share, bytes - helpers.size() * share);
  for (std::future<void>& helper : helpers) helper.get();
}

// Waiting inside a copy of pageable memory would keep Midframe from releasing the stream after a lost GPU.
void copy_in_stream(const CudaStream& stream, void* destination, const void* source, size_t bytes) {
  stream.finish();
  stream.enqueue_copy(destination, source, bytes);
  stream.finish();
}

}  // namespace

Allocation::Allocation(size_t bytes, const midframe::Device* gpu)
    : bytes_(std::max<size_t>(bytes, 1)), host_(allocate(bytes_)) {
  if (gpu != nullptr) on_gpu_.emplace(*gpu, bytes_);
}

void Allocation::move_to_host() {
  if (const auto buffer = std::exchange(on_gpu_, std::nullopt)) buffer->read(0, {host_.get(), bytes_});
}

void Allocation::Freer::operator()(std::byte* bytes) const { operator delete(bytes, kAlignment); }

void Place::read(void* destination, size_t bytes, size_t threads) const {
  if (gpu_buffer() != nullptr) return check(mf_buffer_read(gpu_buffer(), gpu_offset(), destination, bytes));
  if (owner && owner->stream() != nullptr)
    return copy_in_stream(*owner->stream(), destination, address, bytes);
  move_bytes(destination, address, bytes, threads);
}

void Place::write(const void* source, size_t bytes, size_t threads) const {
  if (gpu_buffer() != nullptr) return check(mf_buffer_write(gpu_buffer(), gpu_offset(), source, bytes));
  if (owner && owner->stream() != nullptr) return copy_in_stream(*owner->stream(), address, source, bytes);
  move_bytes(address, source, bytes, threads);
}

}  // namespace midframe::oidn
