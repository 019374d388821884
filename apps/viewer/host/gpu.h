// The Vulkan instance and device of a small renderer, as the viewer, the tests and the benchmarks need them.
#pragma once

#include <midframe/vulkan.h>

#include <atomic>
#include <memory>
#include <midframe/midframe.hpp>
#include <optional>
#include <string>
#include <vector>

namespace midframe::host {

// Throws std::runtime_error; `action` completes "could not ...".
void check(VkResult result, const char* action);
using midframe::check;

// Owns a handle, for the tests and benchmarks that call the C interface directly.
struct Release {
  void operator()(mf_vulkan_needs* needs) const { mf_vulkan_needs_release(needs); }
  void operator()(mf_device* device) const { mf_device_release(device); }
  void operator()(mf_model* model) const { mf_model_release(model); }
  void operator()(mf_denoiser* denoiser) const { mf_denoiser_release(denoiser); }
  void operator()(mf_upscaler* upscaler) const { mf_upscaler_release(upscaler); }
  void operator()(mf_runner* runner) const { mf_runner_release(runner); }
};
template <class Handle>
using Own = std::unique_ptr<Handle, Release>;

// Calls one of Midframe's functions whose last argument receives a new object.
template <class Handle, class Create, class... Arguments>
Own<Handle> create(Create function, Arguments... arguments) {
  Handle* handle = nullptr;
  check(function(arguments..., &handle));
  return Own<Handle>(handle);
}

// Calls one of Vulkan's two-step listing functions.
template <class Item, class List, class... Arguments>
std::vector<Item> list_of(List list, Arguments... arguments) {
  uint32_t count = 0;
  list(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  list(arguments..., &count, items.data());
  return items;
}

struct GpuOptions {
  std::optional<size_t> number;  // In the loader's order. Without one, the best.
  // Under the validation layer, with its synchronisation checks. Messages go to standard error.
  bool validates = false;
  // Whether to enable what Midframe asks for. Without, no feature at all is enabled.
  bool meets_needs = true;
  std::vector<const char*> instance_extensions;
  std::vector<const char*> device_extensions;
};

class Gpu {
 public:
  explicit Gpu(GpuOptions options);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  [[nodiscard]] VkInstance instance() const { return instance_.get(); }
  [[nodiscard]] VkPhysicalDevice physical_device() const { return physical_device_; }
  [[nodiscard]] VkDevice device() const { return device_.get(); }
  [[nodiscard]] VkQueue queue() const { return queue_; }
  [[nodiscard]] uint32_t queue_family() const { return queue_family_; }
  [[nodiscard]] const VkPhysicalDeviceProperties& properties() const { return properties_; }
  [[nodiscard]] bool has_addresses() const { return has_addresses_; }
  [[nodiscard]] int validation_messages() const { return validation_messages_; }

  // What mf_vulkan_adopt_device needs, and no queue.
  [[nodiscard]] mf_vulkan_device_options adoption() const;
  [[nodiscard]] VkDeviceMemory allocate(const VkMemoryRequirements& requirements,
                                        VkMemoryPropertyFlags properties) const;

 private:
  void create_instance();
  void choose_physical_device();
  void create_device();

  GpuOptions options_;
  std::atomic<int> validation_messages_ = 0;
  VkApplicationInfo application_{};
  VkInstanceCreateInfo instance_info_{};
  std::shared_ptr<VkInstance_T> instance_;
  std::shared_ptr<void> messenger_;
  VkPhysicalDevice physical_device_ = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties_{};
  uint32_t queue_family_ = 0;
  std::optional<VulkanNeeds> needs_;
  VkPhysicalDeviceVulkan12Features features_{};
  VkDeviceCreateInfo device_info_{};
  bool has_addresses_ = false;
  std::shared_ptr<VkDevice_T> device_;
  VkQueue queue_ = VK_NULL_HANDLE;
};

// Owns one object of a device.
template <class Handle>
using Object = std::shared_ptr<std::remove_pointer_t<Handle>>;

template <class Handle>
Object<Handle> own(const Gpu& gpu, Handle handle,
                   void(VKAPI_PTR* destroy)(VkDevice, Handle, const VkAllocationCallbacks*)) {
  return {handle, [device = gpu.device(), destroy](Handle object) { destroy(device, object, nullptr); }};
}

template <class Info, class Handle>
Object<Handle> make(const Gpu& gpu,
                    VkResult(VKAPI_PTR* create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                    void(VKAPI_PTR* destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                    const std::type_identity_t<Info>& info) {
  Handle handle = VK_NULL_HANDLE;
  check(create(gpu.device(), &info, nullptr, &handle), "create a Vulkan object");
  return own(gpu, handle, destroy);
}

}  // namespace midframe::host
