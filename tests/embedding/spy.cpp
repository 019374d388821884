#include "spy.h"

#include <map>
#include <string_view>

namespace mf::test {
namespace {

enum class Role { kCreates, kAllocates, kDestroys, kQueues, kWaits, kReads };

std::atomic<VkQueue> watched_queue;

// Each instantiation stands in for one of the loader's functions.
template <auto Real, Role kRole>
struct Hook;

template <class Result, class Owner, class... Arguments, Result (*Real)(Owner, Arguments...), Role kRole>
struct Hook<Real, kRole> {
  static Result call(Owner owner, Arguments... arguments) {
    Spy& state = spy();
    if constexpr (kRole == Role::kQueues) {
      if (static_cast<void*>(owner) == state.watched || static_cast<void*>(owner) == watched_queue)
        ++state.queue_calls;
    }
    if constexpr (kRole == Role::kWaits) ++state.waits;
    if constexpr (kRole == Role::kDestroys) --state.live_objects;
    if constexpr (kRole == Role::kCreates || kRole == Role::kAllocates) {
      if (++state.allocations == state.failing) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
      if (kRole == Role::kCreates) ++state.live_objects;
    } else if constexpr (std::is_same_v<Result, VkResult>) {
      if (state.is_lost) return VK_ERROR_DEVICE_LOST;
    }
    return Real(owner, arguments...);
  }
};

PFN_vkCmdBeginDebugUtilsLabelEXT real_label = nullptr;

void note_label(VkCommandBuffer commands, const VkDebugUtilsLabelEXT* label) {
  const std::scoped_lock lock(spy().mutex);
  spy().labels.emplace_back(label->pLabelName);
  real_label(commands, label);
}

// clang-format off
#define HOOK(name, role) {#name, reinterpret_cast<PFN_vkVoidFunction>(&Hook<name, Role::role>::call)}
#define OBJECT(type) HOOK(vkCreate##type, kCreates), HOOK(vkDestroy##type, kDestroys)
PFN_vkVoidFunction find_hook(std::string_view name) {
  static const std::map<std::string_view, PFN_vkVoidFunction> hooks{
      OBJECT(Buffer), OBJECT(Image), OBJECT(ImageView), OBJECT(CommandPool), OBJECT(Fence), OBJECT(QueryPool),
      OBJECT(DescriptorPool), OBJECT(DescriptorSetLayout), OBJECT(PipelineLayout), OBJECT(PipelineCache), OBJECT(ShaderModule),
      HOOK(vkCreateComputePipelines, kCreates), HOOK(vkDestroyPipeline, kDestroys),
      HOOK(vkAllocateMemory, kCreates), HOOK(vkFreeMemory, kDestroys),
      HOOK(vkAllocateCommandBuffers, kAllocates), HOOK(vkAllocateDescriptorSets, kAllocates),
      HOOK(vkBindBufferMemory, kAllocates), HOOK(vkBindImageMemory, kAllocates),
      HOOK(vkGetDeviceQueue, kQueues), HOOK(vkQueueSubmit, kQueues), HOOK(vkQueueWaitIdle, kQueues), HOOK(vkDeviceWaitIdle, kQueues),
      HOOK(vkWaitForFences, kWaits), HOOK(vkGetQueryPoolResults, kReads)};
  const auto found = hooks.find(name);
  return found != hooks.end() ? found->second : nullptr;
}
// clang-format on

PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
  const PFN_vkVoidFunction hook = find_hook(name);
  return hook != nullptr ? hook : vkGetDeviceProcAddr(device, name);
}

PFN_vkVoidFunction instance_function(VkInstance instance, const char* name) {
  if (std::string_view(name) == "vkGetDeviceProcAddr")
    return reinterpret_cast<PFN_vkVoidFunction>(device_function);
  const PFN_vkVoidFunction real = vkGetInstanceProcAddr(instance, name);
  if (std::string_view(name) != "vkCmdBeginDebugUtilsLabelEXT") return real;
  real_label = reinterpret_cast<PFN_vkCmdBeginDebugUtilsLabelEXT>(real);
  return reinterpret_cast<PFN_vkVoidFunction>(note_label);
}

}  // namespace

Spy& spy() {
  static Spy state;
  return state;
}

PFN_vkGetInstanceProcAddr spying_loader(VkDevice watched) {
  std::destroy_at(&spy());
  std::construct_at(&spy())->watched = watched;
  VkQueue queue = VK_NULL_HANDLE;
  vkGetDeviceQueue(watched, 0, 0, &queue);
  watched_queue = queue;
  return instance_function;
}

}  // namespace mf::test
