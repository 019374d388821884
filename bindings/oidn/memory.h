// The bytes behind buffers and images: the host's own, ours in host memory, or ours on a GPU.
#pragma once

#include <cstddef>
#include <memory>
#include <midframe/midframe.hpp>
#include <optional>

namespace midframe::oidn {

class Allocation {
 public:
  // With a GPU the bytes live there, and the host range only gives them addresses until move_to_host().
  Allocation(size_t bytes, const midframe::Device* gpu);

  [[nodiscard]] std::byte* address() const { return host_.get(); }
  // For good, and even if the content cannot be fetched. No job may be using the bytes.
  void move_to_host();
  [[nodiscard]] mf_buffer* on_gpu() const { return on_gpu_ ? on_gpu_->get() : nullptr; }

 private:
  struct Freer {
    void operator()(std::byte* bytes) const;
  };

  size_t bytes_;
  std::unique_ptr<std::byte, Freer> host_;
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
