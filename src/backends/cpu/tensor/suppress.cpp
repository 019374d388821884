// work::Suppress. Workers share out the classes. Candidates come off a heap, and each meets a vector of kept
// boxes at a time.
#include <algorithm>
#include <array>

#include "backends/cpu/tensor/chunks.h"
#include "backends/cpu/tensor/sort_keys.h"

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

constexpr auto kComesLater = [](const PackedEntry& a, const PackedEntry& b) { return b < a; };

class SuppressKernel final : public TensorKernel {
 public:
  SuppressKernel(const work::Suppress& suppress, const KernelSetup& setup)
      : TensorKernel(setup),
        boxes_(static_cast<int>(suppress.boxes)),
        most_(static_cast<int>(step_.shape[2])),
        kept_(scratch_.add<KeptBoxes>(ceil_div(most_, KeptBoxes::kCount))),
        heap_(scratch_.add<PackedEntry>(boxes_)),
        floats_(scratch_.add<float>(kChunkElements)) {}

  void run(const TensorRun& run) const override {
    const auto rows = static_cast<int>(step_.shape[0] * step_.shape[1]);
    const double cycles = static_cast<double>(boxes_) * rows;
    run.spread(rows, cycles, Subnormals::kKeep, [&](const Batch& batch, std::byte* scratch) {
      for (int row = batch.first; row < batch.end; ++row) suppress_row(run, row, scratch);
    });
  }

  [[nodiscard]] std::string name() const override { return "suppress"; }

 private:
  [[nodiscard]] ptrdiff_t row_offset(const Operand& operand, int row) const {
    return offset_of(row, std::span(step_.shape).first(2), operand.strides.data());
  }

  // Returns the end of the heap, whose top is the best.
  PackedEntry* heap_candidates(const TensorRun& run, int row, float least, std::byte* scratch) const {
    // Few scores pass a detector's threshold, and a group of this many is tested in a few vectors.
    constexpr int kGroup = 64;
    const Operand& source = step_.inputs[1];
    const Rows all =
        Rows{.data = run.inputs[1], .type = source.type, .column_stride = source.strides[2]}.moved(
            row_offset(source, row));
    PackedEntry* end = heap_.in(scratch);
    for (int first = 0; first < boxes_; first += kChunkElements) {
      Rows part = all.moved(first * all.column_stride);
      part.columns = std::min(boxes_ - first, kChunkElements);
      if (!part.is_dense_floats()) primitives_.load(part, floats_.in(scratch), part.columns);
      const float* scores = part.is_dense_floats() ? part.floats() : floats_.in(scratch);
      for (int group = 0; group < part.columns; group += kGroup) {
        const int group_end = std::min(group + kGroup, part.columns);
        int passed = 0;
        for (int i = group; i < group_end; ++i) passed += static_cast<int>(scores[i] > least);
        for (int i = group; passed != 0 && i < group_end; ++i) {
          if (scores[i] > least) *end++ = {~ordered_bits(scores[i]), first + i};
        }
      }
    }
    std::make_heap(heap_.in(scratch), end, kComesLater);
    return end;
  }

  void suppress_row(const TensorRun& run, int row, std::byte* scratch) const {
    float* floats = floats_.in(scratch);
    const Operand& limits = step_.inputs[2];
    primitives_.load(
        {.data = run.inputs[2], .type = limits.type, .columns = 2, .column_stride = limits.strides[0]},
        floats, 2);
    const float limit = floats[0];
    PackedEntry* const heap = heap_.in(scratch);
    PackedEntry* end = heap_candidates(run, row, floats[1], scratch);
    const Operand& source = step_.inputs[0];
    const Rows boxes =
        Rows{.data = run.inputs[0], .type = source.type, .columns = 4, .column_stride = source.strides[2]}
            .moved(row / step_.shape[1] * source.strides[0]);
    int32_t* chosen = reinterpret_cast<int32_t*>(run.output) + row_offset(step_.output, row);
    KeptBoxes* kept = kept_.in(scratch);

    int count = 0;
    while (end != heap && count < most_) {
      std::pop_heap(heap, end, kComesLater);
      const int index = (--end)->position();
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

  int boxes_;
  int most_;
  Slot<KeptBoxes> kept_;
  Slot<PackedEntry> heap_;
  Slot<float> floats_;
};

}  // namespace

KernelPointer make_kernel(const work::Suppress& suppress, const KernelSetup& setup) {
  return std::make_unique<SuppressKernel>(suppress, setup);
}

}  // namespace mf::cpu
