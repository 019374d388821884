// A buffer that the GPU copies into and the host reads.
#pragma once

#include "webgpu/context.h"

namespace mf::webgpu {

// For one thread at a time. The context and the account outlive it.
class Readback {
 public:
  Readback(Context& context, Account& account, uint64_t bytes);
  Readback(Readback&&) = default;
  Readback& operator=(Readback&&) = delete;
  ~Readback() { close(); }

  [[nodiscard]] WGPUBuffer handle() const { return buffer_.get(); }

  // Asks for the content, once the commands that write it have been submitted. Asking again does nothing.
  void request();
  [[nodiscard]] bool is_answered() const;
  // After the answer. Null if the device refused.
  [[nodiscard]] const std::byte* content() const;
  // Requests it, and waits for all work so far. Fails if the device refused.
  const std::byte* wait_for_content();
  // Lets commands write it again, whether or not the answer has come.
  void close();

 private:
  using Status = std::atomic<WGPUMapAsyncStatus>;

  Context& context_;
  uint64_t bytes_;
  Owned<WGPUBuffer> buffer_;
  std::shared_ptr<Status> status_;  // Null unless it has been requested.
};

}  // namespace mf::webgpu
