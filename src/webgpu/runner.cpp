#include "webgpu/runner.h"

#include <chrono>
#include <cstring>
#include <deque>

#include "gpu/bound_values.h"
#include "gpu/program.h"
#include "plan/cost.h"
#include "webgpu/reached_bindings.h"

namespace mf::webgpu {
namespace {

constexpr uint32_t kMostLaunches = 256;  // In one submission.

// What a submission reads back.
struct Results {
  std::array<uint64_t, 2> timestamps;
  uint32_t repaired_pixels;
  float first_dense_output;
};

class QueueRunner final : public Runner {
 public:
  QueueRunner(std::shared_ptr<Context> context, std::shared_ptr<Pipelines> pipelines,
              std::shared_ptr<const Plan> plan)
      : context_(std::move(context)),
        pipelines_(std::move(pipelines)),
        plan_(std::move(plan)),
        program_(gpu::make_program(*plan_, context_->abilities())),
        reached_(context_, *plan_),
        scheduler_(*plan_),
        tiles_(list_tiles(*plan_)),
        repairs_(context_, program_.repair_bytes),
        unused_(context_, kParameterPitch),
        parameters_(context_->create_buffer(uint64_t{kMostLaunches} * kParameterPitch,
                                            WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst)),
        results_(context_->create_buffer(sizeof(Results), WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst)),
        groups_(plan_->steps.size()) {
    for (const uint64_t bytes : plan_->buffer_bytes) working_.emplace_back(context_, bytes);
    for (int buffer = 0; buffer < std::ssize(program_.weight_buffer_bytes); ++buffer)
      weights_.emplace_back(context_, program_.weight_buffer_bytes[buffer])
          .write(0, gpu::take_weights(program_, *plan_, buffer));
    for (const gpu::StepKernel& step : program_.steps) kernels_.push_back(&pipelines_->get(step.kernel));
    if (context_->timestamp_period() != 0) create_timestamps();
    bind_steps(false);
    for (const Tile& tile : tiles_)
      for (const Launch& launch : scheduler_.launches(tile))
        total_effort_ += estimated_effort(*plan_, launch);
  }

  RunReport run(std::span<const Binding> bindings, const RunControl& control) override {
    reached_.take(bindings);
    bind_steps(true);
    if (control.poison_memory) poison();
    RunReport report;
    const double batch_effort = gpu::batch_effort(context_->info().kind);
    double done = 0;
    double effort = 0;
    const auto flush = [&] {
      const double seconds = run_batch(done == 0);
      report.device_seconds += seconds;
      if (!control.step_seconds.empty() && !batch_.empty()) control.step_seconds[batch_[0].step] += seconds;
      done += std::exchange(effort, 0);
      batch_.clear();
      if (!control.keep_going(done / total_effort_)) fail(Fault::kCancelled, "the job was cancelled");
    };
    batch_.clear();
    for (const Tile& tile : tiles_) {
      for (const Launch& launch : scheduler_.launches(tile)) {
        // Timestamps belong to passes, so a profiled launch has one of its own.
        if (batch_.size() == (control.step_seconds.empty() ? kMostLaunches : 1) || effort >= batch_effort)
          flush();
        batch_.push_back(launch);
        effort += estimated_effort(*plan_, launch);
      }
    }
    flush();
    report.repaired_pixels = latest_.repaired_pixels;
    read_dense_outputs(bindings);
    reached_.give_back(bindings);
    return report;
  }

  [[nodiscard]] uint64_t memory_bytes() const override {
    return plan_->working_bytes() + program_.fixed_bytes();
  }
  [[nodiscard]] std::string kernel_name(int step) const override { return program_.steps[step].label; }
  [[nodiscard]] double executed_flops(const Launch& launch) const override {
    return gpu::executed_flops(*plan_, program_, launch);
  }

 private:
  void create_timestamps() {
    const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp, .count = 2};
    context_->checked("make timestamps", [&] {
      queries_.reset(api().wgpuDeviceCreateQuerySet(context_->device(), &descriptor));
    });
    resolved_ = context_->create_buffer(sizeof(Results::timestamps),
                                        WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
  }

  void poison() {
    for (DeviceBuffer& buffer : working_) buffer.write(0, std::vector(buffer.size(), std::byte{0xFF}));
  }

  // Every buffer has room for the widest element past a range's end, and a binding must hold at least one.
  [[nodiscard]] Range widened(Range range) const {
    constexpr uint64_t kWidestElement = 16;
    if (range.buffer == nullptr) return {unused_.handle(), 0, unused_.size()};
    range.bytes = round_up(range.bytes, kWidestElement);
    return range;
  }

  [[nodiscard]] static Range range_of(const std::deque<DeviceBuffer>& buffers, const Place& place) {
    return place.buffer >= 0 ? Range{buffers[place.buffer].handle(), place.offset, place.bytes} : Range{};
  }

  [[nodiscard]] Range range_of(int id) const {
    const PlanValue& value = plan_->values[id];
    if (value.constant) return range_of(weights_, program_.constant_places[id]);
    return value.is_bound_image() || value.is_bound_tensor() ? reached_.range(value.binding)
                                                             : range_of(working_, value.place);
  }

  // Those that touch the caller's memory, or all the others.
  void bind_steps(bool of_caller) {
    context_->checked("bind the steps", [&] {
      for (size_t index = 0; index < plan_->steps.size(); ++index) {
        const Step& step = plan_->steps[index];
        if (gpu::touches_bound_value(*plan_, step) != of_caller) continue;
        Slots slots{range_of(step.output)};
        for (size_t i = 0; i < step.inputs.size(); ++i)
          slots.at(gpu::kFirstInputSlot + i) = range_of(step.inputs[i]);
        slots[gpu::kWeightsSlot] = program_.weight_places[index].buffer >= 0
                                       ? range_of(weights_, program_.weight_places[index])
                                   : std::holds_alternative<op::Encode>(step.operation)
                                       ? Range{repairs_.handle(), 0, repairs_.size()}
                                       : Range{};
        for (Range& range : slots) range = widened(range);
        groups_[index] = kernels_[index]->bind(context_->device(), slots, parameters_.get());
      }
    });
  }

  // Returns its time on the device, or where there are no timestamps the time until it had finished.
  double run_batch(bool starts_job) {
    uniforms_.resize(batch_.size() * kParameterPitch);
    for (size_t i = 0; i < batch_.size(); ++i) {
      const gpu::Parameters parameters =
          gpu::make_parameters(*plan_, program_.steps[batch_[i].step], batch_[i], reached_.bindings());
      std::memcpy(&uniforms_[i * kParameterPitch], &parameters, sizeof(parameters));
    }
    const auto start = std::chrono::steady_clock::now();
    context_->submit("run the job", [&](WGPUCommandEncoder encoder) {
      if (!batch_.empty())
        api().wgpuQueueWriteBuffer(context_->queue(), parameters_.get(), 0, uniforms_.data(),
                                   uniforms_.size());
      if (starts_job) api().wgpuCommandEncoderClearBuffer(encoder, repairs_.handle(), 0, WGPU_WHOLE_SIZE);
      encode_pass(encoder);
      encode_results(encoder);
    });
    context_->read_mapped(results_.get(), sizeof(Results),
                          [&](const std::byte* bytes) { std::memcpy(&latest_, bytes, sizeof(latest_)); });
    if (!queries_) return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return static_cast<double>(latest_.timestamps[1] - latest_.timestamps[0]) * context_->timestamp_period();
  }

  void encode_pass(WGPUCommandEncoder encoder) const {
    const WGPUComputePassTimestampWrites timestamps{queries_.get(), 0, 1};
    const WGPUComputePassDescriptor descriptor{.timestampWrites = queries_ ? &timestamps : nullptr};
    const Owned<WGPUComputePassEncoder> pass(api().wgpuCommandEncoderBeginComputePass(encoder, &descriptor));
    for (uint32_t i = 0; i < batch_.size(); ++i) {
      const int step = batch_[i].step;
      kernels_[step]->dispatch(pass.get(), groups_[step].get(), i,
                               gpu::workgroups(*plan_, program_, batch_[i]));
    }
    api().wgpuComputePassEncoderEnd(pass.get());
  }

  void encode_results(WGPUCommandEncoder encoder) const {
    const auto copy = [&](WGPUBuffer from, uint64_t offset, uint64_t to, uint64_t bytes) {
      api().wgpuCommandEncoderCopyBufferToBuffer(encoder, from, offset, results_.get(), to, bytes);
    };
    copy(repairs_.handle(), 0, offsetof(Results, repaired_pixels), sizeof(uint32_t));
    if (const auto value = std::ranges::find_if(plan_->values, is_scalar_output);
        value != plan_->values.end())
      copy(working_[value->place.buffer].handle(), value->place.offset, offsetof(Results, first_dense_output),
           sizeof(float));
    if (!queries_) return;
    api().wgpuCommandEncoderResolveQuerySet(encoder, queries_.get(), 0, 2, resolved_.get(), 0);
    copy(resolved_.get(), 0, offsetof(Results, timestamps), sizeof(Results::timestamps));
  }

  static bool is_dense_output(const PlanValue& value) {
    return value.kind == ValueKind::kDense && value.binding >= 0;
  }
  static bool is_scalar_output(const PlanValue& value) {
    return is_dense_output(value) && value.extent.area() == 1;
  }

  // The usual one, the exposure, has come back with the results.
  void read_dense_outputs(std::span<const Binding> bindings) const {
    const auto first_scalar = std::ranges::find_if(plan_->values, is_scalar_output);
    for (auto value = plan_->values.begin(); value != plan_->values.end(); ++value) {
      if (!is_dense_output(*value)) continue;
      const std::span floats(bindings[value->binding].dense, value->extent.area());
      if (value == first_scalar) {
        floats[0] = latest_.first_dense_output;
      } else {
        working_[value->place.buffer].read(value->place.offset, std::as_writable_bytes(floats));
      }
    }
  }

  std::shared_ptr<Context> context_;
  std::shared_ptr<Pipelines> pipelines_;
  std::shared_ptr<const Plan> plan_;
  gpu::Program program_;
  ReachedBindings reached_;
  Scheduler scheduler_;
  std::vector<Tile> tiles_;
  std::deque<DeviceBuffer> working_;
  std::deque<DeviceBuffer> weights_;
  DeviceBuffer repairs_;
  DeviceBuffer unused_;  // For a slot that a kernel declares and a step has no value for.
  Owned<WGPUBuffer> parameters_;
  Owned<WGPUBuffer> results_;
  Owned<WGPUQuerySet> queries_;
  Owned<WGPUBuffer> resolved_;
  std::vector<const Pipeline*> kernels_;
  std::vector<Owned<WGPUBindGroup>> groups_;
  std::vector<Launch> batch_;
  std::vector<std::byte> uniforms_;
  Results latest_{};
  double total_effort_ = 0;
};

}  // namespace

std::unique_ptr<Runner> make_runner(std::shared_ptr<Context> context, std::shared_ptr<Pipelines> pipelines,
                                    std::shared_ptr<const Plan> plan) {
  return std::make_unique<QueueRunner>(std::move(context), std::move(pipelines), std::move(plan));
}

}  // namespace mf::webgpu
