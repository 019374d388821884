#include "backends/cpu/cpu_executor.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "backends/cpu/blocked_moves.h"
#include "backends/cpu/launch_context.h"
#include "backends/cpu/team.h"
#include "backends/cpu/tensor/tensor_kernel.h"
#include "base/error.h"
#include "base/steady_clock.h"
#include "compiler/cost.h"

namespace mf::cpu {
namespace {

using Clock = SteadyClock;

bool ends_in_relu(const Step& step) {
  const auto* tensors = std::get_if<TensorStep>(&step.operation);
  if (tensors == nullptr) return false;
  op::Elementwise last;
  if (const auto* conv = std::get_if<work::Conv>(&tensors->work)) {
    if (conv->epilogue.residual != work::Epilogue::Residual::kAfterActivation)
      last = conv->epilogue.activation;
  } else if (const auto* map = std::get_if<work::Map>(&tensors->work)) {
    if (!map->instructions.empty()) last = map->instructions.back().operation;
  }
  return last.function == Function::kClip && last.a == 0;
}

// For each value, whether there are steps that write it, and all end in a ReLU.
std::vector<bool> find_rectified(const Plan& plan) {
  std::vector<bool> is_rectified(plan.values.size());
  for (const Step& step : plan.steps) is_rectified[step.output] = true;
  for (const Step& step : plan.steps)
    if (!ends_in_relu(step)) is_rectified[step.output] = false;
  return is_rectified;
}

// The kernels of a plan's steps on tensors, and the memory that they need.
struct TensorTable {
  TensorTable(const Plan& plan, const Primitives& primitives, int workers)
      : kernels(plan.steps.size()), slots(kernels.size()) {
    const std::vector<bool> is_rectified = find_rectified(plan);
    for (size_t index = 0; index < kernels.size(); ++index) {
      const auto* step = std::get_if<TensorStep>(&plan.steps[index].operation);
      if (step == nullptr) continue;
#ifdef MIDFRAME_WITHOUT_GRAPHS
      fail(Fault::kUnsupported, "'", plan.steps[index].name,
           "' needs operators that this build of Midframe leaves out");
#endif
      const KernelSetup setup{*step, primitives, workers,
                              !step->inputs.empty() && is_rectified[plan.steps[index].inputs[0]]};
      kernels[index] = std::visit([&](const auto& work) { return make_kernel(work, setup); }, step->work);
      if (const size_t bytes = kernels[index]->held_bytes(); bytes > 0)
        slots[index] = held.add<std::byte>(bytes);
      scratch_bytes = std::max(scratch_bytes, kernels[index]->scratch_bytes());
    }
  }

  std::vector<KernelPointer> kernels;  // Null for other kinds of step.
  std::vector<Slot<std::byte>> slots;  // Of what each kernel holds.
  Layout held;
  size_t scratch_bytes = 0;  // For each worker.
};

size_t worker_scratch_bytes(const Plan& plan, const ConvTable& convs, const TensorTable& tensors) {
  size_t bytes = std::max(convs.scratch_floats * sizeof(float), tensors.scratch_bytes);
  for (const Step& step : plan.steps) {
    if (const auto* image = std::get_if<op::Image>(&step.operation))
      bytes = std::max(bytes, (*image)->traits().cpu_scratch_bytes);
  }
  return bytes;
}

uint64_t fixed_bytes(const Plan& plan, const ConvTable& convs, const TensorTable& tensors, int workers) {
  uint64_t bytes = convs.packed_floats * sizeof(float) + tensors.held.bytes() +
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
        scheduler_(*plan_),
        convs_(*plan_, kernels.panel_shape),
        tensors_(*plan_, kernels.primitives, team_.workers()),
        weights_(services.weights ? services.weights->get(plan_, convs_, team_)
                                  : std::make_shared<const Memory>(pack_weights(*plan_, convs_, team_))),
        scratch_bytes_(worker_scratch_bytes(*plan_, convs_, tensors_)),
        working_(services.working, plan_->working_bytes()),
        repairs_(plan_->repair_extent) {
    for (size_t step = 0; step < tensors_.kernels.size(); ++step)
      if (const auto& kernel = tensors_.kernels[step])
        kernel->pack(tensors_.slots[step].in(held_.data()), team_);
    grow(working_.take_turn()->blocks, false);
    for (const Tile& tile : scheduler_.tiles())
      for (const Launch& launch : scheduler_.launches(tile)) total_cost_ += estimated_cost(*plan_, launch);
  }

  RunReport run(std::span<const Binding> bindings, const RunControl& control) override {
    const WorkingPool::Turn turn = working_.take_turn();
    grow(turn->blocks, control.poison_memory);
    const RunContext context{*plan_, bindings, turn->blocks, team_, repairs_, kernels_.simd};
    repairs_.clear();
    std::ranges::fill(control.step_seconds, 0.0);

    RunReport report;
    double cost = 0;
    for (const Tile& tile : scheduler_.tiles()) {
      for (const Launch& launch : scheduler_.launches(tile)) {
        if (!control.keep_going(cost / total_cost_)) fail(Fault::kCancelled, "the run was cancelled");
        const Clock::time_point start = Clock::now();
        LaunchContext one(context, launch);
        std::visit([&](const auto& operation) { execute(operation, one); },
                   plan_->steps[launch.step].operation);
        const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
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
    if (std::holds_alternative<TensorStep>(operation)) return tensors_.kernels[step]->name();
    if (std::holds_alternative<PackStep>(operation)) return "pack";
    if (std::holds_alternative<UnpackStep>(operation)) return "unpack";
    if (std::holds_alternative<RemapStep>(operation)) return "remap";
    return std::get<op::Image>(operation)->traits().name;
  }

  [[nodiscard]] double executed_flops(const Launch& launch) const override {
    const StepOperation& operation = plan_->steps[launch.step].operation;
    if (std::holds_alternative<TensorStep>(operation)) return tensors_.kernels[launch.step]->flops();
    const auto* conv = std::get_if<ConvStep>(&operation);
    if (conv == nullptr) return 0;
    return convs_.steps[launch.step]->layout.flops_per_tile() * kGroup *
           TileGrid(launch.region, conv->pool).groups();
  }

 private:
  // Replaces the blocks that are too small for this plan.
  void grow(std::vector<Memory>& blocks, bool poisons) const {
    constexpr int kNanByte = 0xFF;
    blocks.resize(std::max(blocks.size(), 1 + plan_->buffer_bytes.size()));
    for (size_t i = 0; i <= plan_->buffer_bytes.size(); ++i) {
      const size_t bytes = i == 0 ? scratch_bytes_ * team_.workers() : plan_->buffer_bytes[i - 1];
      if (blocks[i].data() == nullptr || blocks[i].size() < bytes) {
        blocks[i] = Memory();  // First, so that both are never held at once.
        blocks[i] = Memory(bytes);
      }
      if (poisons) std::memset(blocks[i].data(), kNanByte, bytes);
    }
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
        .bias = weights_->floats() + packed.weights_offset + packed.layout.bias_offset(),
        .relu = conv.relu,
        .pool = conv.pool,
        .coarse = has_coarse ? launch.input(0).blocked() : BlockedView{},
        .fine = conv.fine_channels > 0 ? launch.input(has_coarse ? 1 : 0).blocked() : BlockedView{},
        .output = launch.output().blocked(),
        .region = launch.region(),
        .grid = {launch.region(), conv.pool}};
    team_.for_each_batch(
        job.grid.groups(), packed.layout.batch_groups(), Subnormals::kFlush, [&](const Batch& batch) {
          kernels_.convolve(job, batch.first, batch.end,
                            launch.scratch().floats() + batch.worker * convs_.scratch_floats);
        });
  }

  void execute(const TensorStep& step, LaunchContext& launch) {
    TensorRun run{.output = launch.output().first_of(step.output),
                  .held = tensors_.slots[launch.step()].in(held_.data()),
                  .team = &team_,
                  .scratch = launch.scratch().data(),
                  .scratch_bytes = scratch_bytes_};
    for (size_t i = 0; i < step.inputs.size(); ++i) run.inputs[i] = launch.input(i).first_of(step.inputs[i]);
    tensors_.kernels[launch.step()]->run(run);
  }

  void execute(const PackStep& step, LaunchContext& launch) {
    pack_blocked(step, launch, kernels_.primitives);
  }
  void execute(const UnpackStep& step, LaunchContext& launch) {
    unpack_blocked(step, launch, kernels_.primitives);
  }
  static void execute(const RemapStep& step, LaunchContext& launch) { remap(step, launch); }

  static void execute(const op::Image& image, LaunchContext& launch) { image->run(launch); }

  std::shared_ptr<const Plan> plan_;
  const Kernels& kernels_;
  Team team_;
  Scheduler scheduler_;
  ConvTable convs_;
  TensorTable tensors_;
  Memory held_{tensors_.held.bytes()};
  std::shared_ptr<const Memory> weights_;
  size_t scratch_bytes_;  // For each worker.
  WorkingPool::User working_;
  RepairMap repairs_;
  double total_cost_ = 0;
};

}  // namespace

uint64_t executor_fixed_bytes(const Plan& plan, const Kernels& kernels, int workers) {
  return fixed_bytes(plan, ConvTable(plan, kernels.panel_shape),
                     TensorTable(plan, kernels.primitives, workers), workers);
}

std::unique_ptr<Executor> make_executor(std::shared_ptr<const Plan> plan, const Kernels& kernels,
                                        const Services& services) {
  return std::make_unique<CpuExecutor>(std::move(plan), kernels, services);
}

}  // namespace mf::cpu
