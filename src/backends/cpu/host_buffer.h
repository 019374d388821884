#pragma once

#include <algorithm>
#include <cstring>

#include "backends/cpu/memory.h"
#include "runtime/device.h"

namespace mf::cpu {

class HostBuffer final : public Buffer {
 public:
  explicit HostBuffer(size_t bytes) : memory_(bytes) {}

  // `buffer` belongs to a CPU device.
  static std::byte* data_of(const Buffer& buffer) {
    return static_cast<const HostBuffer&>(buffer).memory_.data();
  }

  [[nodiscard]] size_t size() const override { return memory_.size(); }
  void write(size_t offset, std::span<const std::byte> source) override {
    std::ranges::copy(source, memory_.data() + offset);
  }
  void read(size_t offset, std::span<std::byte> destination) const override {
    std::copy_n(memory_.data() + offset, destination.size(), destination.begin());
  }
  void copy_from(const Buffer& source, size_t source_offset, size_t bytes) override {
    std::memmove(memory_.data(), data_of(source) + source_offset, bytes);
  }

 private:
  Memory memory_;
};

}  // namespace mf::cpu
