#pragma once

#include "webgpu/context.h"

namespace mf::webgpu {

// WebGPU copies whole words only, so the ragged ends of a range take a trip through the host.
class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(std::shared_ptr<Context> context, size_t bytes);

  [[nodiscard]] WGPUBuffer handle() const { return buffer_.get(); }

  [[nodiscard]] size_t size() const override { return size_; }
  void write(size_t offset, std::span<const std::byte> source) override;
  void read(size_t offset, std::span<std::byte> destination) const override;
  void copy_from(const Buffer& source, size_t source_offset, size_t bytes) override;

 private:
  std::shared_ptr<Context> context_;
  size_t size_;
  Owned<WGPUBuffer> buffer_;
};

}  // namespace mf::webgpu
