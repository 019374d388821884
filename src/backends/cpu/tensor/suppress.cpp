// work::Suppress. Workers share out the classes, and a candidate meets a vector of kept boxes at a time.
#include <algorithm>
#include <array>

#include "backends/cpu/tensor/tensor_kernel.h"

namespace mf::cpu {
namespace {

struct Candidate {
  std::array<float, 4> corners;
  float area;
};

// Places that are not filled hold zeros, and overlap nothing.
struct KeptBoxes {
  static constexpr int kCount = 16;

  void put(int place, const Candidate& box) {
    if (place == 0) *this = {};
    for (size_t side = 0; side < corners.size(); ++side) corners[side][place] = box.corners[side];
    areas[place] = box.area;
  }

  // Without branches, so that the compiler vectorises it.
  [[nodiscard]] bool suppress(const Candidate& box, float limit) const {
    int count = 0;
    for (int i = 0; i < kCount; ++i) {
      const auto shared_side = [&](int axis) {
        return std::min(box.corners[axis + 2], corners[axis + 2][i]) -
               std::max(box.corners[axis], corners[axis][i]);
      };
      const float height = shared_side(0);
      const float width = shared_side(1);
      const float shared = height * width;
      count += static_cast<int>(height > 0) & static_cast<int>(width > 0) &
               static_cast<int>(shared / (box.area + areas[i] - shared) > limit);
    }
    return count != 0;
  }

  std::array<std::array<float, kCount>, 4> corners;
  std::array<float, kCount> areas;
};

class SuppressKernel final : public TensorKernel {
 public:
  SuppressKernel(const work::Suppress& suppress, const KernelSetup& setup)
      : TensorKernel(setup),
        boxes_(suppress.boxes),
        most_(static_cast<int>(step_.shape[2])),
        kept_(scratch_.add<KeptBoxes>(ceil_div(most_, KeptBoxes::kCount))),
        floats_(scratch_.add<float>(4)) {}

  void run(const TensorRun& run) const override {
    const auto rows = static_cast<int>(step_.shape[0] * step_.shape[1]);
    const double cycles = static_cast<double>(boxes_) * rows;
    run.spread(rows, cycles, Subnormals::kKeep, [&](const Batch& batch, std::byte* scratch) {
      for (int row = batch.first; row < batch.end; ++row) suppress_row(run, row, scratch);
    });
  }

  [[nodiscard]] std::string name() const override { return "suppress"; }

 private:
  [[nodiscard]] int32_t* row_of(const Operand& operand, std::byte* data, int row) const {
    return reinterpret_cast<int32_t*>(data) +
           offset_of(row, std::span(step_.shape).first(2), operand.strides.data());
  }

  void suppress_row(const TensorRun& run, int row, std::byte* scratch) const {
    float* floats = floats_.in(scratch);
    primitives_.load({.data = run.inputs[3], .type = step_.inputs[3].type, .columns = 1}, floats, 1);
    const float limit = floats[0];
    const Operand& source = step_.inputs[0];
    const Rows boxes =
        Rows{.data = run.inputs[0], .type = source.type, .columns = 4, .column_stride = source.strides[2]}
            .moved(row / step_.shape[1] * source.strides[0]);
    const int32_t* order = row_of(step_.inputs[1], run.inputs[1], row);
    const int32_t candidates = *row_of(step_.inputs[2], run.inputs[2], row);
    int32_t* chosen = row_of(step_.output, run.output, row);
    KeptBoxes* kept = kept_.in(scratch);

    int count = 0;
    for (int i = 0; i < candidates && count < most_; ++i) {
      const int32_t index = order[i * step_.inputs[1].strides[2]];
      primitives_.load(boxes.moved(index * source.strides[1]), floats, 4);
      const Candidate box{{floats[0], floats[1], floats[2], floats[3]},
                          (floats[2] - floats[0]) * (floats[3] - floats[1])};
      if (std::any_of(kept, kept + ceil_div(count, KeptBoxes::kCount),
                      [&](const KeptBoxes& some) { return some.suppress(box, limit); }))
        continue;
      kept[count / KeptBoxes::kCount].put(count % KeptBoxes::kCount, box);
      chosen[count++ * step_.output.strides[2]] = index + 1;
    }
    for (; count < most_; ++count) chosen[count * step_.output.strides[2]] = 0;
  }

  int64_t boxes_;
  int most_;
  Slot<KeptBoxes> kept_;
  Slot<float> floats_;
};

}  // namespace

KernelPointer make_kernel(const work::Suppress& suppress, const KernelSetup& setup) {
  return std::make_unique<SuppressKernel>(suppress, setup);
}

}  // namespace mf::cpu
