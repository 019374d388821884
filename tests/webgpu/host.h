// A host with a WebGPU device of its own, under the default limits.
#pragma once

#include <gtest/gtest.h>
#include <midframe/webgpu.h>
#include <wgpu.h>

#include <functional>
#include <map>

#include "support/pictures.h"

namespace mf::test {

#define EXPECT_OK(call) EXPECT_EQ(call, MF_OK) << mf_last_error()
#define EXPECT_FAILS(call, status, words)                                                      \
  do {                                                                                         \
    EXPECT_EQ(call, status);                                                                   \
    EXPECT_NE(std::string(mf_last_error()).find(words), std::string::npos) << mf_last_error(); \
  } while (false)

// Each is opened once. An error that no scope catches fails the test that is running.
WGPUDevice plain_device();
WGPUDevice device_with_features();  // shader-f16 and timestamp-query

// What the device refused of `work`, or "".
std::string refusal_of(WGPUDevice device, const std::function<void()>& work);

mf_webgpu_lookup_fn linked_functions();

class Host {
 public:
  explicit Host(WGPUDevice device = plain_device(),
                const std::function<void(mf_webgpu_device_options&)>& adjust = {});
  ~Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  [[nodiscard]] const midframe::Device& device() const { return adopted_; }
  [[nodiscard]] uint64_t frame() const { return frame_; }
  // Begins a frame, records it, and submits it unless it is to be discarded. It then counts as unfinished.
  void record(const std::function<void(WGPUCommandEncoder)>& encode, bool discards = false);
  void finish();
  void run(const std::function<void(WGPUCommandEncoder)>& encode) {
    record(encode);
    finish();
  }

  // These live as long as the host.
  WGPUBuffer buffer(std::span<const float> values, WGPUBufferUsage usage = WGPUBufferUsage_Storage);
  // Of 32-bit or 16-bit floats or of bytes, with the picture in its last level and layer.
  WGPUTexture texture(const Picture& picture, WGPUTextureFormat format, WGPUTextureUsage usage,
                      uint32_t levels = 1, uint32_t layers = 1);
  WGPUTexture depth_texture(int width, int height, float depth);

  std::vector<float> read(WGPUBuffer buffer);
  Picture read(WGPUTexture texture);

  // Of the kinds that the device does not share.
  [[nodiscard]] mf_resource_tally resources() const;
  // "" if it is available.
  [[nodiscard]] std::string obstacle(const std::string& capability) const;

 private:
  void submit(const std::function<void(WGPUCommandEncoder)>& encode, bool discards = false);
  std::vector<std::byte> read_bytes(size_t bytes,
                                    const std::function<void(WGPUCommandEncoder, WGPUBuffer)>& copy);

  WGPUDevice device_;
  WGPUQueue queue_;
  midframe::Device adopted_;
  uint64_t frame_ = 0;
  uint64_t finished_ = 0;
  std::vector<WGPUBuffer> buffers_;
  std::vector<WGPUTexture> textures_;
};

mf_webgpu_image whole(WGPUTexture texture);
mf_webgpu_image in_buffer(WGPUBuffer buffer, const Picture& like);

Picture filled(int width, int height, int channels, float value);
// With as many channels as `under`; those that `part` lacks are 1.
Picture pasted(Picture under, const Picture& part, int x, int y);
// The largest of |a - b| / (|b| + 0.01); infinite for a NaN.
double largest_error(const Picture& actual, const Picture& expected);

// With the small standard weights.
mf_denoiser_options fast_options(const Picture& like, mf_guides guides = MF_GUIDES_NONE);

}  // namespace mf::test
