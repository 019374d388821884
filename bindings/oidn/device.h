// An Open Image Denoise device: parameters until it is committed, and a Midframe device afterwards.
#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "oidn/counted.h"
#include "oidn/errors.h"
#include "oidn/memory.h"
#include "oidn/recipe.h"
#include "oidn/work_queue.h"

namespace midframe::oidn {

enum class Storage : int { kUndefined = 0, kHost = 1, kDevice = 2, kManaged = 3 };
enum class Timing { kBlocking, kQueued };

class Device : public Counted {
 public:
  // `stream` is for the ids "cuda:N".
  explicit Device(std::string id, mf_cuda_stream stream = nullptr);

  [[nodiscard]] int get(std::string_view name) const;
  void set(std::string_view name, int value);
  void commit();
  // Fails unless it is committed.
  void check_ready() const;
  // In a forked child, the CPU takes the place of the parent's GPU.
  [[nodiscard]] const midframe::Device& opened();

  // Filters with one recipe and the standard weights share a denoiser, since a device runs one job at a time.
  std::shared_ptr<Denoiser> standard_denoiser(const Recipe& recipe, const Model& model);

  // Null unless it is a committed CUDA device.
  [[nodiscard]] const std::shared_ptr<const CudaStream>& cuda() const { return cuda_; }

  // What stands for kUndefined.
  [[nodiscard]] Storage resolved(Storage storage) const;
  Place allocate(size_t bytes, Storage storage);
  // These three are for the host's memory.
  void check_reachable(const void* address, std::string_view name) const;
  [[nodiscard]] Place borrow(std::byte* address) const;
  [[nodiscard]] Storage storage_at(const std::byte* address) const;

  // For the work that is queued. finish() also reports its failure.
  void wait();
  void finish();
  // A host may wait for a CUDA device's stream itself, and then only ask for the error. The check fails once
  // for a job without its output. It neither waits nor needs the mutex.
  void note_cuda_job() { has_cuda_jobs_ = true; }
  void check_cuda_jobs();

  [[nodiscard]] bool is_verbose() const { return verbosity_ > 0; }
  void warn(std::string_view message) const;
  void warn_of_unknown(std::string_view name) const;

  // Held through every call on the device, its buffers and its filters.
  std::mutex& mutex() { return *mutex_; }
  ErrorSlots& errors() { return errors_; }
  WorkQueue& queue() { return queue_; }
  Device& device() { return *this; }

 private:
  mf_device_info open(const char* id);

  std::string id_;
  mf_cuda_stream stream_;
  std::shared_ptr<const CudaStream> cuda_;
  std::atomic<bool> has_cuda_jobs_ = false;
  std::atomic<int> verbosity_;
  int threads_;
  bool pins_threads_;
  bool is_changed_ = true;
  std::optional<midframe::Device> opened_;
  bool is_gpu_ = false;
  mf::ForkStamp opened_in_;
  std::vector<std::pair<Recipe, std::weak_ptr<Denoiser>>> denoisers_;
  mf::PerProcess<std::mutex> mutex_;
  ErrorSlots errors_;
  WorkQueue queue_;  // Last, so that its work ends before the rest goes.
};

struct Buffer : Counted {
  Buffer(Device& on, Place at, size_t size, Storage kind)
      : owner(refer_to(on)), place(std::move(at)), bytes(size), storage(kind) {}

  [[nodiscard]] Device& device() const { return *owner; }
  // Fails unless the range is inside the buffer.
  [[nodiscard]] Place range(size_t offset, size_t size) const;

  Reference<Device> owner;
  Place place;
  size_t bytes;
  Storage storage;
};

}  // namespace midframe::oidn
