#include "backends/cpu/cpu_executor.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "backends/cpu/launch_context.h"
#include "backends/cpu/packed_weights.h"
#include "backends/cpu/remap.h"
#include "backends/cpu/team.h"
#include "backends/cpu/tensor/layout_moves.h"
#include "backends/cpu/tensor/tensor_steps.h"
#include "base/error.h"
#include "compiler/cost.h"

namespace mf::cpu {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

size_t worker_scratch_bytes(const Plan& plan, const ConvTable& convs, const TensorSteps& tensors) {
  size_t bytes = std::max(convs.scratch_floats * sizeof(float), tensors.scratch_bytes());
  for (const Step& step : plan.steps) {
    if (const auto* image = std::get_if<op::Image>(&step.operation))
      bytes = std::max(bytes, (*image)->traits().cpu_scratch_bytes);
  }
  return bytes;
}

uint64_t fixed_bytes(const Plan& plan, const ConvTable& convs, const TensorSteps& tensors, int workers) {
  uint64_t bytes = convs.packed_floats * sizeof(float) + tensors.held_bytes() +
                   worker_scratch_bytes(plan, convs, tensors) * workers +
                   RepairMap::bytes_for(plan.repair_extent);
  for (const PlanValue& value : plan.values)
    if (value.constant) bytes += value.constant->bytes.size();
  return bytes;
}

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(std::shared_ptr<const Plan> plan, const Kernels& kernels, const Services& services)
      : plan_(std::move(plan)),
        kernels_(kernels),
        team_(services.threads),
        tiles_(list_tiles(*plan_)),
        scheduler_(*plan_),
        convs_(*plan_, kernels.panel_shape),
        tensors_(*plan_, kernels.primitives, team_.workers()),
        weights_(services.weights ? services.weights->get(plan_, convs_, team_)
                                  : std::make_shared<const Memory>(pack_weights(*plan_, convs_, team_))),
        scratch_bytes_(worker_scratch_bytes(*plan_, convs_, tensors_) * team_.workers()),
        working_(services.working, plan_->working_bytes()),
        repairs_(plan_->repair_extent),
        buffers_(plan_->buffer_bytes.size()) {
    tensors_.pack(team_);
    work_in(working_.take_turn()->blocks);
    for (const Tile& tile : tiles_)
      for (const Launch& launch : scheduler_.launches(tile)) total_cost_ += estimated_cost(*plan_, launch);
  }

  RunReport run(std::span<const Binding> bindings, const RunControl& control) override {
    const WorkingPool::Turn turn = working_.take_turn();
    work_in(turn->blocks);
    const RunContext context{*plan_, bindings, buffers_, scratch_, team_, repairs_, kernels_.simd};
    repairs_.clear();
    if (control.poison_memory) poison();
    std::ranges::fill(control.step_seconds, 0.0);

    RunReport report;
    double cost = 0;
    for (const Tile& tile : tiles_) {
      for (const Launch& launch : scheduler_.launches(tile)) {
        if (!control.keep_going(cost / total_cost_)) fail(Fault::kCancelled, "the run was cancelled");
        const Clock::time_point start = Clock::now();
        LaunchContext one(context, launch);
        std::visit([&](const auto& operation) { execute(operation, one); },
                   plan_->steps[launch.step].operation);
        const double seconds = seconds_since(start);
        report.device_seconds += seconds;
        if (!control.step_seconds.empty()) control.step_seconds[launch.step] += seconds;
        cost += estimated_cost(*plan_, launch);
      }
    }
    copy_dense_outputs(context);
    report.repaired_pixels = repairs_.count();
    return report;
  }

  [[nodiscard]] uint64_t memory_bytes() const override {
    return plan_->working_bytes() + fixed_bytes(*plan_, convs_, tensors_, team_.workers());
  }

  [[nodiscard]] std::string kernel_name(int step) const override {
    const StepOperation& operation = plan_->steps[step].operation;
    if (const auto* conv = std::get_if<ConvStep>(&operation)) {
      return text("winograd", conv->coarse_channels > 0 ? "+upsample" : "", conv->pool ? "+pool" : "",
                  convs_.steps[step]->layout.is_narrow ? "+narrow" : "");
    }
    if (std::holds_alternative<TensorStep>(operation)) return tensors_.kernel(step).name();
    if (std::holds_alternative<PackStep>(operation)) return "pack";
    if (std::holds_alternative<UnpackStep>(operation)) return "unpack";
    if (std::holds_alternative<RemapStep>(operation)) return "remap";
    return std::get<op::Image>(operation)->traits().name;
  }

  [[nodiscard]] double executed_flops(const Launch& launch) const override {
    const StepOperation& operation = plan_->steps[launch.step].operation;
    if (std::holds_alternative<TensorStep>(operation)) return tensors_.kernel(launch.step).flops();
    const auto* conv = std::get_if<ConvStep>(&operation);
    if (conv == nullptr) return 0;
    return convs_.steps[launch.step]->layout.flops_per_tile() * kGroup *
           TileGrid(launch.region, conv->pool).groups();
  }

 private:
  void work_in(std::vector<Memory>& blocks) {
    blocks.resize(std::max(blocks.size(), 1 + buffers_.size()));
    scratch_ = {blocks[0], scratch_bytes_};
    for (size_t i = 0; i < buffers_.size(); ++i) buffers_[i] = {blocks[1 + i], plan_->buffer_bytes[i]};
  }

  void poison() {
    constexpr int kNanByte = 0xFF;
    for (const MemoryView& buffer : buffers_) std::memset(buffer.data(), kNanByte, buffer.size());
    std::memset(scratch_.data(), kNanByte, scratch_.size());
  }

  static void copy_dense_outputs(const RunContext& run) {
    for (const PlanValue& value : run.plan.values) {
      if (value.kind != ValueKind::kDense || value.binding < 0) continue;
      if (float* destination = run.bindings[value.binding].dense)
        std::memcpy(destination, run.address(value), value.extent.area() * sizeof(float));
    }
  }

  void execute(const ConvStep& conv, LaunchContext& launch) {
    const PackedConv& packed = *convs_.steps[launch.step()];
    const bool has_coarse = conv.coarse_channels > 0;
    const ConvJob job{
        .step = &conv,
        .layout = &packed.layout,
        .weights = weights_->floats() + packed.weights_offset,
        .bias = weights_->floats() + packed.bias_offset,
        .relu = conv.relu,
        .pool = conv.pool,
        .coarse = has_coarse ? launch.input(0).blocked() : BlockedView{},
        .fine = conv.fine_channels > 0 ? launch.input(has_coarse ? 1 : 0).blocked() : BlockedView{},
        .output = launch.output().blocked(),
        .region = launch.region(),
        .grid = {launch.region(), conv.pool}};
    team_.for_each_batch(job.grid.groups(), packed.layout.batch_groups(), Subnormals::kFlush,
                         [&](const Batch& batch) {
                           kernels_.convolve(job, batch.first, batch.end,
                                             scratch_.floats() + batch.worker * convs_.scratch_floats);
                         });
  }

  void execute(const TensorStep& step, LaunchContext& launch) {
    TensorRun run{.output = launch.output().first_of(step.output),
                  .team = &team_,
                  .scratch = scratch_.data(),
                  .scratch_bytes = scratch_.size() / team_.workers()};
    for (size_t i = 0; i < step.inputs.size(); ++i) run.inputs[i] = launch.input(i).first_of(step.inputs[i]);
    tensors_.run(launch.step(), run);
  }

  void execute(const PackStep& step, LaunchContext& launch) {
    const LayoutMoveJob job{&kernels_.primitives,
                            &step.tensor,
                            launch.input(0).first_of(step.tensor),
                            launch.output().blocked(),
                            launch.output().value().channels,
                            launch.region()};
    launch.for_each_row(pack_blocked, job, launch.region().width());
  }

  void execute(const UnpackStep& step, LaunchContext& launch) {
    const LayoutMoveJob job{&kernels_.primitives,
                            &step.tensor,
                            launch.output().first_of(step.tensor),
                            launch.input(0).blocked(),
                            launch.input(0).value().channels,
                            launch.region()};
    launch.for_each_row(unpack_blocked, job, launch.region().width());
  }

  static void execute(const RemapStep& step, LaunchContext& launch) {
    RemapJob job{.step = step,
                 .output = launch.output().blocked(),
                 .output_channels = launch.output().value().channels,
                 .region = launch.region()};
    for (size_t i = 0; i < launch.input_count(); ++i)
      job.sources[i] = {launch.input(i).blocked(), launch.input(i).value().channels};
    launch.for_each_row(remap, job, launch.region().width());
  }

  static void execute(const op::Image& image, LaunchContext& launch) { image->run(launch); }

  std::shared_ptr<const Plan> plan_;
  const Kernels& kernels_;
  Team team_;
  std::vector<Tile> tiles_;
  Scheduler scheduler_;
  ConvTable convs_;
  TensorSteps tensors_;
  std::shared_ptr<const Memory> weights_;
  size_t scratch_bytes_;
  WorkingPool::User working_;
  RepairMap repairs_;
  // These two are valid while it has the turn.
  MemoryView scratch_;
  std::vector<MemoryView> buffers_;
  double total_cost_ = 0;
};

}  // namespace

uint64_t executor_fixed_bytes(const Plan& plan, const Kernels& kernels, int workers) {
  return fixed_bytes(plan, ConvTable(plan, kernels.panel_shape),
                     TensorSteps(plan, kernels.primitives, workers), workers);
}

std::unique_ptr<Executor> make_executor(std::shared_ptr<const Plan> plan, const Kernels& kernels,
                                        const Services& services) {
  return std::make_unique<CpuExecutor>(std::move(plan), kernels, services);
}

}  // namespace mf::cpu
