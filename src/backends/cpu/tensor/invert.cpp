// work::Invert. One worker does it, so that the last of several positions wins.
#include "backends/cpu/tensor/tensor_kernel.h"

namespace mf::cpu {
namespace {

class InvertKernel final : public TensorKernel {
 public:
  InvertKernel(const work::Invert& invert, const KernelSetup& setup)
      : TensorKernel(setup), targets_(static_cast<int>(invert.targets)) {}

  void run(const TensorRun& run) const override {
    const auto* targets = reinterpret_cast<const int64_t*>(run.inputs[0]);
    auto* positions = reinterpret_cast<int32_t*>(run.output);
    for (int i = 0; i < targets_; ++i) {
      const int64_t target = targets[i * step_.inputs[0].strides[0]];
      if (target >= 0 && target < step_.shape[0]) positions[target * step_.output.strides[0]] = i + 1;
    }
  }

  [[nodiscard]] std::string name() const override { return "invert"; }

 private:
  int targets_;
};

}  // namespace

KernelPointer make_kernel(const work::Invert& invert, const KernelSetup& setup) {
  return std::make_unique<InvertKernel>(invert, setup);
}

}  // namespace mf::cpu
