// The handles that more than one part of the C interface needs.
#pragma once

#include <midframe/midframe.h>

#include <memory>

#include "api/fallback/fallback.h"
#include "import/checked_model.h"
#include "runtime/device.h"
#include "runtime/image_size.h"

namespace mf::api {

// The frames of a device that enqueues its jobs itself, so that no host counts them.
class OwnFrames {
 public:
  virtual ~OwnFrames() = default;
  // Notes which have finished, and never waits.
  virtual void update() = 0;
  virtual void finish() = 0;
  // Before an object is released, so that its memory goes at once.
  virtual void make_way() noexcept = 0;
};

}  // namespace mf::api

struct mf_device {
  enum class Host { kNone, kVulkan, kWebGpu, kCuda };

  std::shared_ptr<mf::Device> device;
  mf::Warn warn;
  Host host = Host::kNone;                         // The graphics API through which it was adopted.
  std::shared_ptr<mf::api::Fallback> fallback;     // Set where `device` is a GPU that "auto" chose.
  std::shared_ptr<mf::api::OwnFrames> own_frames;  // Set for CUDA.
};

struct mf_buffer {
  std::shared_ptr<mf::Device> device;
  std::shared_ptr<mf::Buffer> buffer;
};

struct mf_model {
  std::shared_ptr<const mf::CheckedModel> model;
};

namespace mf::api {

std::unique_ptr<mf_model> model_handle(CheckedModel model);

// In a build without graphs this always fails, which lets the linker drop what would follow it.
inline void require_graphs() {
#ifdef MIDFRAME_WITHOUT_GRAPHS
  fail(Fault::kUnsupported, "this build of Midframe is only a denoiser");
#endif
}

// Resolves auto, and refuses fp16 on a device without it.
ElementType read_precision(const mf_precision& precision, const Device& device);

DeviceOptions read_device_options(const mf_device_options& given);

// Keeps every sum of offsets, sides and strides far from overflow.
constexpr int64_t kMaxDistance = int64_t{1} << 40;

}  // namespace mf::api
