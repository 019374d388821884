#include "backends/cpu/cpu_runner.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "backends/cpu/host_buffer.h"
#include "backends/cpu/packed_weights.h"
#include "backends/cpu/plain_kernels.h"
#include "backends/cpu/team.h"
#include "backends/cpu/tensor/feature_moves.h"
#include "backends/cpu/tensor/tensor_steps.h"
#include "base/error.h"
#include "compiler/cost.h"

namespace mf::cpu {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Some 10 us of an image stage: far more than claiming a batch costs, and far less than a launch.
constexpr int kPixelsPerBatch = 2048;

size_t worker_scratch_bytes(const Plan& plan, const ConvTable& convs, const TensorSteps& tensors) {
  const bool upscales = std::ranges::any_of(plan.steps, is_nss_stage, &Step::operation);
  return std::max(
      {convs.scratch_floats * sizeof(float), tensors.scratch_bytes(), upscales ? NssPatch::kBytes : 0});
}

uint64_t fixed_bytes(const Plan& plan, const ConvTable& convs, const TensorSteps& tensors, int workers) {
  uint64_t bytes = convs.packed_floats * sizeof(float) + tensors.held_bytes() +
                   worker_scratch_bytes(plan, convs, tensors) * workers +
                   RepairMap::bytes_for(plan.repair_extent);
  for (const PlanValue& value : plan.values)
    if (value.constant) bytes += value.constant->bytes.size();
  return bytes;
}

class CpuRunner final : public Runner {
 public:
  CpuRunner(std::shared_ptr<const Plan> plan, const Kernels& kernels, const Services& services)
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
      for (const Launch& launch : scheduler_.launches(tile))
        total_effort_ += estimated_effort(*plan_, launch);
  }

  RunReport run(std::span<const Binding> bindings, const RunControl& control) override {
    const WorkingPool::Turn turn = working_.take_turn();
    work_in(turn->blocks);
    bindings_ = bindings;
    repairs_.clear();
    if (control.poison_memory) poison();
    std::ranges::fill(control.step_seconds, 0.0);

    RunReport report;
    double effort = 0;
    for (const Tile& tile : tiles_) {
      for (const Launch& launch : scheduler_.launches(tile)) {
        if (!control.keep_going(effort / total_effort_)) fail(Fault::kCancelled, "the run was cancelled");
        const Clock::time_point start = Clock::now();
        std::visit([&](const auto& operation) { execute(operation, launch); },
                   plan_->steps[launch.step].operation);
        const double seconds = seconds_since(start);
        report.device_seconds += seconds;
        if (!control.step_seconds.empty()) control.step_seconds[launch.step] += seconds;
        effort += estimated_effort(*plan_, launch);
      }
    }
    copy_dense_outputs();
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
    if (std::holds_alternative<op::NssPrepare>(operation)) return "nss_prepare";
    if (std::holds_alternative<op::NssResolve>(operation)) return "nss_resolve";
    if (std::holds_alternative<RemapStep>(operation)) return "remap";
    if (std::holds_alternative<op::CellLuminance>(operation)) return "luminance";
    if (std::holds_alternative<op::Exposure>(operation)) return "exposure";
    return std::holds_alternative<op::Encode>(operation) ? "encode" : "decode";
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

  void copy_dense_outputs() const {
    for (const PlanValue& value : plan_->values) {
      if (value.kind != ValueKind::kDense || value.binding < 0) continue;
      float* destination = bindings_[value.binding].dense;
      if (destination != nullptr) std::copy_n(floats(value), value.extent.area(), destination);
    }
  }

  [[nodiscard]] const PlanValue& input(const Launch& launch, size_t index) const {
    return plan_->values[plan_->steps[launch.step].inputs[index]];
  }
  [[nodiscard]] const PlanValue& output(const Launch& launch) const {
    return plan_->values[plan_->steps[launch.step].output];
  }
  [[nodiscard]] size_t input_count(const Launch& launch) const {
    return plan_->steps[launch.step].inputs.size();
  }

  [[nodiscard]] std::byte* address(const PlanValue& value) const {
    // Steps only read constants.
    if (value.constant) return const_cast<std::byte*>(value.constant->bytes.data());
    if (!value.is_bound_tensor()) return buffers_[value.place.buffer].data() + value.place.offset;
    const TensorMemory& tensor = bindings_[value.binding].tensor;
    return tensor.buffer ? HostBuffer::data_of(*tensor.buffer) + tensor.offset : tensor.host;
  }
  [[nodiscard]] std::byte* address(const PlanValue& value, const Operand& operand) const {
    return address(value) + operand.offset * size_of(operand.type);
  }
  [[nodiscard]] float* floats(const PlanValue& value) const {
    return reinterpret_cast<float*>(address(value));
  }
  [[nodiscard]] float parameter(const PlanValue& value) const { return bindings_[value.binding].parameter; }
  // These two read the result of op::Exposure.
  [[nodiscard]] float scale(const PlanValue& value) const { return exposure::usable(*floats(value)); }
  [[nodiscard]] gamut::Desaturation desaturation(const PlanValue& value) const {
    const float* planes = floats(value);
    return {{planes[1], planes[2], planes[3]}};
  }
  [[nodiscard]] FeatureMap input_features(const Launch& launch, size_t index) const {
    return {floats(input(launch, index)), launch.inputs[index]};
  }
  [[nodiscard]] FeatureMap output_features(const Launch& launch) const {
    return {floats(output(launch)), launch.output};
  }

  [[nodiscard]] Pixels pixels(const PlanValue& value) const {
    const auto at = [](std::byte* base, const Image& image) {
      return Pixels{base + image.offset, image.extent,       image.channels,
                    image.type,          image.pixel_stride, image.row_stride};
    };
    if (value.binding < 0)
      return at(address(value), dense_image(value.extent, value.channels, ElementType::kFloat32));
    const Image& image = bindings_[value.binding].image;
    return at(image.buffer ? HostBuffer::data_of(*image.buffer) : image.host, image);
  }

  template <class Job>
  void for_each_row(void (*kernel)(const Job&, int), const Job& job, int pixels_per_row) {
    const int rows_per_batch = ceil_div(kPixelsPerBatch, std::max(pixels_per_row, 1));
    team_.for_each_batch(job.region.height(), rows_per_batch, Subnormals::kKeep, [&](const Batch& batch) {
      for (int row = batch.first; row < batch.end; ++row) kernel(job, job.region.y0 + row);
    });
  }

  void execute(const ConvStep& conv, const Launch& launch) {
    const PackedConv& packed = *convs_.steps[launch.step];
    const bool has_coarse = conv.coarse_channels > 0;
    const ConvJob job{
        .step = &conv,
        .layout = &packed.layout,
        .weights = weights_->floats() + packed.weights_offset,
        .bias = weights_->floats() + packed.bias_offset,
        .relu = conv.relu,
        .pool = conv.pool,
        .coarse = has_coarse ? input_features(launch, 0) : FeatureMap{},
        .fine = conv.fine_channels > 0 ? input_features(launch, has_coarse ? 1 : 0) : FeatureMap{},
        .output = output_features(launch),
        .region = launch.region,
        .grid = {launch.region, conv.pool}};
    team_.for_each_batch(job.grid.groups(), packed.layout.batch_groups(), Subnormals::kFlush,
                         [&](const Batch& batch) {
                           kernels_.convolve(job, batch.first, batch.end,
                                             scratch_.floats() + batch.worker * convs_.scratch_floats);
                         });
  }

  void execute(const TensorStep& step, const Launch& launch) {
    TensorRun run{.output = address(output(launch), step.output),
                  .team = &team_,
                  .scratch = scratch_.data(),
                  .scratch_bytes = scratch_.size() / team_.workers()};
    for (size_t i = 0; i < step.inputs.size(); ++i) run.inputs[i] = address(input(launch, i), step.inputs[i]);
    tensors_.run(launch.step, run);
  }

  void execute(const PackStep& step, const Launch& launch) {
    const FeatureMoveJob job{&kernels_.primitives,
                             &step.tensor,
                             address(input(launch, 0), step.tensor),
                             output_features(launch),
                             output(launch).channels,
                             launch.region};
    for_each_row(pack_features, job, launch.region.width());
  }

  void execute(const UnpackStep& step, const Launch& launch) {
    const FeatureMoveJob job{&kernels_.primitives,
                             &step.tensor,
                             address(output(launch), step.tensor),
                             input_features(launch, 0),
                             input(launch, 0).channels,
                             launch.region};
    for_each_row(unpack_features, job, launch.region.width());
  }

  void execute(const RemapStep& step, const Launch& launch) {
    RemapJob job{.step = step,
                 .output = output_features(launch),
                 .output_channels = output(launch).channels,
                 .region = launch.region};
    for (size_t i = 0; i < input_count(launch); ++i)
      job.sources[i] = {input_features(launch, i), input(launch, i).channels};
    for_each_row(remap, job, launch.region.width());
  }

  void execute(const op::CellLuminance& operation, const Launch& launch) {
    if (parameter(input(launch, 1)) != 0 && !operation.measures_gamut) return;
    const LuminanceJob job{.image = pixels(input(launch, 0)),
                           .operation = operation,
                           .cells = floats(output(launch)),
                           .cell_extent = output(launch).extent,
                           .region = launch.region};
    for_each_row(kernels_.measure_cells, job,
                 launch.region.width() * exposure::kCellSize * exposure::kCellSize);
  }

  void execute(const op::Exposure& operation, const Launch& launch) {
    const FloatMode mode(Subnormals::kKeep);
    const auto area = static_cast<size_t>(input(launch, 0).extent.area());
    const std::span<const float> cells(floats(input(launch, 0)), exposure::kPlanes * area);
    const float requested = parameter(input(launch, 1));
    const gamut::Desaturation needed =
        operation.measures_gamut ? needed_desaturation(cells.subspan(area)) : gamut::Desaturation{};
    float* result = floats(output(launch));
    result[0] = requested != 0 ? requested : automatic_exposure(cells.first(area));
    for (int c = 0; c < 3; ++c) result[1 + c] = static_cast<float>(needed.amounts[c]);
  }

  void execute(const op::Encode& operation, const Launch& launch) {
    EncodeJob job{.encode = &operation,
                  .scale = scale(input(launch, 0)),
                  .desaturation = desaturation(input(launch, 0)),
                  .repairs = &repairs_,
                  .output = output_features(launch),
                  .region = launch.region};
    for (size_t i = 0; i < operation.sources.size(); ++i) {
      const Pixels image = pixels(input(launch, i + 1));
      job.images[i] = operation.sources[i].reads_alpha ? image.channel(image.channels - 1) : image;
    }
    for_each_row(kernels_.encode, job, launch.region.width());
  }

  void execute(const op::Decode& operation, const Launch& launch) {
    DecodeJob job{.decode = &operation,
                  .scale = scale(input(launch, 1)),
                  .desaturation = desaturation(input(launch, 1)),
                  .input = input_features(launch, 0),
                  .output = pixels(output(launch)),
                  .region = launch.region};
    if (input_count(launch) > 2) {
      const Pixels image = pixels(input(launch, 2));
      if (operation.alpha_channel < image.channels) job.alpha = image.channel(operation.alpha_channel);
    }
    for_each_row(kernels_.decode, job, launch.region.width());
  }

  [[nodiscard]] NssJob nss_job(const Launch& launch, ElementType history) const {
    const PlanValue& state = input(launch, nss::kState);
    const nss::Frame& frame = bindings_[state.binding].frame;
    return {.frame = frame,
            .history = history,
            .exposure = frame.exposure != 0 ? frame.exposure : scale(input(launch, nss::kExposure)),
            .color = pixels(input(launch, nss::kColor)),
            .motion = pixels(input(launch, nss::kMotion)),
            .state = reinterpret_cast<const int32_t*>(address(state)),
            .next_state = reinterpret_cast<int32_t*>(address(input(launch, nss::kNextState)))};
  }

  void for_each_tile(decltype(Kernels::prepare_nss) kernel, const NssJob& job, Extent whole) {
    const int columns = ceil_div(whole.width, kNssTile.width);
    team_.for_each_batch(
        columns * ceil_div(whole.height, kNssTile.height), 1, Subnormals::kFlush, [&](const Batch& batch) {
          const int x = batch.first % columns * kNssTile.width;
          const int y = batch.first / columns * kNssTile.height;
          kernel(job, intersection({x, y, x + kNssTile.width, y + kNssTile.height}, whole.rect()),
                 scratch_.data() + batch.worker * NssPatch::kBytes);
        });
  }

  void execute(const op::NssPrepare& stage, const Launch& launch) {
    NssJob job = nss_job(launch, stage.history);
    job.depth = pixels(input(launch, nss::kDepthOrHeads));
    job.tensor = address(output(launch));
    job.tensor_width = stage.width;
    for_each_tile(kernels_.prepare_nss, job, {stage.width, stage.height});
  }

  void execute(const op::NssResolve& stage, const Launch& launch) {
    NssJob job = nss_job(launch, stage.history);
    job.output = pixels(output(launch));
    job.tensor = address(input(launch, nss::kDepthOrHeads));
    job.tensor_width = stage.network_width;
    for_each_tile(kernels_.resolve_nss, job, {job.frame.axes[0].history(), job.frame.axes[1].history()});
  }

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
  double total_effort_ = 0;
  std::span<const Binding> bindings_;  // Of the run under way.
};

}  // namespace

uint64_t runner_fixed_bytes(const Plan& plan, const Kernels& kernels, int workers) {
  return fixed_bytes(plan, ConvTable(plan, kernels.panel_shape),
                     TensorSteps(plan, kernels.primitives, workers), workers);
}

std::unique_ptr<Runner> make_runner(std::shared_ptr<const Plan> plan, const Kernels& kernels,
                                    const Services& services) {
  return std::make_unique<CpuRunner>(std::move(plan), kernels, services);
}

}  // namespace mf::cpu
