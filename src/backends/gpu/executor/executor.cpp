// A plan on a GPU, over any hardware layer.
#include "backends/gpu/executor/services.h"

#include "backends/gpu/executor/blocking_runs.h"
#include "backends/gpu/executor/frames_in_flight.h"
#include "backends/gpu/executor/plan_encoder.h"

namespace mf::gpu {
namespace {

// What sibling executors have in common.
struct Family {
  Family(std::shared_ptr<const Services> device, std::shared_ptr<const Plan> first_plan)
      : services(std::move(device)),
        resources(services->hal->tracker(), false),
        weights(*services, resources, std::move(first_plan), nullptr),
        buffers(*services->hal, resources) {
    if (services->frames != nullptr) frames.emplace(*services, resources);
  }

  std::shared_ptr<const Services> services;
  ResourceGroup resources;
  Weights weights;
  SharedBuffers buffers;
  std::optional<FramesInFlight> frames;
};

class GpuExecutor final : public Executor, public Recorder {
 public:
  GpuExecutor(std::shared_ptr<const Services> services, std::shared_ptr<const Plan> plan,
              const GpuExecutor* sibling)
      : family_(sibling != nullptr ? sibling->family_ : std::make_shared<Family>(std::move(services), plan)),
        services_(*family_->services),
        plan_(std::move(plan)),
        resources_(services_.hal->tracker(), false),
        counted_(resources_, Resource::kPlans),
        own_weights_(sibling != nullptr
                         ? std::make_unique<Weights>(services_, resources_, plan_, &family_->weights)
                         : nullptr),
        memory_(services_, resources_, *plan_, buffers()),
        encoder_(services_, resources_, *plan_, weights(), memory_) {
    if (kHasThreads && services_.hal->traits().why_no_queue == nullptr)
      blocking_ = std::make_shared<BlockingRuns>(services_, resources_, memory_, encoder_);
    if (!family_->frames) return;
    results_ = family_->frames->reserve(
        std::min(encoder_.most_dispatches(), services_.hal->traits().max_dispatches) + 1);
    serials_.resize(results_.size());
  }

  RunReport run(std::span<const Binding> bindings, const RunControl& control) override {
    services_.require_queue();
    std::unique_lock<std::mutex> lock;
    if (Scratch* scratch = memory_.scratch()) {
      lock = std::unique_lock(scratch->mutex);
      scratch->user = nullptr;
    }
    std::unique_lock<std::recursive_mutex> turn;
    if (services_.common) turn = std::unique_lock(*services_.common->turn);
    return blocking_->run(bindings, control);
  }

  [[nodiscard]] uint64_t memory_bytes() const override {
    return memory_.own_bytes() + weights().own_bytes() + encoder_.program().repair_bytes;
  }
  [[nodiscard]] std::string kernel_name(int step) const override {
    return encoder_.program().steps[step].label;
  }
  [[nodiscard]] double executed_flops(const Launch& launch) const override {
    return gpu::executed_flops(*plan_, encoder_.program(), launch);
  }
  [[nodiscard]] std::vector<uint64_t> shared_buffer_bytes() const override { return buffers().sizes(); }
  Recorder* recorder() override { return family_->frames ? this : nullptr; }

  void check(const Recording& recording) override {
    if (const Scratch* scratch = memory_.scratch();
        recording.continues_in_scratch && scratch != nullptr && scratch->user != this)
      fail(Fault::kInvalidArgument, "other work has used the scratch memory since the steps before");
    encoder_.job().take(recording.bindings, recording.conversions);
    for (const TensorCopy& copy : recording.copies) std::ignore = encoder_.job().target_of(copy);
  }

  void record(Encoder& encoder, const Recording& recording) override {
    FramesInFlight& frames = *family_->frames;
    services_.hal->check_alive("record");
    const size_t entry = frames.next();
    check(recording);
    check_dispatch_count(recording);
    encoder_.bind_job(1 + entry, recording.conversions, recording.steps);
    if (Scratch* scratch = memory_.scratch()) scratch->user = this;

    FramesInFlight::Results& results = results_[entry];
    const PlanEncoder::Pass pass{encoder, results.lap_steps, recording.profile};
    encoder.push_label("Midframe");
    encoder.barrier();
    encoder_.use_sets(encoder);
    encode_setup(encoder);
    encoder_.forget_repairs();
    if (recording.starts_job) encoder_.start_job(encoder);
    if (recording.starts_job) encoder_.job().clear(encoder, recording.cleared);
    encoder_.begin(pass, *results.readback);
    if (recording.starts_job) encoder_.convert(pass, recording.conversions, true);
    const Load load =
        for_each_launch(recording, [&](const Launch& launch) { encoder_.launch(pass, launch); });
    if (recording.ends_job) encoder_.convert(pass, recording.conversions, false);
    PlanEncoder::end(pass);
    encoder_.copy_results(encoder, results.readback->view());
    if (recording.ends_job) encoder_.job().copy(encoder, recording.copies);
    encoder.finish(*results.readback);
    encoder.pop_label();
    encoder_.release_job();
    serials_[entry] = frames.add(results, {.frame = frames.current_frame(),
                                           .load = load,
                                           .starts_job = recording.starts_job,
                                           .plan = plan_.get(),
                                           .profiled_steps = recording.profile ? plan_->steps.size() : 0});
  }

  const Outcome* next_outcome() override { return family_->frames->next_outcome(); }

  void note_pending() noexcept override {
    resources_.note_pending();
    if (!own_weights_) family_->resources.note_pending();
  }
  void wait_for_gpu() noexcept override {
    if (!own_weights_) family_->frames->wait_for_unfinished();
  }

 private:
  [[nodiscard]] Weights& weights() const { return own_weights_ ? *own_weights_ : family_->weights; }
  [[nodiscard]] SharedBuffers& buffers() const {
    return services_.common ? *services_.common->buffers : family_->buffers;
  }

  void check_dispatch_count(const Recording& recording) const {
    const size_t limit = services_.hal->traits().max_dispatches;
    if (encoder_.most_dispatches() <= limit) return;
    size_t count = recording.conversions.size();
    for_each_launch(recording, [&](const Launch& /*launch*/) { ++count; });
    if (count > limit)
      fail(Fault::kUnsupported, "the job takes more than ", limit,
           " dispatches; record it in slices or ranges");
  }

  // What a plan needs once. The host may discard a recording, so each has it until one is known to have run.
  void encode_setup(Encoder& encoder) {
    if (is_set_up_) return;
    for (size_t entry = 0; entry < serials_.size(); ++entry)
      is_set_up_ |= family_->frames->has_run(entry, serials_[entry]);
    for (Weights* some : {&family_->weights, own_weights_.get()}) {
      if (some != nullptr && is_set_up_) some->note_uploaded();
      if (some != nullptr) some->encode_upload(encoder, family_->frames->current_frame());
    }
    if (is_set_up_) return;
    encoder.initialize_sets();
    encoder.barrier();
  }

  std::shared_ptr<Family> family_;
  const Services& services_;
  std::shared_ptr<const Plan> plan_;
  ResourceGroup resources_;
  Counted counted_;
  std::unique_ptr<Weights> own_weights_;  // Null in the first of a family, whose weights are the family's.
  WorkingMemory memory_;
  PlanEncoder encoder_;
  // A shared_ptr erases its deleter's type, so the WebAssembly build need not link BlockingRuns.
  std::shared_ptr<BlockingRuns> blocking_;
  // For each frame in flight: where this plan's results go, and its latest recording there.
  std::span<FramesInFlight::Results> results_;
  std::vector<uint64_t> serials_;
  bool is_set_up_ = false;
};

}  // namespace

std::unique_ptr<Executor> make_executor(std::shared_ptr<const Services> services,
                                        std::shared_ptr<const Plan> plan, const Executor* sibling) {
  return std::make_unique<GpuExecutor>(std::move(services), std::move(plan),
                                       static_cast<const GpuExecutor*>(sibling));
}

}  // namespace mf::gpu
