// A TensorStep made ready for the CPU.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>

#include "backends/cpu/primitives.h"
#include "backends/cpu/team.h"
#include "base/arithmetic.h"
#include "compiler/plan.h"

namespace mf::cpu {

// An array at a fixed place in some memory.
template <class Element>
struct Slot {
  size_t offset = 0;

  [[nodiscard]] Element* in(std::byte* memory) const { return reinterpret_cast<Element*>(memory + offset); }
};

// Hands out slots that start on cache lines, each with room for a vector more than was asked.
class Layout {
 public:
  template <class Element>
  Slot<Element> add(size_t count) {
    const Slot<Element> slot{bytes_};
    bytes_ += round_up(count * sizeof(Element) + kMaxLanes * sizeof(float), kCacheLineBytes);
    return slot;
  }
  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

// What a kernel has while it runs.
struct TensorRun {
  // Of each operand's element (0, 0, ...).
  std::array<std::byte*, kMaxStepInputs> inputs{};
  std::byte* output = nullptr;
  std::byte* held = nullptr;
  Team* team = nullptr;
  std::byte* scratch = nullptr;
  size_t scratch_bytes = 0;  // For each worker.

  // In every worker's scratch.
  template <class Value>
  void set_for_all(Slot<Value> slot, const Value& value) const {
    for (int worker = 0; worker < team->workers(); ++worker)
      *slot.in(scratch + worker * scratch_bytes) = value;
  }

  // Calls body(batch, scratch) for batches that cover [0, count). `cycles` is a guess at the time of them
  // all.
  template <class Body>
  void spread(int count, double cycles, Subnormals subnormals, const Body& body) const {
    // A few microseconds. Less than this is done before another core could fetch the inputs.
    constexpr double kLeastCyclesToShare = 16000;
    // Long enough to hide claiming a batch, and short enough for the workers to finish together.
    constexpr double kBatchCycles = 8000;
    if (cycles < kLeastCyclesToShare || team->workers() == 1) {
      const FloatMode mode(subnormals);
      return body(Batch{0, count, 0}, scratch);
    }
    team->for_each_batch(count, 1 + static_cast<int>(count * kBatchCycles / cycles), subnormals,
                         [&](const Batch& batch) { body(batch, scratch + batch.worker * scratch_bytes); });
  }
};

// What every kernel is made from. The step outlives the kernel.
struct KernelSetup {
  const TensorStep& step;
  const Primitives& primitives;
  int workers;
  bool is_rectified = false;  // The first input comes from a ReLU, so much of it is likely to be zero.
};

// Making one only lays out its memory, so that a plan's needs are known before anything large is allocated.
class TensorKernel {
 public:
  explicit TensorKernel(const KernelSetup& setup) : step_(setup.step), primitives_(setup.primitives) {}
  virtual ~TensorKernel() = default;

  // Fills the memory that it holds, once.
  virtual void pack(std::byte* /*held*/, Team& /*team*/) const {}
  virtual void run(const TensorRun& run) const = 0;
  [[nodiscard]] virtual std::string name() const = 0;
  // Multiplications and additions, with those of the padding.
  [[nodiscard]] virtual double flops() const { return 0; }

  [[nodiscard]] size_t held_bytes() const { return held_.bytes(); }
  [[nodiscard]] size_t scratch_bytes() const { return scratch_.bytes(); }

 protected:
  const TensorStep& step_;
  const Primitives& primitives_;
  Layout held_;
  Layout scratch_;
};

// The offset of position `index` of a row-major walk over `extents`.
inline ptrdiff_t offset_of(int index, std::span<const int64_t> extents, const int64_t* strides) {
  ptrdiff_t offset = 0;
  for (size_t axis = extents.size(); axis-- > 0 && index > 0;) {
    const auto extent = static_cast<int>(extents[axis]);
    offset += index % extent * strides[axis];
    index /= extent;
  }
  return offset;
}

// All but the last `count` axes.
inline Shape leading_axes(const Shape& shape, int count) { return {shape.begin(), shape.end() - count}; }

// The size of the parts when `extent` is cut evenly into ones of about `largest` at most, in multiples of
// `unit`.
inline int even_part(int64_t extent, int64_t largest, int unit) {
  const int64_t part = ceil_div(extent, ceil_div(extent, std::max<int64_t>(largest, 1)));
  return static_cast<int>(std::min(extent, round_up<int64_t>(part, unit)));
}

using KernelPointer = std::unique_ptr<TensorKernel>;

// Each is in the file that is named after its work.
KernelPointer make_kernel(const work::Map& map, const KernelSetup& setup);
KernelPointer make_kernel(const work::IntegerMap& map, const KernelSetup& setup);
KernelPointer make_kernel(const work::Gather& gather, const KernelSetup& setup);
KernelPointer make_kernel(const work::TopK& top, const KernelSetup& setup);
KernelPointer make_kernel(const work::NonZero& non_zero, const KernelSetup& setup);
KernelPointer make_kernel(const work::Suppress& suppress, const KernelSetup& setup);
KernelPointer make_kernel(const work::Invert& invert, const KernelSetup& setup);
KernelPointer make_kernel(const work::Resample& resample, const KernelSetup& setup);
KernelPointer make_kernel(const work::Reduce& reduce, const KernelSetup& setup);
KernelPointer make_kernel(const work::Normalize& normalize, const KernelSetup& setup);
KernelPointer make_kernel(const work::Conv& conv, const KernelSetup& setup);
KernelPointer make_kernel(const work::QuantizedConv& conv, const KernelSetup& setup);
KernelPointer make_kernel(const work::MatMul& product, const KernelSetup& setup);
KernelPointer make_kernel(const work::Attention& attention, const KernelSetup& setup);
KernelPointer make_kernel(const work::RoiAlign& align, const KernelSetup& setup);
KernelPointer make_kernel(const work::DeformedWindows& windows, const KernelSetup& setup);
KernelPointer make_kernel(const work::Recurrence& recurrence, const KernelSetup& setup);

}  // namespace mf::cpu
