// A plan's memory, weights and pipelines on a device, and the commands of one pass of it.
#pragma once

#include "gpu/program.h"
#include "webgpu/dispatches.h"

namespace mf::webgpu {

// What the commands after a pass copy out for the host.
struct Results {
  std::array<uint64_t, 2> timestamps;
  uint32_t repaired_pixels;
  float first_scalar_output;  // The denoiser's exposure.
};

struct Pass {
  WGPUCommandEncoder encoder = nullptr;
  const WGPUComputePassTimestampWrites* timestamps = nullptr;  // The host's, in place of the plan's own.
};

// For one thread at a time.
class BoundPlan {
 public:
  // `copies` is as for Dispatches. Where it is 1, passes are waited for, and so may be short.
  BoundPlan(Services services, std::shared_ptr<const Plan> plan, size_t copies);

  [[nodiscard]] const Services& services() const { return services_; }
  [[nodiscard]] Context& context() const { return *services_.context; }
  [[nodiscard]] Account& account() { return account_; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] const gpu::Program& program() const { return program_; }
  [[nodiscard]] Dispatches& dispatches() { return dispatches_; }
  [[nodiscard]] const PlanValue* first_scalar_output() const;

  // `given` has an entry for each binding.
  [[nodiscard]] Reach reach_of(int value, std::span<const Reach> given) const;
  [[nodiscard]] Slots slots_of(int step, std::span<const Reach> given) const;
  [[nodiscard]] const Pipeline& pipeline(int step) const { return *kernels_[step].pipeline; }
  // The steps whose slots change from job to job.
  [[nodiscard]] std::span<const int> changing_steps() const { return changing_steps_; }
  void bind_step(int step, std::span<const Reach> given);
  // So that the caller's memory is not kept alive between jobs.
  void unbind_changing_steps();

  void add(const Launch& launch, std::span<const Binding> bindings);
  // The dispatches that were added, with Results for the start of `results`.
  void encode(const Pass& pass, size_t copy, bool starts_job, WGPUBuffer results);
  [[nodiscard]] double seconds_of(const Results& results) const;
  void poison_memory();

 private:
  void upload_weights(bool flushes);
  void create_timestamps();

  Services services_;
  Account account_;
  Counted counted_;
  std::shared_ptr<const Plan> plan_;
  gpu::Program program_;
  std::vector<Owned<WGPUBuffer>> working_;
  std::vector<Owned<WGPUBuffer>> weights_;
  Owned<WGPUBuffer> repairs_;
  Owned<WGPUQuerySet> queries_;
  Owned<WGPUBuffer> resolved_;
  Dispatches dispatches_;
  std::vector<BoundKernel> kernels_;
  std::vector<int> changing_steps_;
};

}  // namespace mf::webgpu
