#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace mf::cpu {

constexpr size_t kCacheLineBytes = 64;

// Uninitialised memory that starts on a cache line. Its pages become resident when first written.
class Memory {
 public:
  Memory() = default;
  explicit Memory(size_t bytes);

  [[nodiscard]] std::byte* data() const { return data_.get(); }
  [[nodiscard]] float* floats() const { return reinterpret_cast<float*>(data_.get()); }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  struct Release {
    std::align_val_t alignment;
    void operator()(std::byte* data) const { ::operator delete(data, alignment); }
  };

  std::unique_ptr<std::byte, Release> data_;
  size_t size_ = 0;
};

}  // namespace mf::cpu
