#pragma once

#include <memory>

#include "runtime/device.h"
#include "vulkan/functions.h"

namespace mf::vulkan {

// With $MIDFRAME_VULKAN_VALIDATION set, it runs under the validation layer, synchronisation checks
// included, and passes each message on as a warning.
class Instance {
 public:
  // Null where there is no loader or no driver.
  static std::shared_ptr<Instance> create(const Warn& warn);

  explicit Instance(Warn warn) : warn_(std::move(warn)) {}
  ~Instance();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  [[nodiscard]] VkInstance handle() const { return handle_; }
  [[nodiscard]] const InstanceFunctions& vk() const { return vk_; }

 private:
  Warn warn_;
  VkInstance handle_ = VK_NULL_HANDLE;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  InstanceFunctions vk_;
};

}  // namespace mf::vulkan
