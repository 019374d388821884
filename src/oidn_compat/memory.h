// The bytes behind buffers and images: the host's own, ours in host memory, or ours on a GPU.
#pragma once

#include <cstddef>
#include <memory>
#include <midframe/midframe.hpp>
#include <optional>

namespace midframe::oidn {

class Allocation {
 public:
  // With a GPU the bytes live there. Hosts may read and write them through their address, because the device
  // calls itself a CPU, or pass the address back as they would a CUDA pointer.
  Allocation(size_t bytes, const midframe::Device* gpu);

  // While this is false, nothing is at the address.
  [[nodiscard]] bool is_reachable() const { return !on_gpu_ || mapped_ != nullptr; }
  // Moves the bytes to host memory for good. No job may be using them.
  void leave_gpu();

  [[nodiscard]] std::byte* address() const {
    return mapped_ != nullptr ? static_cast<std::byte*>(mapped_) : host_.get();
  }
  [[nodiscard]] bool holds(const std::byte* address) const;
  [[nodiscard]] mf_buffer* on_gpu() const { return on_gpu_ ? on_gpu_->get() : nullptr; }

 private:
  struct Freer {
    void operator()(std::byte* bytes) const;
  };

  size_t bytes_;
  std::unique_ptr<std::byte, Freer> host_;
  void* mapped_ = nullptr;
  std::optional<midframe::Buffer> on_gpu_;
};

// An address, and the allocation that it lies in unless the memory is borrowed.
struct Place {
  std::byte* address = nullptr;
  std::shared_ptr<Allocation> owner = nullptr;

  [[nodiscard]] Place operator+(size_t bytes) const { return {address + bytes, owner}; }
  [[nodiscard]] mf_buffer* gpu_buffer() const { return owner ? owner->on_gpu() : nullptr; }
  [[nodiscard]] size_t gpu_offset() const { return address - owner->address(); }

  // `threads` bounds those that share a long copy within host memory.
  void read(void* destination, size_t bytes, size_t threads = 1) const;
  void write(const void* source, size_t bytes, size_t threads = 1) const;
};

}  // namespace midframe::oidn
