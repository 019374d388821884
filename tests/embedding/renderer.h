// A host with a device of its own, as the tests of embedding need one.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <span>

#include "host/frame_ring.h"
#include "host/resources.h"

namespace mf::test {

constexpr VkFormat kFloats = VK_FORMAT_R32G32B32A32_SFLOAT;

using namespace midframe::host;  // NOLINT(google-build-using-namespace)

#define EXPECT_FAILS(call, status, words)                                                      \
  do {                                                                                         \
    EXPECT_EQ(call, status);                                                                   \
    EXPECT_NE(std::string(mf_last_error()).find(words), std::string::npos) << mf_last_error(); \
  } while (false)

// Four floats a pixel.
struct Pixels {
  int width = 0;
  int height = 0;
  std::vector<float> values = std::vector<float>(size_t{4} * width * height);

  [[nodiscard]] VkExtent2D size() const {
    return {static_cast<uint32_t>(width), static_cast<uint32_t>(height)};
  }
  [[nodiscard]] VkRect2D rect() const { return {{}, size()}; }
  float& at(int x, int y, int channel) { return values[(static_cast<size_t>(y) * width + x) * 4 + channel]; }
  [[nodiscard]] Pixels crop(const VkRect2D& rect) const;
  [[nodiscard]] Pixels with(const Pixels& part, VkOffset2D corner) const;
};
Pixels filled(int width, int height, float value);

// Noisy colour with an uneven alpha, albedo and normal.
using Scene = std::array<Pixels, 3>;
Scene scene(int width, int height, int seed = 1);

// The largest of |a - b| / (|b| + 0.01); infinite for a NaN.
double difference(const Pixels& actual, const Pixels& expected);

// A U-Net from [1, inputs, -1, -1], named "x", to three channels, named "y". A Sigmoid is a step on tensors.
Own<mf_model> small_network(int inputs, int poolings = 1, bool ends_with_sigmoid = false);

// Each is opened once. Any message of the validation layer fails the test that is running.
const Gpu& validated_gpu();
const Gpu& unvalidated_gpu();
const Gpu& featureless_gpu();

std::map<std::string, mf_resource_info> resources(const mf_device* device);
// Of the kinds that the device does not share.
uint64_t live_resources(const mf_device* device);
// "" if it is available.
std::string obstacle(const mf_device* device, const std::string& capability);

class Renderer {
 public:
  explicit Renderer(const Gpu& gpu = validated_gpu(),
                    const std::function<void(mf_vulkan_device_options&)>& adjust = {});
  ~Renderer();

  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  [[nodiscard]] mf_device* device() const { return device_.get(); }
  FrameRing& frames() { return frames_; }
  // Records one frame, and waits for it.
  void run(const std::function<void(VkCommandBuffer)>& record);

  // With the small network, unless options name a model or a folder.
  [[nodiscard]] Own<mf_denoiser> denoiser(int width, int height, mf_denoiser_options options = {}) const;
  [[nodiscard]] Own<mf_runner> runner(const mf_model* model, std::vector<int64_t> extents,
                                      mf_type type = MF_TYPE_FLOAT32) const;

  // The driver converts to and from the format. An input has sampled usage only, and an output storage.
  Texture texture(const Pixels& pixels, VkFormat format, bool is_output);
  Pixels read(Texture& texture);
  [[nodiscard]] Buffer buffer(std::span<const float> values) const;

 private:
  const Gpu& gpu_;
  int earlier_messages_;
  Own<mf_device> device_;
  FrameRing frames_;
};

mf_vulkan_image in_buffer(const Buffer& buffer, const Pixels& whole, const VkRect2D& rect);
Pixels read(const Buffer& buffer, int width, int height);

// A job on a scene in buffers.
struct BufferJob {
  BufferJob(const Renderer& renderer, const Scene& scene);

  // For the corner of this size.
  const mf_vulkan_denoise_job* job(int width, int height);
  const mf_vulkan_denoise_job* job() { return job(whole.width, whole.height); }
  [[nodiscard]] Pixels result() const { return read(buffers[3], whole.width, whole.height); }

  Pixels whole;
  std::vector<Buffer> buffers;
  std::array<mf_vulkan_image, 4> images{};
  mf_vulkan_denoise_job described{};
};

// By a blocking run on host memory, on a device of Midframe's own.
Pixels denoise_apart(const Scene& scene, mf_denoiser_options options = {}, float input_scale = 0,
                     uint32_t device_flags = 0);

}  // namespace mf::test
