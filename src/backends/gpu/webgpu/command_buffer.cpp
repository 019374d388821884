#include "backends/gpu/webgpu/command_buffer.h"

#include <chrono>
#include <thread>

#include "backends/gpu/webgpu/encoder.h"
#include "base/error.h"
#include "base/steady_clock.h"

namespace mf::webgpu {

// wgpu-native aborts the process on submitting invalid commands, so they are checked first.
void CommandBuffer::submit(const char* what, const std::function<void(gpu::Encoder&)>& encode) {
  const Functions& wgpu = context_.wgpu();
  Owned<WGPUCommandBuffer> commands;
  readback_.unmap();
  context_.checked(what, [&] {
    const auto handle = wgpu.own(wgpu.wgpuDeviceCreateCommandEncoder(context_.device(), nullptr));
    Encoder encoder(context_, handle.get());
    encode(encoder);
    encoder.finish(readback_);
    commands = wgpu.own(wgpu.wgpuCommandEncoderFinish(handle.get(), nullptr));
  });
  wgpu.wgpuQueueSubmit(context_.queue(), 1, std::array{commands.get()}.data());
  context_.checked("read a result", [&] { readback_.request(); });
  is_pending_ = true;
}

std::byte* CommandBuffer::staging() {
  staging_.resize(readback_.view().bytes);
  return staging_.data();
}

void CommandBuffer::submit_upload(const gpu::BufferView& target) {
  // The queue takes a copy at once, so a small write need not be waited for. A large one is, to bound those
  // copies.
  constexpr uint64_t kLeastAwaitedBytes = 1 << 20;
  context_.write(target, std::span(staging_).first(target.bytes));
  if (target.bytes >= kLeastAwaitedBytes) return submit("write a buffer", [](gpu::Encoder& /*encoder*/) {});
  context_.wgpu().wgpuQueueSubmit(context_.queue(), 0, nullptr);
  context_.poll();
}

// A blocking poll would also wait for later submissions, and so let the GPU run dry.
void CommandBuffer::wait() {
  constexpr auto kLongestSpin = std::chrono::milliseconds(20);
  if (!std::exchange(is_pending_, false)) return;
  const bool may_spin = context_.info().kind != DeviceKind::kSoftwareGpu;
  const auto end = SteadyClock::now() + kLongestSpin;
  while (readback_.poll() == Readback::Status::kUnanswered && !context_.is_lost()) {
    if (!may_spin || SteadyClock::now() > end) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  if (readback_.poll() != Readback::Status::kWritten)
    fail(Fault::kDevice, "the device gave no result, and may be lost");
}

}  // namespace mf::webgpu
