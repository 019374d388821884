#include "api/boundary.h"
#include "api/fallback/mirrored_buffer.h"
#include "api/handles.h"

using namespace mf;
using namespace mf::api;

namespace {

Buffer& checked_range(const mf_buffer* handle, size_t offset, const void* host, size_t bytes) {
  Buffer& buffer = *required(handle, "buffer").buffer;
  if (host == nullptr && bytes != 0) fail(Fault::kInvalidArgument, "the host pointer is NULL");
  if (offset > buffer.size() || bytes > buffer.size() - offset) {
    fail(Fault::kInvalidArgument, bytes, " bytes at offset ", offset, " exceed the buffer's ", buffer.size());
  }
  return buffer;
}

size_t checked_bytes(size_t bytes) {
  if (bytes > uint64_t{kMaxDistance}) fail(Fault::kOutOfMemory, "a buffer of ", bytes, " bytes is too large");
  return bytes;
}

}  // namespace

mf_status mf_buffer_create(mf_device* device, size_t bytes, mf_buffer** buffer) {
  return create_handle(buffer, [&] {
    const std::shared_ptr<Device>& owner = required(device, "device").device;
    if (device->fallback) {
      auto mirrored = std::make_shared<MirroredBuffer>(device->fallback, checked_bytes(bytes));
      return std::make_unique<mf_buffer>(owner, std::move(mirrored));
    }
    return std::make_unique<mf_buffer>(owner, owner->create_buffer(checked_bytes(bytes)));
  });
}

void mf_buffer_release(mf_buffer* buffer) { release_handle(buffer); }

mf_status mf_buffer_write(mf_buffer* buffer, size_t offset, const void* source, size_t bytes) {
  return guarded([&] {
    Buffer& checked = checked_range(buffer, offset, source, bytes);
    if (bytes != 0) checked.write(offset, {static_cast<const std::byte*>(source), bytes});
  });
}

mf_status mf_buffer_read(const mf_buffer* buffer, size_t offset, void* destination, size_t bytes) {
  return guarded([&] {
    const Buffer& checked = checked_range(buffer, offset, destination, bytes);
    if (bytes != 0) checked.read(offset, {static_cast<std::byte*>(destination), bytes});
  });
}
