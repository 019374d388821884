// An open Vulkan device with its queue and allocator. Everything made from it holds it alive.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "vulkan/adapter.h"

struct VmaAllocator_T;

namespace mf::vulkan {

class Context {
 public:
  Context(std::shared_ptr<Instance> instance, Adapter adapter);

  [[nodiscard]] VkDevice device() const { return device_.get(); }
  [[nodiscard]] const DeviceFunctions& vk() const { return vk_; }
  [[nodiscard]] const Adapter& adapter() const { return adapter_; }
  [[nodiscard]] VmaAllocator_T* allocator() const { return allocator_.get(); }
  // Only the matrix kernels need them.
  [[nodiscard]] bool has_addresses() const { return !adapter_.matrix_shapes.empty(); }

  void submit(VkCommandBuffer commands, VkFence fence) const;

 private:
  void create_device();
  void create_allocator();

  std::shared_ptr<Instance> instance_;
  Adapter adapter_;
  DeviceFunctions vk_;
  std::shared_ptr<VkDevice_T> device_;
  std::shared_ptr<VmaAllocator_T> allocator_;
  VkQueue queue_ = VK_NULL_HANDLE;
  mutable std::mutex queue_mutex_;
};

// Owns one object of a device, which must outlive it.
template <class Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy)
      : device_(device), handle_(handle), destroy_(destroy) {}
  template <class Create, class Info>
  Owned(const Context& context, Create create, Destroy destroy, const Info& info, std::string_view action)
      : device_(context.device()), destroy_(destroy) {
    check(create(device_, &info, nullptr, &handle_), action);
  }
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE) destroy_(device_, handle_, nullptr);
  }

  [[nodiscard]] Handle get() const { return handle_; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

}  // namespace mf::vulkan
