#pragma once

#include "runtime/frames.h"
#include "webgpu/context.h"

namespace mf::webgpu {

// WebGPU copies whole words only, so the ragged ends of a range take a trip through the host.
class DeviceBuffer final : public Buffer, public InFrames {
 public:
  DeviceBuffer(std::shared_ptr<Context> context, size_t bytes);

  [[nodiscard]] WGPUBuffer handle() const { return buffer_.get(); }

  [[nodiscard]] size_t size() const override { return size_; }
  void write(size_t offset, std::span<const std::byte> source) override;
  void read(size_t offset, std::span<std::byte> destination) const override;
  void copy_from(const Buffer& source, size_t source_offset, size_t bytes) override;
  void note_pending() noexcept override { account_.note_pending(); }

 private:
  std::shared_ptr<Context> context_;
  Account account_;
  size_t size_;
  Owned<WGPUBuffer> buffer_;
};

// Any range of a buffer that can be copied from. Waits.
void read_buffer(Context& context, WGPUBuffer buffer, uint64_t offset, std::span<std::byte> destination);

}  // namespace mf::webgpu
