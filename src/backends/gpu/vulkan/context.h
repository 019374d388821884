// An open Vulkan device with its queue and allocator. It outlives everything that is made from it.
#pragma once

#include <midframe/vulkan.h>

#include <memory>
#include <mutex>
#include <utility>

#include "backends/gpu/vulkan/adapter.h"
#include "runtime/diagnostics.h"

struct VmaAllocator_T;

namespace mf::vulkan {

class Context {
 public:
  // Opens a device, or adopts the host's.
  Context(std::shared_ptr<Instance> instance, Adapter adapter);
  Context(std::shared_ptr<Instance> instance, Adapter adapter, const mf_vulkan_device_options& host);

  [[nodiscard]] VkDevice device() const { return device_.get(); }
  [[nodiscard]] const DeviceFunctions& vk() const { return vk_; }
  [[nodiscard]] const Instance& instance() const { return *instance_; }
  [[nodiscard]] const Adapter& adapter() const { return adapter_; }
  // All zero on our own device. Its create infos and common options are gone.
  [[nodiscard]] const mf_vulkan_device_options& host() const { return host_; }
  [[nodiscard]] const VkAllocationCallbacks* callbacks() const { return callbacks_.get(); }
  // Null where the host allocates.
  [[nodiscard]] VmaAllocator_T* allocator() const { return allocator_.get(); }
  // Only the matrix kernels need them.
  [[nodiscard]] bool has_addresses() const { return !adapter_.matrix_shapes.empty(); }
  // 0 on a device without addresses.
  [[nodiscard]] uint64_t address_of(VkBuffer buffer) const;

  [[nodiscard]] bool has_queue() const { return queue_ != VK_NULL_HANDLE; }
  void submit(VkCommandBuffer commands, VkFence fence) const;

 private:
  void create_device();
  void create_allocator();

  std::shared_ptr<Instance> instance_;
  Adapter adapter_;
  mf_vulkan_device_options host_{};
  std::unique_ptr<const VkAllocationCallbacks> callbacks_;
  DeviceFunctions vk_;
  std::shared_ptr<VkDevice_T> device_;
  std::shared_ptr<VmaAllocator_T> allocator_;
  VkQueue queue_ = VK_NULL_HANDLE;
  mutable std::mutex queue_mutex_;
};

// Owns one object of a context.
template <class Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(const Context& context, ResourceGroup& resources, Handle handle, Destroy destroy)
      : context_(&context), handle_(handle), destroy_(destroy), counted_(resources, kind()) {}
  template <class Create, class Info>
  Owned(const Context& context, ResourceGroup& resources, Create create, Destroy destroy, const Info& info,
        std::string_view action) {
    Handle handle = VK_NULL_HANDLE;
    check(create(context.device(), &info, context.callbacks(), &handle), action);
    *this = Owned(context, resources, handle, destroy);
  }
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    std::swap(counted_, other.counted_);
    return *this;
  }
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE) destroy_(context_->device(), handle_, context_->callbacks());
  }

  [[nodiscard]] Handle get() const { return handle_; }

 private:
  static constexpr Resource kind() {
    if (std::is_same_v<Handle, VkPipeline>) return Resource::kPipelines;
    if (std::is_same_v<Handle, VkDescriptorPool>) return Resource::kDescriptorPools;
    if (std::is_same_v<Handle, VkImage>) return Resource::kImages;
    return std::is_same_v<Handle, VkQueryPool> ? Resource::kQueryPools : Resource::kOtherObjects;
  }

  const Context* context_ = nullptr;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
  Counted counted_;
};

}  // namespace mf::vulkan
