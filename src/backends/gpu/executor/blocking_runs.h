// Runs a plan on the device's queue: stage, encode, submit, wait.
#pragma once

#include <chrono>
#include <tuple>

#include "backends/gpu/executor/pacer.h"
#include "backends/gpu/executor/plan_encoder.h"
#include "base/steady_clock.h"

namespace mf::gpu {

// One run at a time.
class BlockingRuns {
 public:
  BlockingRuns(const Services& services, ResourceGroup& resources, WorkingMemory& memory,
               PlanEncoder& encoder);

  RunReport run(std::span<const Binding> bindings, const RunControl& control);

 private:
  // A launch, a band of its rows, or a range of its workgroups.
  struct Piece {
    Launch launch;
    const Pipeline* for_ranges = nullptr;
    GroupRange range;
  };
  // One submission.
  struct Batch {
    std::unique_ptr<CommandBuffer> commands;
    std::vector<int> lap_steps;
    double cost = 0;
    bool is_in_flight = false;
  };
  // Everything about a binding that ends up in commands.
  using Signature =
      std::tuple<uint64_t, uint64_t, int64_t, int64_t, int64_t, int, ElementType, float, JobConstants>;

  RunReport run_in(Workspace& workspace, std::span<const Binding> bindings, const RunControl& control);
  void move_into(Workspace& workspace);
  void poison_memory() const;
  // Says whether kernels would be told anything else than in the run before.
  bool note_signatures(std::span<const Binding> staged);
  // Returns the last batch, which is still in flight.
  Batch& run_batches(const RunControl& control);
  void submit(Batch& batch, bool starts_job, bool ends_job, bool profiles);
  void note_submitted(Batch& batch);
  void retire(Batch& batch, const RunControl& control);
  void report_progress(const RunControl& control) const;
  void abandon();

  const Services& services_;
  const Plan& plan_;
  WorkingMemory& memory_;
  PlanEncoder& encoder_;
  WorkspacePool::User workspace_;
  Scheduler scheduler_;
  Pacer pacer_;
  double total_cost_ = 0;
  std::vector<Signature> signatures_;
  bool is_repeatable_ = false;  // The first batch holds the whole of the run before.

  // Of the run under way.
  std::vector<Piece> pieces_;
  size_t submissions_ = 0;
  SteadyClock::time_point busy_since_;
  double done_cost_ = 0;
  double uploaded_fraction_ = 0;
  double device_seconds_ = 0;
  std::array<Batch, 2> batches_;  // They take turns, so that the GPU has one while the other is encoded.
};

}  // namespace mf::gpu
