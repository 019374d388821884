// One command buffer, from recording to completion.
#pragma once

#include <span>
#include <vector>

#include "vulkan/context.h"

namespace mf::vulkan {

// Adds to any command buffer, ours or the host's.
class CommandWriter {
 public:
  CommandWriter(const DeviceFunctions& vk, VkCommandBuffer buffer) : vk_(vk), buffer_(buffer) {}

  [[nodiscard]] VkCommandBuffer handle() const { return buffer_; }
  // Between any of our compute and transfer work.
  void barrier() const;
  void compute_barrier() const;
  void barrier_for_host() const;
  void copy(VkBuffer source, uint64_t source_offset, VkBuffer destination, uint64_t destination_offset,
            uint64_t bytes) const;
  void fill(const VkDescriptorBufferInfo& range, uint32_t word) const;

 protected:
  void write_to(VkCommandBuffer buffer) { buffer_ = buffer; }

 private:
  void barrier(VkPipelineStageFlags from, VkAccessFlags written, VkPipelineStageFlags to,
               VkAccessFlags accessed) const;

  const DeviceFunctions& vk_;
  VkCommandBuffer buffer_;
};

// The time from one timestamp to a later one.
double seconds_between(const Adapter& adapter, uint64_t first, uint64_t second);

class Commands : public CommandWriter {
 public:
  explicit Commands(std::shared_ptr<const Context> context, uint32_t timestamp_capacity = 0);
  // Waits, so that whatever the commands use may be destroyed afterwards.
  ~Commands() { drain(); }
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;

  // What is recorded starts after all earlier work on the queue, and the host sees its results once
  // wait() has returned.
  void begin();
  void submit();
  // The same recording, once its last submission has been waited for.
  void submit_again();
  // Returns at once if nothing was submitted.
  void wait();
  // Waits and reports nothing, for unwinding.
  void drain() noexcept;

  // Marks the moment when everything before has finished.
  void timestamp();
  // After wait(): the seconds from each timestamp to the next. Empty on a queue that keeps no time.
  std::span<const double> read_intervals();

 private:
  std::shared_ptr<const Context> context_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  Owned<VkQueryPool> queries_;
  bool is_pending_ = false;
  uint32_t timestamp_count_ = 0;
  std::vector<uint64_t> ticks_;
  std::vector<double> intervals_;
};

}  // namespace mf::vulkan
