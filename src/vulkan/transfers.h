// Blocking copies between the host and a device, through two staging buffers that take turns.
#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <optional>

#include "base/thread_pool.h"
#include "runtime/frames.h"
#include "vulkan/commands.h"
#include "vulkan/memory.h"

namespace mf::vulkan {

// Safe to use from several threads.
class Transfers {
 public:
  // Handles the piece of a transfer that starts `done` bytes into it. It runs on several threads at once,
  // and must not throw.
  using Piece = std::function<void(uint64_t done, std::span<std::byte> staged)>;

  Transfers(std::shared_ptr<const Context> context, const DeviceOptions& options);

  // Pieces are multiples of `unit` bytes, which is at most a row of an image.
  void upload(const Memory& target, uint64_t offset, uint64_t bytes, uint64_t unit, const Piece& fill);
  void download(const Memory& source, uint64_t offset, uint64_t bytes, uint64_t unit, const Piece& take);
  // A `mirror` gets the bytes too, while they are in a core's cache.
  void upload(const Memory& target, uint64_t offset, std::span<const std::byte> bytes,
              std::byte* mirror = nullptr);
  void download(const Memory& source, uint64_t offset, std::span<std::byte> bytes);
  // From dense rows into the first `channels` of a host image. With `can_undo`, a failure changes no pixel.
  void download_image(const Memory& source, const Image& image, int channels, bool can_undo);
  void copy(const Memory& source, uint64_t offset, const Memory& target, uint64_t bytes);

 private:
  struct Lane {
    explicit Lane(const std::shared_ptr<const Context>& context);
    Memory staging;
    Commands commands;
  };

  // Holds the lanes for one transfer, and waits for its copies even if it fails: their memory may be freed
  // next.
  class Session {
   public:
    explicit Session(Transfers& transfers) : transfers_(transfers), lock_(transfers.mutex_) {}
    ~Session();
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;

   private:
    Transfers& transfers_;
    std::scoped_lock<std::mutex> lock_;
  };

  void prepare(uint64_t turns);
  // Waits until the lane is free.
  Lane& lane(uint64_t turn);
  // Cuts what is staged into pieces, and shares them between the threads.
  void share_out(uint64_t done, std::span<std::byte> staged, uint64_t unit, const Piece& handle);

  std::shared_ptr<const Context> context_;
  int threads_ = 1;
  HostParallelFor host_loop_;
  std::optional<ThreadPool> pool_;  // Started by the first long transfer.
  std::mutex mutex_;
  std::array<std::optional<Lane>, 2> lanes_;
  std::mutex undo_mutex_;
  std::vector<std::byte> overwritten_;  // Kept, since fresh pages would cost more than the copy.
};

// The device's side of mf_buffer.
class DeviceBuffer final : public Buffer, public InFrames {
 public:
  DeviceBuffer(std::shared_ptr<const Context> context, std::shared_ptr<Transfers> transfers, size_t bytes)
      : transfers_(std::move(transfers)),
        memory_(std::move(context), bytes, Memory::Location::kDevice),
        size_(bytes) {}

  [[nodiscard]] const Memory& memory() const { return memory_; }
  void note_pending() noexcept override { memory_.context().account().note_pending(); }
  [[nodiscard]] size_t size() const override { return size_; }
  void write(size_t offset, std::span<const std::byte> source) override {
    transfers_->upload(memory_, offset, source);
  }
  void write_mirrored(size_t offset, std::span<const std::byte> source, std::byte* mirror) override {
    transfers_->upload(memory_, offset, source, mirror);
  }
  void read(size_t offset, std::span<std::byte> destination) const override {
    transfers_->download(memory_, offset, destination);
  }
  void copy_from(const Buffer& source, size_t source_offset, size_t bytes) override {
    transfers_->copy(static_cast<const DeviceBuffer&>(source).memory_, source_offset, memory_, bytes);
  }

 private:
  std::shared_ptr<Transfers> transfers_;
  Memory memory_;
  size_t size_;
};

}  // namespace mf::vulkan
