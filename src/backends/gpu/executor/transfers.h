// Blocking copies between the host and a device, through two staging buffers that take turns.
#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <optional>

#include "backends/gpu/hal.h"
#include "base/thread_pool.h"
#include "runtime/image.h"

namespace mf::gpu {

// Safe to use from several threads. Ranges start at multiples of the device's copy alignment. Where one ends
// between two, an upload spoils the bytes up to the next.
class Transfers {
 public:
  Transfers(Hal& hal, const DeviceOptions& options);

  // A `mirror` gets the bytes too, while they are in a core's cache.
  void upload(const BufferView& target, std::span<const std::byte> bytes, std::byte* mirror = nullptr);
  // Leaves out the first `skipped` bytes of the source.
  void download(const BufferView& source, std::span<std::byte> bytes, uint64_t skipped = 0);
  // Between a host image and dense rows. A download writes only the first `channels`, and with `can_undo` a
  // failure leaves the image as it was. It returns whether the rows are halves of which one is the largest.
  void upload_image(const BufferView& target, const Image& image);
  bool download_image(const BufferView& source, const Image& image, int channels, bool can_undo);
  // The source's length is a multiple of the alignment.
  void copy(const BufferView& source, const BufferView& target);

 private:
  // Handles the piece of a transfer that starts `done` bytes into it. It runs on several threads at once,
  // and must not throw.
  using Piece = std::function<void(uint64_t done, std::span<std::byte> staged)>;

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

  // Pieces are multiples of `unit` bytes, which is at most a row of an image.
  void upload(const BufferView& target, uint64_t bytes, uint64_t unit, const Piece& fill);
  void download(const BufferView& source, uint64_t bytes, uint64_t unit, const Piece& take);
  // The most bytes of one submission.
  [[nodiscard]] uint64_t load_of(uint64_t unit) const;
  void prepare(uint64_t turns);
  // Waits until the lane is free.
  CommandBuffer& lane(uint64_t turn);
  // Cuts what is staged into pieces, and shares them between the threads.
  void share_out(uint64_t done, std::span<std::byte> staged, uint64_t unit, const Piece& handle);

  Hal& hal_;
  ResourceGroup resources_;
  uint64_t alignment_;
  int threads_;
  HostParallelFor host_loop_;
  std::optional<ThreadPool> pool_;  // Started by the first long transfer.
  std::mutex mutex_;
  std::array<std::unique_ptr<CommandBuffer>, 2> lanes_;
  std::mutex undo_mutex_;
  std::vector<std::byte> overwritten_;  // Kept, since fresh pages would cost more than the copy.
};

}  // namespace mf::gpu
