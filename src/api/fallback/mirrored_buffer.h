// An mf_buffer of a device that may fall back to the CPU.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "api/fallback/fallback.h"

namespace mf::api {

// The bytes of a buffer that a job or a copy touches: all from `begin` to `end`, or only those of `pixels`.
struct Footprint {
  size_t begin = 0;
  size_t end = 0;
  std::optional<Image> pixels;  // Set where there are gaps. It names no memory.

  static Footprint of(Image image);
};

// Lives on the GPU, with a mirror in host memory of all that the host has written. What jobs wrote is fetched
// only when the buffer has to leave the GPU, so a run copies nothing. Once it has left, the mirror is the
// buffer, and every device takes it as host memory. Safe to use from several threads.
class MirroredBuffer final : public Buffer {
 public:
  MirroredBuffer(std::shared_ptr<Fallback> fallback, size_t bytes);

  [[nodiscard]] size_t size() const override { return size_; }
  void write(size_t offset, std::span<const std::byte> source) override;
  void read(size_t offset, std::span<std::byte> destination) const override;
  void copy_from(const Buffer& source, size_t source_offset, size_t bytes) override;

  // Null once it has left the GPU, or that is lost.
  [[nodiscard]] std::shared_ptr<Buffer> on_gpu() const;
  // Returns the mirror. Fails if bytes of `needed` went with a lost GPU.
  std::byte* leave_gpu(const Footprint& needed) const;
  // A job has filled these bytes: in `gpu`, or in the mirror where that is null.
  void note_result(const Footprint& written, const std::shared_ptr<Buffer>& gpu);

 private:
  // Bytes for which the mirror is out of date.
  struct Result {
    Footprint footprint;
    std::shared_ptr<Buffer> gpu;
  };

  // Returns whether `transfer` succeeded. A failure that loses the GPU is noted, and any other is thrown.
  bool unless_lost(const std::function<void()>& transfer) const;
  // These three need the lock.
  [[nodiscard]] bool has_result_in(const Footprint& footprint) const;
  void forget_results(const Footprint& overwritten);
  void fetch_results(size_t most_left) const;

  std::shared_ptr<Fallback> fallback_;
  size_t size_;
  std::unique_ptr<std::byte[]> mirror_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<Buffer> gpu_;
  mutable std::vector<Result> results_;
};

}  // namespace mf::api
