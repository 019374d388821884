#pragma once

#include "backends/gpu/vulkan/memory.h"

namespace mf::vulkan {

// Mapped memory, and a pool of timestamps.
class Readback final : public gpu::Readback {
 public:
  Readback(const Context& context, ResourceGroup& resources, uint64_t bytes, size_t laps);

  [[nodiscard]] gpu::BufferView view() const override { return memory_.view().part(0, bytes_); }
  Status poll() override { return has_run() ? Status::kWritten : Status::kDiscarded; }
  [[nodiscard]] std::byte* bytes() override { return memory_.mapped(); }
  bool read_laps(std::span<double> seconds) override;
  void wait_for_host_commands() const noexcept override;

  // Null on a queue that keeps no time.
  [[nodiscard]] VkQueryPool queries() const { return queries_.get(); }
  // The GPU writes a new serial number last, which tells commands that ran from those that were discarded.
  void record_serial(VkCommandBuffer commands);

 private:
  [[nodiscard]] bool has_run() const;

  const Context& context_;
  uint64_t bytes_;
  Memory memory_;
  uint32_t serial_ = 0;
  Owned<VkQueryPool> queries_;
  std::vector<uint64_t> ticks_;
};

}  // namespace mf::vulkan
