#include "backends/gpu/vulkan/readback.h"

#include <chrono>
#include <cstring>
#include <thread>

#include "base/arithmetic.h"
#include "base/steady_clock.h"

namespace mf::vulkan {

Readback::Readback(const Context& context, ResourceGroup& resources, uint64_t bytes, size_t laps)
    : context_(context),
      bytes_(round_up(bytes, sizeof(serial_))),
      memory_(context, resources, bytes_ + sizeof(serial_), gpu::Location::kHost) {
  if (laps == 0) return;
  std::memset(memory_.mapped(), 0, memory_.view().bytes);
  if (context.adapter().timestamp_bits == 0) return;
  ticks_.resize(laps + 1);
  queries_ = context.create(resources, context.vk().vkCreateQueryPool, context.vk().vkDestroyQueryPool,
                            VkQueryPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                                  .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                                  .queryCount = static_cast<uint32_t>(ticks_.size())},
                            "create timestamps", Resource::kQueryPools);
}

void Readback::record_serial(VkCommandBuffer commands) {
  context_.vk().vkCmdFillBuffer(commands, buffer_of(memory_.view()), bytes_, sizeof(serial_), ++serial_);
}

bool Readback::has_run() const {
  return *reinterpret_cast<const volatile uint32_t*>(memory_.mapped() + bytes_) == serial_;
}

bool Readback::read_laps(std::span<double> seconds) {
  if (ticks_.empty()) return false;
  const auto count = static_cast<uint32_t>(seconds.size() + 1);
  const VkResult result =
      context_.vk().vkGetQueryPoolResults(context_.device(), queries(), 0, count, count * sizeof(uint64_t),
                                          ticks_.data(), sizeof(uint64_t), VK_QUERY_RESULT_64_BIT);
  check(result, "read timestamps");
  if (result != VK_SUCCESS) return false;
  const Adapter& adapter = context_.adapter();
  const uint64_t mask = ~uint64_t{0} >> (64 - adapter.timestamp_bits);
  for (size_t lap = 0; lap < seconds.size(); ++lap)
    seconds[lap] = static_cast<double>((ticks_[lap + 1] - ticks_[lap]) & mask) *
                   adapter.properties.limits.timestampPeriod * 1e-9;
  return true;
}

void Readback::wait_for_host_commands() const noexcept {
  // Longer than any system lets one submission run. The host may never submit them.
  constexpr auto kPatience = std::chrono::seconds(5);
  const auto end = SteadyClock::now() + kPatience;
  while (!has_run() && SteadyClock::now() < end) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace mf::vulkan
