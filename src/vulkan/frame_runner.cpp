#include "vulkan/frame_runner.h"

#include <algorithm>

#include "base/error.h"
#include "gpu/conversions.h"
#include "vulkan/frame_bindings.h"
#include "vulkan/frame_slots.h"
#include "vulkan/runner.h"

namespace mf::vulkan {
namespace {

// The weights in host memory, on a device without a queue to upload them.
class StagedWeights final : public InFrames {
 public:
  StagedWeights(const Context& context, BoundPlan& bound) : context_(context.for_one_owner()) {
    for (int buffer = 0; buffer < std::ssize(bound.weights()); ++buffer) {
      const std::vector<std::byte> bytes = bound.take_weights(buffer);
      std::ranges::copy(bytes,
                        copies_.emplace_back(context_, bytes.size(), Memory::Location::kHost).mapped());
    }
  }

  void record(const CommandWriter& commands, const BoundPlan& bound) const {
    for (size_t i = 0; i < copies_.size(); ++i)
      commands.copy(copies_[i].handle(), 0, bound.weights()[i].handle(), 0, copies_[i].bytes());
  }
  void note_pending() noexcept override { context_->account().note_pending(); }

 private:
  std::shared_ptr<const Context> context_;
  std::deque<Memory> copies_;
};

// Names what is recorded in its scope, for tools such as RenderDoc.
class Label {
 public:
  Label(const Instance& instance, const CommandWriter& commands, const char* name)
      : instance_(instance), commands_(commands.handle()) {
    const VkDebugUtilsLabelEXT label{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, .pLabelName = name};
    if (instance_.has_labels()) instance_.vk().vkCmdBeginDebugUtilsLabelEXT(commands_, &label);
  }
  ~Label() {
    if (instance_.has_labels()) instance_.vk().vkCmdEndDebugUtilsLabelEXT(commands_);
  }
  Label(const Label&) = delete;
  Label& operator=(const Label&) = delete;

 private:
  const Instance& instance_;
  VkCommandBuffer commands_;
};

// All that recorded commands use.
struct Parts final : InFrames {
  Parts(const Services& services, std::shared_ptr<BoundPlan> plan, const Frames& frames)
      : context(services.context),
        bound(std::move(plan)),
        blocking(make_runner(services, bound)),
        slots(context, *bound, frames),
        bindings(services, *bound, slots.count()) {}

  void note_pending() noexcept override { context->account().note_pending(); }
  void wait_for_gpu() noexcept override { slots.wait_for_unfinished(); }

  std::shared_ptr<const Context> context;
  std::shared_ptr<BoundPlan> bound;
  std::unique_ptr<Runner> blocking;
  FrameSlots slots;
  FrameBindings bindings;
};

class FrameRunner final : public Runner, public Recorder {
 public:
  FrameRunner(const Services& services, std::shared_ptr<BoundPlan> bound, Frames& frames)
      : parts_(frames.guard(std::make_unique<Parts>(services, std::move(bound), frames))),
        context_(*parts_->context),
        bound_(*parts_->bound),
        scheduler_(bound_.plan()) {
    if (!context_.has_queue()) staged_ = frames.guard(std::make_unique<StagedWeights>(context_, bound_));
  }

  RunReport run(std::span<const Binding> bindings, const RunControl& control) override {
    context_.require_queue();
    std::unique_lock<std::mutex> lock;
    if (Scratch* scratch = bound_.scratch()) {
      lock = std::unique_lock(scratch->mutex);
      scratch->user = nullptr;
    }
    return parts_->blocking->run(bindings, control);
  }
  [[nodiscard]] uint64_t memory_bytes() const override { return bound_.memory_bytes(); }
  [[nodiscard]] std::string kernel_name(int step) const override {
    return parts_->blocking->kernel_name(step);
  }
  [[nodiscard]] double executed_flops(const Launch& launch) const override {
    return parts_->blocking->executed_flops(launch);
  }
  Recorder* recorder() override { return this; }

  void check(const Recording& recording) override {
    if (const Scratch* scratch = bound_.scratch();
        recording.continues_in_scratch && scratch != nullptr && scratch->user != this)
      fail(Fault::kInvalidArgument, "other work has used the scratch memory since the steps before");
    parts_->bindings.take(recording);
  }

  void record(void* handle, const Recording& recording) override {
    FrameSlots& slots = parts_->slots;
    const size_t slot = slots.next();
    check(recording);
    parts_->use_in(slots.current_frame());
    parts_->bindings.write(slot, recording, slots.current_frame());
    if (Scratch* scratch = bound_.scratch()) scratch->user = this;

    const CommandWriter commands(context_.vk(), static_cast<VkCommandBuffer>(handle));
    const Label label(context_.instance(), commands, "Midframe");
    commands.barrier();
    record_setup(commands);
    slots.begin(commands, recording);
    bound_.forget_repairs();
    if (recording.starts_job) {
      bound_.record_start(commands, false);
      record_conversions(commands, recording, true);
    }
    const Load load = record_steps(commands, recording);
    if (recording.ends_job) record_conversions(commands, recording, false);
    slots.end(commands, load);
  }

  const Outcome* next_outcome() override { return parts_->slots.next_outcome(); }

 private:
  // What a plan needs once. The host may discard a recording, so each has it until one is known to have run.
  void record_setup(const CommandWriter& commands) {
    FrameSlots& slots = parts_->slots;
    if (staged_) staged_->use_in(slots.current_frame());
    if (slots.any_has_run()) {
      staged_ = nullptr;
      return;
    }
    if (staged_) staged_->record(commands, bound_);
    if (const std::optional<StandInImage>& image = parts_->bindings.stand_in()) {
      const VkImageMemoryBarrier transition = image->transition();
      context_.vk().vkCmdPipelineBarrier(commands.handle(), VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                         VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 0, nullptr, 0, nullptr, 1,
                                         &transition);
    }
    commands.barrier();
  }

  void record_conversions(const CommandWriter& commands, const Recording& recording, bool of_inputs) {
    for (size_t i = 0; i < recording.conversions.size(); ++i) {
      if (gpu::fills_tensor(bound_.plan(), recording.conversions[i]) != of_inputs) continue;
      const Label label(context_.instance(), commands, of_inputs ? "image to tensor" : "tensor to image");
      const FrameBindings::BoundConversion& bound = parts_->bindings.conversion(i);
      if (!of_inputs) commands.compute_barrier();
      bound_.dispatchers().record(commands.handle(), bound.dispatch, bound.parameters, bound.groups);
      if (of_inputs) commands.compute_barrier();
    }
  }

  Load record_steps(const CommandWriter& commands, const Recording& recording) {
    bool is_first = true;
    const Load load = for_each_launch(bound_.plan(), scheduler_, recording, [&](const Launch& launch) {
      record_launch(commands, launch, std::exchange(is_first, false), recording.profile);
    });
    if (recording.profile) parts_->slots.mark_step(commands, -1);
    return load;
  }

  void record_launch(const CommandWriter& commands, const Launch& launch, bool is_first, bool profiles) {
    if (profiles && !is_first) commands.compute_barrier();
    if (profiles) parts_->slots.mark_step(commands, launch.step);
    const Label label(context_.instance(), commands, bound_.plan().steps[launch.step].name.c_str());
    const FrameBindings& bindings = parts_->bindings;
    if (const FrameBindings::Bound* own = bindings.step(launch.step)) {
      bound_.record(commands, launch, bindings.bindings(), is_first || profiles, own->dispatch,
                    own->addresses);
    } else {
      bound_.record(commands, launch, bindings.bindings(), is_first || profiles);
    }
  }

  std::shared_ptr<Parts> parts_;
  const Context& context_;
  BoundPlan& bound_;
  Scheduler scheduler_;
  std::shared_ptr<StagedWeights> staged_;
};

}  // namespace

std::unique_ptr<Runner> make_frame_runner(const Services& services, std::shared_ptr<BoundPlan> bound,
                                          Frames& frames) {
  return std::make_unique<FrameRunner>(services, std::move(bound), frames);
}

}  // namespace mf::vulkan
