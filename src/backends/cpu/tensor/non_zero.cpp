// work::NonZero. The blocks' sums say where each block's coordinates start, and which blocks have none.
#include <algorithm>

#include "backends/cpu/tensor/tensor_kernel.h"

namespace mf::cpu {
namespace {

class NonZeroKernel final : public TensorKernel {
 public:
  NonZeroKernel(const work::NonZero& non_zero, const KernelSetup& setup)
      : TensorKernel(setup), job_(non_zero), most_(step_.shape[1]) {}

  void run(const TensorRun& run) const override {
    const int64_t total = flags_before(run, job_.blocks);
    const auto cycles = static_cast<double>(element_count(step_.shape) + 20 * total);
    run.spread(static_cast<int>(job_.blocks), cycles, Subnormals::kKeep, [&](const Batch& batch, std::byte*) {
      int64_t place = flags_before(run, batch.first);
      for (int block = batch.first; block < batch.end && place < most_; ++block) {
        if (sum_of(run, block) != 0) place = write_block(run, block, place);
      }
      clear(run, std::max(total, batch.first * job_.length), std::min(most_, batch.end * job_.length));
    });
  }

  [[nodiscard]] std::string name() const override { return "non_zero"; }

 private:
  [[nodiscard]] int32_t sum_of(const TensorRun& run, int64_t block) const {
    return reinterpret_cast<const int32_t*>(run.inputs[1])[block * step_.inputs[1].strides[0]];
  }

  [[nodiscard]] int64_t flags_before(const TensorRun& run, int64_t end) const {
    int64_t sum = 0;
    for (int64_t block = 0; block < end; ++block) sum += sum_of(run, block);
    return sum;
  }

  [[nodiscard]] int64_t& coordinate(const TensorRun& run, int64_t axis, int64_t place) const {
    const std::vector<int64_t>& strides = step_.output.strides;
    return reinterpret_cast<int64_t*>(run.output)[axis * strides[0] + place * strides[1]];
  }

  // Returns the place after the block's last.
  [[nodiscard]] int64_t write_block(const TensorRun& run, int64_t block, int64_t place) const {
    const std::vector<int64_t>& strides = step_.inputs[0].strides;
    const int32_t* flags = reinterpret_cast<const int32_t*>(run.inputs[0]) + block * strides[0];
    for (int64_t i = 0; i < job_.length && place < most_; ++i) {
      if (flags[i * strides[1]] == 0) continue;
      auto rest = static_cast<uint32_t>(block * job_.length + i);
      for (int64_t axis = std::ssize(job_.extents) - 1; axis > 0; --axis) {
        const auto extent = static_cast<uint32_t>(job_.extents[axis]);
        coordinate(run, axis, place) = rest % extent;
        rest /= extent;
      }
      coordinate(run, 0, place++) = rest;
    }
    return place;
  }

  void clear(const TensorRun& run, int64_t first, int64_t end) const {
    for (int64_t axis = 0; axis < step_.shape[0] && first < end; ++axis) {
      if (step_.output.strides[1] == 1) {
        std::fill_n(&coordinate(run, axis, first), end - first, 0);
      } else {
        for (int64_t place = first; place < end; ++place) coordinate(run, axis, place) = 0;
      }
    }
  }

  const work::NonZero& job_;
  int64_t most_;
};

}  // namespace

KernelPointer make_kernel(const work::NonZero& non_zero, const KernelSetup& setup) {
  return std::make_unique<NonZeroKernel>(non_zero, setup);
}

}  // namespace mf::cpu
