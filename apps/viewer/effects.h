// The viewer's use of Midframe: its denoiser and its upscaler, and the calls that record them.
#pragma once

#include <chrono>
#include <future>
#include <midframe/midframe.hpp>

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
      next_ = std::async(std::launch::async, [make] { return std::make_unique<Handle>(make()); });
    }
    if (next_.valid() &&
        (!current_ || next_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)) {
      current_ = next_.get();  // The old one may still be in flight, which Midframe allows.
      key_ = next_key_;
    }
    return key == key_ ? latest() : nullptr;
  }
  [[nodiscard]] Handle* latest() const { return current_.get(); }
  [[nodiscard]] const Key& latest_key() const { return key_; }

 private:
  std::unique_ptr<Handle> current_;
  Key key_{};
  Key next_key_{};
  std::future<std::unique_ptr<Handle>> next_;
};

struct StepTime {
  std::string name;
  double seconds = 0;
};

class Effects {
 public:
  // `largest_render` need not be the last word: the denoiser builds for larger sizes by itself.
  Effects(const host::Gpu& gpu, const std::string& model, VkExtent2D largest_render);

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] bool has_model() const { return model_.has_value(); }

  // False where nothing was recorded, because the plan for this size is not ready. `job` has what a
  // temporal denoiser needs too.
  bool denoise(VkCommandBuffer commands, const Settings& settings, mf_vulkan_denoise_job job);
  // Null without a model, and while the upscaler for this size is not ready.
  Upscaler* upscaler_for(VkExtent2D output);

  // Of the latest finished frame that was profiled.
  [[nodiscard]] std::vector<StepTime> step_times() const;
  [[nodiscard]] uint64_t memory_bytes() const;

 private:
  std::optional<Model> model_;
  Device device_;
  VkExtent2D largest_render_;
  Remade<Denoiser, std::pair<mf_quality, mf_temporal>> denoiser_;
  Remade<Upscaler, std::pair<uint32_t, uint32_t>> upscaler_;
};

}  // namespace midframe::viewer
