// Runs a Vulkan device's jobs in CUDA's streams. A job's stream copies the inputs to memory that both see,
// raises a semaphore that Vulkan's commands wait for, waits for those in turn, and copies the outputs back.
#pragma once

#include <midframe/cuda.h>

#include <deque>
#include <list>

#include "api/cuda/loss_watch.h"
#include "api/handles.h"
#include "backends/cuda/copier.h"
#include "backends/gpu/vulkan/shared_queue.h"

namespace mf::api {

// Safe to use from several threads, whose jobs take turns.
class CudaBridge final : public OwnFrames {
 public:
  // Memory that both interfaces see.
  struct Staging {
    mf_buffer buffer;
    uint64_t handle = 0;
    cuda::Object mapped;  // Last, so that CUDA lets go before Vulkan frees.
  };

  // One job, from its first copy to its last.
  class Job {
   public:
    Job(CudaBridge& bridge, cuda::Stream stream);
    ~Job();
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;

    [[nodiscard]] const cuda::Context& context() const { return *bridge_.context_; }
    // Returns room for a dense copy of an array. `outward` copies to the array, from a source yet to be set.
    // It runs backwards at the start if the job reads the array, and forwards at the end if it writes it.
    Staging& stage(cuda::Copy outward, bool is_read, bool is_written);
    // Has the commands run between the copies, and returns at once.
    void enqueue(const std::function<void(gpu::Encoder&)>& encode);
    // Calls `run` between the copies, and returns after the last. It says whether it wrote the outputs.
    void run_blocking(const std::function<bool()>& run);

   private:
    void copy_outputs_of(uint64_t frame);

    CudaBridge& bridge_;
    cuda::Stream stream_;
    std::scoped_lock<std::recursive_mutex> turn_;
    size_t staged_count_ = 0;
    std::vector<cuda::Copy> inputs_;
    std::vector<cuda::Copy> outputs_;
    std::vector<const std::byte*> input_starts_;  // Of the arrays that it only reads.
  };

  CudaBridge(size_t number, std::unique_ptr<vulkan::SharedQueue> queue);
  ~CudaBridge() override;
  CudaBridge(const CudaBridge&) = delete;
  CudaBridge& operator=(const CudaBridge&) = delete;

  [[nodiscard]] cuda::Context& context() const { return *context_; }
  [[nodiscard]] const cuda::Copier& copier() const { return copier_; }
  // Fails if a stream has gone on without a job's output, or will. It never waits.
  void check_outputs();

  void update() override;
  void finish() override;
  void make_way() noexcept override;

 private:
  Staging& staging(size_t index, uint64_t bytes);
  // Returns the new frame's number.
  uint64_t begin_frame();
  void wait_for_jobs();
  void free_outgrown_staging();

  std::unique_ptr<vulkan::SharedQueue> queue_;
  std::shared_ptr<cuda::Context> context_;
  cuda::Copier copier_;
  cuda::Object copied_;  // These three are the queue's, as CUDA sees them.
  cuda::Object computed_;
  cuda::Object stamp_;
  cuda::Object end_of_job_;  // An event, which orders the jobs of different streams.
  // For a job's first array, its second, and so on. The last of each list is in use; earlier jobs may still
  // need the others.
  std::deque<std::list<Staging>> staging_;
  bool has_job_ = false;
  LossWatch watch_;
};

}  // namespace mf::api
