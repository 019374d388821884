// work::TopK. A row streams past a threshold, which tightens whenever the candidates fill their buffer.
#include <algorithm>
#include <bit>

#include "backends/cpu/tensor/chunks.h"
#include "backends/cpu/tensor/elements.h"

namespace mf::cpu {
namespace {

// A key and its position, which sort in rising order. Keys of 32 bits share one word with theirs.
struct PackedEntry {
  using Key = int32_t;

  PackedEntry(Key key, int position) : word(int64_t{key} * (int64_t{1} << 32) + position) {}
  [[nodiscard]] Key key() const { return static_cast<Key>(word >> 32); }
  [[nodiscard]] int position() const { return static_cast<int>(word); }
  bool operator<(const PackedEntry& other) const { return word < other.word; }

  int64_t word;
};

struct PairedEntry {
  using Key = int64_t;

  PairedEntry(Key key, int position) : pair(key, position) {}
  [[nodiscard]] Key key() const { return pair.first; }
  [[nodiscard]] int position() const { return pair.second; }
  bool operator<(const PairedEntry& other) const { return pair < other.pair; }

  std::pair<Key, int> pair;
};

// An integer in the floats' order, with both zeros equal and NaN above all.
int32_t ordered_bits(float value) {
  constexpr int32_t kInfinityBits = 0x7F800000;
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t size = bits & INT32_MAX;
  return size > kInfinityBits ? INT32_MAX : bits < 0 ? -size : size;
}

template <class Entry>
class TopKernel final : public TensorKernel {
  using Key = typename Entry::Key;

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
    const ptrdiff_t stride = step_.output.strides[2];
    if (kept_ < length_) {
      std::nth_element(entries, entries + kept_ - 1, end);
      end = entries + kept_;
    } else {
      // Masked scores are often most of a row. They come last, and are in order already.
      const Key worst = std::max_element(entries, end)->key();
      const auto is_worst = [&](const Entry& entry) { return entry.key() == worst; };
      int place = kept_;
      for (int i = kept_; i-- > 0;) {
        if (is_worst(entries[i])) positions[--place * stride] = i;
      }
      end = std::remove_if(entries, end, is_worst);
    }
    std::sort(entries, end);
    for (ptrdiff_t i = 0; i < end - entries; ++i) positions[i * stride] = entries[i].position();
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
