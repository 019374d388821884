// A tensor in memory, between guards.
#pragma once

#include "base/arithmetic.h"
#include "support/harness.h"

namespace mf::test {

class StoredTensor {
 public:
  StoredTensor(const Tensor& tensor, bool is_in_buffer, std::byte guard, Device& device)
      : guard_(guard),
        size_(tensor.bytes.size()),
        bytes_(round_up<size_t>(size_, 4) + 2 * kTensorAlignment, guard_) {
    std::ranges::copy(tensor.bytes, bytes_.begin() + kTensorAlignment);
    if (!is_in_buffer) return;
    buffer_ = device.create_buffer(bytes_.size());
    buffer_->write(0, bytes_);
  }

  TensorMemory memory() {
    if (buffer_) return {.buffer = buffer_, .offset = kTensorAlignment};
    return {.host = bytes_.data() + kTensorAlignment};
  }

  std::vector<std::byte> take_and_check_guards() {
    if (buffer_) buffer_->read(0, bytes_);
    const auto inside = std::span(bytes_).subspan(kTensorAlignment, size_);
    const std::vector<std::byte> result(inside.begin(), inside.end());
    std::ranges::fill(inside, guard_);
    EXPECT_EQ(std::ranges::count(bytes_, guard_), std::ssize(bytes_))
        << "bytes outside a tensor were written";
    return result;
  }

 private:
  std::byte guard_;
  size_t size_;
  std::vector<std::byte> bytes_;
  std::shared_ptr<Buffer> buffer_;
};

}  // namespace mf::test
