// The viewer's use of Midframe: its denoiser and its upscaler, and the calls that record them.
#pragma once

#include <chrono>
#include <future>

#include "host/resources.h"
#include "settings.h"

namespace midframe::viewer {

// An object for a key, such as a size. One for a new key is made on another thread, so that no frame waits.
template <class Handle, class Key>
class Remade {
 public:
  // Null while there is none for this key. The very first is waited for.
  template <class Make>
  Handle* get(const Key& key, const Make& make) {
    if (!next_.valid() && (!current_ || key != key_)) {
      next_key_ = key;
      next_ = std::async(std::launch::async, make);
    }
    if (next_.valid() &&
        (!current_ || next_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)) {
      current_ = next_.get();  // The old one may still be in flight, which Midframe allows.
      key_ = next_key_;
    }
    return key == key_ ? current_.get() : nullptr;
  }
  [[nodiscard]] Handle* latest() const { return current_.get(); }

 private:
  host::Own<Handle> current_;
  Key key_{};
  Key next_key_{};
  std::future<host::Own<Handle>> next_;
};

struct StepTime {
  std::string name;
  double seconds = 0;
};

class Effects {
 public:
  // `largest_render` need not be the last word: the denoiser builds for larger sizes by itself.
  Effects(const host::Gpu& gpu, const std::string& model, VkExtent2D largest_render);

  [[nodiscard]] mf_device* device() const { return device_.get(); }
  [[nodiscard]] bool has_model() const { return model_ != nullptr; }

  // False where nothing was recorded, because the plan for this size is not ready.
  bool denoise(VkCommandBuffer commands, const Settings& settings, mf_vulkan_denoise_job job);
  // Null while the one for this size is not ready.
  mf_upscaler* upscaler_for(VkExtent2D output);

  // Of the latest finished frame that was profiled.
  [[nodiscard]] std::vector<StepTime> step_times() const;
  [[nodiscard]] uint64_t memory_bytes() const;

 private:
  host::Own<mf_device> device_;
  host::Own<mf_model> model_;
  VkExtent2D largest_render_;
  Remade<mf_denoiser, mf_quality> denoiser_;
  Remade<mf_upscaler, std::pair<uint32_t, uint32_t>> upscaler_;
};

}  // namespace midframe::viewer
