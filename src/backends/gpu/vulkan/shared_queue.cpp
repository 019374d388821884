#include "backends/gpu/vulkan/shared_queue.h"

#include <algorithm>
#include <cstring>

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/probes.h"
#include "backends/gpu/vulkan/encoder.h"
#include "backends/gpu/vulkan/exported_memory.h"
#include "backends/gpu/vulkan/memory.h"
#include "backends/gpu/vulkan/open_device.h"
#include "backends/gpu/vulkan/semaphore_rescue.h"
#include "backends/gpu/vulkan/system_handles.h"
#include "backends/gpu/vulkan/timeline.h"
#include "base/error.h"

namespace mf::vulkan {
namespace {

Adapter find_shared_adapter(const std::shared_ptr<Instance>& instance, const DeviceInfo& wanted) {
  const auto refuse = [&](const auto&... reason) {
    fail(Fault::kUnsupported, wanted.id, " (", wanted.name, ") is used through Vulkan, but ", reason...);
  };
  if (!instance && find_loader() == nullptr) refuse("no Vulkan loader was found");
  std::vector<Adapter> adapters = instance ? find_adapters(*instance) : std::vector<Adapter>();
  const auto found =
      std::ranges::find(adapters, wanted.uuid, [](const Adapter& one) { return one.info.uuid; });
  if (found == adapters.end()) {
    refuse("no Vulkan driver offers it. In a container, add graphics to NVIDIA_DRIVER_CAPABILITIES. ",
           "A MIG instance has no Vulkan");
  }
  const auto offered = list_of<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* items) {
    check(instance->vk().vkEnumerateDeviceExtensionProperties(found->handle, nullptr, count, items),
          "list a device's extensions");
  });
  for (const std::string_view name : kSharingExtensions) {
    if (std::ranges::none_of(offered, [&](const auto& one) { return one.extensionName == name; }))
      refuse("its Vulkan driver lacks ", name);
  }
  found->info.id = wanted.id;
  found->info.pci_address = wanted.pci_address;
  found->is_shared = true;
  found->allowed &=
      ~kImageWriteFeature;  // Its jobs have only buffers, so no kernel for textures is compiled.
  return std::move(*found);
}

std::shared_ptr<Instance> instance_for(const DeviceInfo& wanted, const Warn& warn) try {
  return Instance::create(warn);
} catch (const Error& error) {
  fail(Fault::kUnsupported, wanted.id, " (", wanted.name, ") is used through Vulkan, but ", error.what());
}

class VulkanSharedQueue final : public SharedQueue {
 public:
  VulkanSharedQueue(const std::shared_ptr<Instance>& instance, const std::shared_ptr<gpu::Hal>& hal,
                    const DeviceOptions& options, uint32_t max_submissions)
      : device_(gpu::make_device(hal, gpu::probe_matrices(*hal, options.warn), options,
                                 gpu::Adoption{.limits = frame_limits(0, max_submissions),
                                               .is_lent = false,
                                               .turn = options.shares_memory ? turn_ : nullptr})),
        context_(context_of(*device_)),
        resources_(hal->tracker(), true),
        stamp_(context_, hal->tracker(), sizeof(uint32_t)),
        stamp_on_host_(context_, resources_, sizeof(uint64_t), gpu::Location::kHost),
        copied_(create_shared_timeline(context_, resources_)),
        computed_(create_shared_timeline(context_, resources_)),
        rescue_(instance, context_, computed_.get()),
        slots_(max_submissions) {
    std::memset(stamp_on_host_.mapped(), 0, sizeof(uint64_t));
    const DeviceFunctions& vk = context_.vk();
    pool_ = context_.create(resources_, vk.vkCreateCommandPool, vk.vkDestroyCommandPool,
                            VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                                    .queueFamilyIndex = context_.adapter().queue_family},
                            "create a command pool");
    const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = pool_.get(),
                                           .commandBufferCount = 1};
    for (Slot& slot : slots_)
      check(vk.vkAllocateCommandBuffers(context_.device(), &info, &slot.commands),
            "allocate a command buffer");
  }

  [[nodiscard]] const std::shared_ptr<Device>& device() const override { return device_; }
  [[nodiscard]] std::recursive_mutex& turn() const override { return *turn_; }

  SharedBuffer create_buffer(uint64_t bytes) override {
    auto memory = std::make_unique<ExportedMemory>(context_, resources_.tracker(), bytes);
    SharedBuffer shared{.handle = memory->view().handle, .memory = memory->shared(context_)};
    shared.buffer = gpu::buffer_on(*device_, std::move(memory));
    return shared;
  }

  void export_semaphore(SharedSemaphore which, const Importer& importer) override {
    vulkan::export_semaphore(context_, (which == SharedSemaphore::kCopied ? copied_ : computed_).get(),
                             importer);
  }

  [[nodiscard]] SharedMemory stamp() const override { return stamp_.shared(context_); }

  [[nodiscard]] bool has_run(uint64_t frame) const override {
    return *reinterpret_cast<const volatile uint64_t*>(stamp_on_host_.mapped()) >= frame;
  }

  [[nodiscard]] uint64_t reached() const override {
    const uint64_t frame = read_timeline(context_, computed_.get());
    check_has_run(frame);
    return frame;
  }

  void wait_until(uint64_t frame) const override {
    check(wait(frame, UINT64_MAX), "finish the work");
    check_has_run(frame);
  }

  [[nodiscard]] bool reaches(uint64_t frame, std::chrono::nanoseconds timeout) const override {
    const VkResult result = wait(frame, timeout.count());
    if (result == VK_TIMEOUT) return false;
    check(result, "finish the work");
    check_has_run(frame);
    return true;
  }

  void raise_after_loss(uint64_t frame) noexcept override try {
    if (!raises_itself(frame)) rescue_.raise(frame);
  } catch (const std::exception&) {
    return;  // Only the other interface can signal now.
  }

  void skip_to(uint64_t frame) override {
    for (size_t i = 0; i < slots_.size(); ++i) {
      const uint64_t done_at = slots_[(next_ + i) % slots_.size()].done_at;
      if (done_at == 0 || done_at > frame) continue;
      raise_timeline(context_, copied_.get(), done_at);
      wait_until(done_at);
    }
  }

  void make_room() override { wait_until(slots_[next_].done_at); }

  void submit(uint64_t frame, const std::function<void(gpu::Encoder&)>& encode) override {
    const DeviceFunctions& vk = context_.vk();
    Slot& slot = slots_[next_];
    const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                         .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    // A job that failed has left it recording.
    check(vk.vkResetCommandBuffer(slot.commands, 0), "reset a command buffer");
    check(vk.vkBeginCommandBuffer(slot.commands, &begin), "begin a command buffer");
    Encoder encoder(context_, slot.commands);
    encode(encoder);
    encoder.barrier();
    record_stamps(slot.commands, frame);
    encoder.barrier_for_host();
    check(vk.vkEndCommandBuffer(slot.commands), "end a command buffer");

    VkSemaphore copied = copied_.get();
    VkSemaphore computed = computed_.get();
    const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkTimelineSemaphoreSubmitInfo values{
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, 1, &frame, 1, &frame};
    context_.submit(
        {VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, 1, &copied, &stages, 1, &slot.commands, 1, &computed});
    slot.done_at = frame;
    next_ = (next_ + 1) % slots_.size();
  }

 private:
  struct Slot {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    uint64_t done_at = 0;
  };

  void record_stamps(VkCommandBuffer commands, uint64_t frame) const {
    const auto write = [&](const gpu::Memory& memory, uint64_t offset, uint64_t word) {
      context_.vk().vkCmdFillBuffer(commands, buffer_of(memory.view()), offset, sizeof(uint32_t),
                                    static_cast<uint32_t>(word));
    };
    write(stamp_, 0, frame);
    if (frame > UINT32_MAX) write(stamp_on_host_, sizeof(uint32_t), frame >> 32);
    write(stamp_on_host_, 0, frame);
  }

  // For a frame that the driver calls finished. Vulkan lets a lost device's waits succeed.
  void check_has_run(uint64_t frame) const {
    if (!has_run(frame)) check(VK_ERROR_DEVICE_LOST, "finish the work");
  }

  // A lost device may refuse the signal, or accept and drop it.
  bool raises_itself(uint64_t frame) try {
    raise_timeline(context_, computed_.get(), frame);
    return read_timeline(context_, computed_.get()) >= frame;
  } catch (const Error&) {
    return false;
  }

  [[nodiscard]] VkResult wait(uint64_t value, uint64_t nanoseconds) const {
    VkSemaphore semaphore = computed_.get();
    const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                   .semaphoreCount = 1,
                                   .pSemaphores = &semaphore,
                                   .pValues = &value};
    return context_.vk().vkWaitSemaphores(context_.device(), &info, nanoseconds);
  }

  std::shared_ptr<std::recursive_mutex> turn_ = std::make_shared<std::recursive_mutex>();
  std::shared_ptr<Device> device_;
  const Context& context_;
  ResourceGroup resources_;
  ExportedMemory stamp_;
  Memory stamp_on_host_;  // The whole frame.
  Owned<VkSemaphore> copied_;
  Owned<VkSemaphore> computed_;
  SemaphoreRescue rescue_;
  Owned<VkCommandPool> pool_;
  std::vector<Slot> slots_;
  size_t next_ = 0;
};

}  // namespace

DeviceInfo describe_shared_device(const DeviceInfo& wanted) {
  // Hosts ask often. It is never destroyed, for the reason that must_stay_loaded gives.
  static const auto* const instance =
      new std::shared_ptr<Instance>(instance_for(wanted, DeviceOptions().warn));
  return find_shared_adapter(*instance, wanted).info;
}

std::unique_ptr<SharedQueue> open_shared_queue(const DeviceInfo& wanted, const DeviceOptions& options,
                                               uint32_t max_submissions) {
  const std::shared_ptr<Instance> instance = instance_for(wanted, options.warn);
  return std::make_unique<VulkanSharedQueue>(
      instance, open_hal(instance, find_shared_adapter(instance, wanted), options), options, max_submissions);
}

}  // namespace mf::vulkan
