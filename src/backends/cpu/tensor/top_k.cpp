// work::TopK. A row streams past a threshold, which tightens whenever the candidates fill their buffer.
#include <algorithm>
#include <optional>

#include "backends/cpu/tensor/chunks.h"
#include "backends/cpu/tensor/elements.h"
#include "backends/cpu/tensor/sort_keys.h"

namespace mf::cpu {
namespace {

template <class Entry>
class TopKernel final : public TensorKernel {
  using Key = Entry::Key;

 public:
  TopKernel(const work::TopK& top, const KernelSetup& setup)
      : TensorKernel(setup),
        flip_(top.largest ? -1 : 0),
        length_(static_cast<int>(top.length)),
        kept_(static_cast<int>(step_.shape[2])),
        capacity_(static_cast<int>(std::min(top.length, 2 * step_.shape[2] + kLeastSpare))),
        entries_(scratch_.add<Entry>(capacity_)),
        keys_(scratch_.add<Key>(kChunkElements)),
        floats_(scratch_.add<float>(kChunkElements)),
        integers_(scratch_.add<int64_t>(kChunkElements)) {}

  void run(const TensorRun& run) const override {
    constexpr double kCyclesToPlace = 60;
    const auto rows = static_cast<int>(step_.shape[0]);
    const double cycles = rows * (2.0 * length_ + kCyclesToPlace * kept_);
    run.spread(rows, cycles, Subnormals::kKeep, [&](const Batch& batch, std::byte* scratch) {
      const Operand& keys = step_.inputs[0];
      const Rows all{.data = run.inputs[0], .type = keys.type, .column_stride = keys.strides[1]};
      for (int row = batch.first; row < batch.end; ++row) {
        write(entries_.in(scratch), collect(all.moved(row * keys.strides[0]), scratch),
              reinterpret_cast<int32_t*>(run.output) + row * step_.output.strides[0]);
      }
    });
  }

  [[nodiscard]] std::string name() const override { return "top_k"; }

 private:
  // With a small k, this spaces out the selections.
  static constexpr int kLeastSpare = 32;

  const Key* load_keys(const Rows& part, std::byte* scratch) const {
    Key* keys = keys_.in(scratch);
    const Key flip = flip_;
    if (is_wide_integer(part.type)) {
      int64_t* integers = integers_.in(scratch);
      load_integers(part, integers);
      std::transform(integers, integers + part.columns, keys,
                     [&](int64_t value) { return static_cast<Key>(value) ^ flip; });
    } else {
      float* floats = floats_.in(scratch);
      primitives_.load(part, floats, part.columns);
      std::transform(floats, floats + part.columns, keys,
                     [&](float value) { return ordered_bits(value) ^ flip; });
    }
    return keys;
  }

  // Returns the end of the entries, among which are the best.
  Entry* collect(const Rows& row, std::byte* scratch) const {
    Entry* const entries = entries_.in(scratch);
    Entry* end = entries;
    // A later element must be better than the worst that was kept, since it would lose a tie.
    std::optional<Key> threshold;
    for (int first = 0; first < length_; first += kChunkElements) {
      Rows part = row.moved(first * row.column_stride);
      part.columns = std::min(length_ - first, kChunkElements);
      const Key* keys = load_keys(part, scratch);
      for (int i = 0; i < part.columns; ++i) {
        if (threshold && keys[i] >= *threshold) continue;
        if (end == entries + capacity_) {
          std::nth_element(entries, entries + kept_ - 1, end);
          end = entries + kept_;
          threshold = end[-1].key();
        }
        *end++ = Entry(keys[i], first + i);
      }
    }
    return end;
  }

  void write(Entry* entries, Entry* end, int32_t* positions) const {
    std::nth_element(entries, entries + kept_ - 1, end);
    std::sort(entries, entries + kept_);
    for (int i = 0; i < kept_; ++i) positions[i * step_.output.strides[2]] = entries[i].position();
  }

  Key flip_;
  int length_;
  int kept_;
  int capacity_;
  Slot<Entry> entries_;
  Slot<Key> keys_;
  Slot<float> floats_;
  Slot<int64_t> integers_;
};

}  // namespace

KernelPointer make_kernel(const work::TopK& top, const KernelSetup& setup) {
  if (setup.step.inputs[0].type == ElementType::kInt64)
    return std::make_unique<TopKernel<PairedEntry>>(top, setup);
  return std::make_unique<TopKernel<PackedEntry>>(top, setup);
}

}  // namespace mf::cpu
