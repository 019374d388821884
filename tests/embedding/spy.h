// A function loader that watches Midframe's Vulkan calls, and can make them fail.
#pragma once

#include <vulkan/vulkan_core.h>

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

namespace mf::test {

struct Spy {
  VkDevice watched = VK_NULL_HANDLE;
  std::atomic<int> queue_calls = 0;  // On the watched device.
  std::atomic<int> waits = 0;
  // Calls that create, allocate or bind something. The one that brings this count to `failing` fails.
  std::atomic<int> allocations = 0;
  std::atomic<int> failing = 0;
  std::atomic<int> live_objects = 0;
  std::atomic<bool> is_lost = false;
  std::mutex mutex;
  std::vector<std::string> labels;
};

Spy& spy();
// Starts the spy afresh.
PFN_vkGetInstanceProcAddr spying_loader(VkDevice watched);

}  // namespace mf::test
