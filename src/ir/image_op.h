// All that the compiler and the back ends know of an operator that an effect brings. The effect writes it as
// a plain struct of attributes, with ImageOp's functions as ordinary members, and adds that to a graph.
#pragma once

#include "base/rect.h"
#include "ir/operands.h"

namespace mf {

namespace cpu {
class LaunchContext;
}
namespace gpu {
struct Kernel;
struct KernelContext;
struct LaunchContext;
struct StepKernel;
using ParameterWords = std::array<uint32_t, 32>;
}  // namespace gpu

struct ImageTraits {
  // What a launch reads and writes.
  enum class Access {
    // The same rectangle of each operand. Tensors are in the blocked layout, and the operator is tiled with
    // the convolutions beside it. A tensor that it makes is always finite.
    kPointwise,
    // Any rectangle of a dense result, from any part of its inputs.
    kReduction,
    // Everything, in one launch. Tensors are row-major, and it writes its part of any next state among its
    // inputs.
    kWhole,
  };

  const char* name;  // Of its kernels.
  Access access;
  bool marks_repairs = false;     // In the job's map of repaired pixels.
  bool may_be_epilogue = false;   // Of the convolution that makes its first input.
  bool may_write_narrow = false;  // Its GPU kernel knows PlanValue::narrow_channels.
  int inner_channels = 1;         // Of an image that it makes, unless that is an output of the graph.
  size_t cpu_scratch_bytes = 0;   // For each thread.
};

class ImageOp {
 public:
  virtual ~ImageOp() = default;
  [[nodiscard]] virtual ImageTraits traits() const = 0;
  // The result's kind, shape and type. Fails on operands that do not fit.
  [[nodiscard]] virtual Value infer(const Operands& operands) const = 0;
  virtual void run(cpu::LaunchContext& launch) const = 0;
  virtual void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const = 0;

  // The rest are optional.
  // The extent of its result in a job on smaller images than were planned for. By default it is theirs.
  [[nodiscard]] virtual Extent extent_for(Extent images) const = 0;
  // How many channels of an image it writes, by default all. `last_input` is 0 unless that is an image.
  [[nodiscard]] virtual int written_channels(int output, int last_input) const = 0;
  // Sets the constants of the kernel that it is the epilogue of.
  virtual void specialize(gpu::Kernel& convolution) const = 0;
  // Says whether its kernel has parameters of its own, in place of those of kernels/launch.slang.
  virtual bool pack_parameters(const gpu::LaunchContext& launch, gpu::ParameterWords& words) const = 0;
};

// A build without a back end never refers to the members that use it.
template <class Described>
class DescribedImageOp final : public ImageOp {
 public:
  explicit DescribedImageOp(Described attributes) : described(std::move(attributes)) {}

  [[nodiscard]] ImageTraits traits() const override { return described.traits(); }
  [[nodiscard]] Value infer(const Operands& operands) const override { return described.infer(operands); }
  void run([[maybe_unused]] cpu::LaunchContext& launch) const override {
    if constexpr (MIDFRAME_HAS_CPU) described.run(launch);
  }
  void choose_kernel([[maybe_unused]] const gpu::KernelContext& context,
                     [[maybe_unused]] gpu::StepKernel& kernel) const override {
    if constexpr (MIDFRAME_HAS_GPU) described.choose_kernel(context, kernel);
  }
  [[nodiscard]] Extent extent_for(Extent images) const override {
    if constexpr (requires { &Described::extent_for; }) return described.extent_for(images);
    return images;
  }
  [[nodiscard]] int written_channels(int output, [[maybe_unused]] int last_input) const override {
    if constexpr (requires { &Described::written_channels; })
      return described.written_channels(output, last_input);
    return output;
  }
  void specialize([[maybe_unused]] gpu::Kernel& convolution) const override {
    if constexpr (MIDFRAME_HAS_GPU && requires { &Described::specialize; }) described.specialize(convolution);
  }
  bool pack_parameters([[maybe_unused]] const gpu::LaunchContext& launch,
                       [[maybe_unused]] gpu::ParameterWords& words) const override {
    constexpr bool kHasOwn = MIDFRAME_HAS_GPU && requires { &Described::parameters; };
    if constexpr (kHasOwn) words = described.parameters(launch);
    return kHasOwn;
  }

  Described described;
};

template <class Described>
  requires requires(const Described& described) { described.traits(); }
op::Image::Image(Described described)
    : op(std::make_shared<DescribedImageOp<Described>>(std::move(described))) {}

template <class Described>
const Described* op::Image::as() const {
  const auto* holder = dynamic_cast<const DescribedImageOp<Described>*>(op.get());
  return holder != nullptr ? &holder->described : nullptr;
}

// Whether `operation`, a variant, is an image operator with this access.
template <class Operation>
bool has_access(const Operation& operation, ImageTraits::Access access) {
  const auto* image = std::get_if<op::Image>(&operation);
  return image != nullptr && (*image)->traits().access == access;
}

}  // namespace mf
