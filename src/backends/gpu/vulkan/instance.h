#pragma once

#include <memory>

#include "backends/gpu/vulkan/functions.h"
#include "runtime/device_info.h"

namespace mf::vulkan {

// With $MIDFRAME_VULKAN_VALIDATION set, it runs under the validation layer, synchronisation checks
// included, and passes each message on as a warning.
class Instance {
 public:
  // Null where there is no loader or no driver. Fails where there are only broken ones.
  static std::shared_ptr<Instance> create(const Warn& warn);

  explicit Instance(Warn warn) : warn_(std::move(warn)) {}
  // The host's, which stays the host's to destroy. `info` may be null.
  Instance(PFN_vkGetInstanceProcAddr lookup, VkInstance handle, const VkInstanceCreateInfo* info);
  ~Instance();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  [[nodiscard]] VkInstance handle() const { return handle_; }
  [[nodiscard]] const InstanceFunctions& vk() const { return vk_; }
  [[nodiscard]] uint32_t version() const { return version_; }
  [[nodiscard]] bool has_labels() const { return has_labels_; }
  // Fails, in the loader's words, if a driver is installed but could not be loaded.
  void require_sound_drivers() const;

 private:
  Warn warn_;
  std::string loader_complaint_;
  VkInstance handle_ = VK_NULL_HANDLE;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  InstanceFunctions vk_;
  uint32_t version_ = VK_API_VERSION_1_2;
  bool has_labels_ = false;
  bool is_external_ = false;
};

}  // namespace mf::vulkan
