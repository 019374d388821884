// A plan's pipelines and bind sets, and the one walk that turns its launches into commands.
#pragma once

#include "backends/gpu/executor/hazards.h"
#include "backends/gpu/executor/job_bindings.h"
#include "backends/gpu/executor/weights.h"
#include "backends/gpu/executor/working_memory.h"
#include "backends/gpu/parameters.h"

namespace mf::gpu {

// The most launches of one blocking submission. It bounds their timestamps and parameters.
constexpr size_t kMostBatchLaunches = 128;

// Allocates nothing after construction. A job's slots are bound in one of several copies: the first is for
// blocking runs, and each frame in flight has another.
class PlanEncoder {
 public:
  // A stretch of dispatches in one encoder.
  struct Pass {
    Encoder& encoder;
    // Receives, for each lap of the clock, its step or -1. Its capacity is the readback's.
    std::vector<int>& lap_steps;
    bool profiles = false;  // Otherwise the whole pass is one lap.
  };

  PlanEncoder(const Services& services, ResourceGroup& resources, const Plan& plan, const Weights& weights,
              const WorkingMemory& memory);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Program& program() const { return weights_.program(); }
  [[nodiscard]] JobBindings& job() { return job_; }
  // Of one recording, whole or a slice.
  [[nodiscard]] size_t most_dispatches() const { return most_dispatches_; }

  // Once the working memory has its views, and whenever they change.
  void bind_fixed_steps();
  // For what job() has taken. Releasing comes once the job's dispatches have been encoded.
  void bind_job(size_t copy, std::span<const Conversion> conversions = {}, StepRange steps = {});
  void release_job();
  // One whose dispatches may start at any workgroup. The first call for a kernel compiles it.
  const Pipeline& pipeline_for_ranges(int step) const;

  // These encode, in this order. A job starts once, and may take several passes.
  void use_sets(Encoder& encoder) const { encoder.use(*sets_, copy_); }
  void start_job(Encoder& encoder) const;
  void begin(const Pass& pass, Readback& readback);
  void convert(const Pass& pass, std::span<const Conversion> conversions, bool of_inputs);
  // With `for_ranges`, only the workgroups in `range`.
  void launch(const Pass& pass, const Launch& launch, const Pipeline* for_ranges = nullptr,
              const GroupRange& range = {});
  static void end(const Pass& pass);
  // Copies the count of repaired pixels and then the dense outputs, as far as they fit.
  void copy_results(Encoder& encoder, const BufferView& target) const;

  [[nodiscard]] uint64_t result_bytes() const;
  // Fills the dense outputs from all of those, and returns the count.
  uint64_t read_results(const std::byte* results, std::span<const Binding> bindings);
  // Repairs are rare, so their map is cleared only after a job that may have marked it.
  [[nodiscard]] bool repairs_are_clear() const { return repairs_are_clear_; }
  void forget_repairs() { repairs_are_clear_ = false; }

 private:
  struct BoundStep {
    const Pipeline* on_buffers = nullptr;
    const Pipeline* on_textures = nullptr;
    // As last bound.
    const Pipeline* pipeline = nullptr;
    size_t set = 0;
    SlotAddresses addresses{};
  };

  void compile();
  [[nodiscard]] Descriptor descriptor_of(int value) const;
  void bind(int step, size_t set);
  [[nodiscard]] size_t first_set() const { return fixed_steps_.size() + copy_ * sets_a_copy_; }
  void start_lap(const Pass& pass, int step);

  Hal& hal_;
  const Plan& plan_;
  const Weights& weights_;
  const WorkingMemory& memory_;
  bool records_;
  size_t conversion_count_;
  JobBindings job_;
  Hazards hazards_;
  std::vector<int> fixed_steps_;
  std::vector<int> changing_steps_;  // Those that touch what a job brings.
  std::vector<int> dense_outputs_;
  std::vector<BoundStep> steps_;
  const Pipeline* to_tensor_ = nullptr;
  const Pipeline* to_image_ = nullptr;
  size_t most_dispatches_ = 0;
  // The fixed steps' sets come first. Each copy then has one for each changing step and each conversion.
  size_t sets_a_copy_ = 0;
  size_t copy_ = 0;
  std::unique_ptr<BindSets> sets_;
  std::unique_ptr<Memory> repairs_;
  bool repairs_are_clear_ = false;
};

}  // namespace mf::gpu
