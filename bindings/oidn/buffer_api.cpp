// The exported functions for buffers.
#include "oidn/boundary.h"

using namespace midframe::oidn;

namespace {

// `copy` is Place::read or Place::write.
template <class Host>
void transfer(Buffer* handle, size_t offset, size_t bytes, Host* host, Timing timing,
              void (Place::*copy)(Host*, size_t, size_t) const) {
  with(handle, [&](const Buffer& buffer) {
    if (bytes != 0) required(static_cast<const std::byte*>(host), "the host pointer");
    if (bytes != 0) buffer.device().check_reachable(host, "the host pointer");
    if (const CudaStream* stream = buffer.device().cuda().get();
        stream != nullptr && timing == Timing::kQueued) {
      std::byte* address = buffer.range(offset, bytes).address;
      if constexpr (std::is_const_v<Host>) {
        return stream->enqueue_copy(address, host, bytes);
      } else {
        // CUDA would wait inside the copy, where a stream cannot be released after a lost GPU.
        if (bytes != 0 && stream->is_pageable(host)) stream->finish();
        return stream->enqueue_copy(host, address, bytes);
      }
    }
    const auto threads = static_cast<size_t>(buffer.device().get("numThreads"));
    submit(buffer.device(), timing,
           [=, place = buffer.range(offset, bytes)] { (place.*copy)(host, bytes, threads); });
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

MF_OIDN_API Buffer* oidnNewBufferWithStorage(Device* device, size_t bytes, Storage storage) {
  return with(device, [&](Device& on) {
    on.check_ready();
    if (storage < Storage::kUndefined || storage > Storage::kManaged)
      fail(Fault::kInvalidArgument, "there is no storage ", static_cast<int>(storage));
    const Storage chosen = on.resolved(storage);
    return new Buffer(on, on.allocate(bytes, chosen), bytes, chosen);
  });
}

MF_OIDN_API Buffer* oidnNewBuffer(Device* device, size_t bytes) {
  return oidnNewBufferWithStorage(device, bytes, Storage::kUndefined);
}

MF_OIDN_API Buffer* oidnNewSharedBuffer(Device* device, void* address, size_t bytes) {
  return with(device, [&](Device& on) {
    on.check_ready();
    std::byte* first = &required(static_cast<std::byte*>(address), "the pointer");
    on.check_reachable(first, "the buffer");
    return new Buffer(on, on.borrow(first), bytes, on.storage_at(first));
  });
}

MF_OIDN_API Buffer* oidnNewSharedBufferFromMetal(Device* device, void* /*buffer*/) {
  with(device, [](const Device&) { fail(Fault::kInvalidOperation, "the device is not a Metal one"); });
  return nullptr;
}

MF_OIDN_API void oidnRetainBuffer(Buffer* buffer) { retain(buffer); }
MF_OIDN_API void oidnReleaseBuffer(Buffer* buffer) { release(buffer); }

MF_OIDN_API size_t oidnGetBufferSize(Buffer* handle) {
  return with(handle, [](const Buffer& buffer) { return buffer.bytes; });
}

MF_OIDN_API Storage oidnGetBufferStorage(Buffer* handle) {
  return with(handle, [](const Buffer& buffer) { return buffer.storage; });
}

// A Vulkan device calls itself a CPU, so hosts use this pointer whatever the storage, and without looking for
// an error first. So it is valid even where a lost GPU has taken the content.
MF_OIDN_API void* oidnGetBufferData(Buffer* handle) {
  void* address = nullptr;
  with(handle, [&](const Buffer& buffer) {
    address = buffer.place.address;
    if (buffer.place.gpu_buffer() == nullptr) return;
    buffer.device().wait();
    buffer.place.owner->move_to_host();
  });
  return address;
}

MF_OIDN_API void oidnReadBuffer(Buffer* buffer, size_t offset, size_t bytes, void* destination) {
  transfer(buffer, offset, bytes, destination, Timing::kBlocking, &Place::read);
}

MF_OIDN_API void oidnReadBufferAsync(Buffer* buffer, size_t offset, size_t bytes, void* destination) {
  transfer(buffer, offset, bytes, destination, Timing::kQueued, &Place::read);
}

MF_OIDN_API void oidnWriteBuffer(Buffer* buffer, size_t offset, size_t bytes, const void* source) {
  transfer(buffer, offset, bytes, source, Timing::kBlocking, &Place::write);
}

MF_OIDN_API void oidnWriteBufferAsync(Buffer* buffer, size_t offset, size_t bytes, const void* source) {
  transfer(buffer, offset, bytes, source, Timing::kQueued, &Place::write);
}

// NOLINTEND(readability-identifier-naming)
