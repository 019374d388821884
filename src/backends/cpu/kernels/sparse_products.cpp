// Products that pass over the steps of the depth at which a whole group of rows is zero.
#include "backends/cpu/kernels/primitives.h"
#include "backends/cpu/kernels/product.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

// More rows are seldom zero together, and fewer would wait for the weights' loads.
constexpr int kSparseRows = 3;

// Bit k is set unless all the rows have +0 at step k.
template <int kRows>
HWY_INLINE uint64_t find_used_steps(const float* input, const int32_t* rows, int depth) {
  uint64_t steps = 0;
  HWY_UNROLL(8)
  for (int k = 0; k < kMaxSparseDepth; k += kLanes) {
    if (k == depth) break;
    Vector any = hn::LoadU(kFloats, input + rows[0] + k);
    HWY_UNROLL(4)
    for (int row = 1; row < kRows; ++row) any = hn::Or(any, hn::LoadU(kFloats, input + rows[row] + k));
    steps |= hn::BitsFromMask(kIntegers, hn::Ne(hn::BitCast(kIntegers, any), hn::Zero(kIntegers))) << k;
  }
  return steps;
}

// What later groups will touch, in pairs of cache lines. Each step fetches one pair, as a burst of fetches
// would stall the products.
class FetchList {
 public:
  HWY_INLINE explicit FetchList(const float* idle) { std::fill_n(pairs_, kMaxSparseDepth, idle); }

  HWY_INLINE void clear() { end_ = 0; }
  HWY_INLINE void add(const float* run, int floats) {
    HWY_UNROLL(4)
    for (int i = 0; i < floats; i += 2 * kMaxLanes) pairs_[end_++] = run + i;
  }
  HWY_INLINE void fetch(size_t step) const {
    prefetch_to_l1(pairs_[step]);
    prefetch_to_l1(pairs_[step] + kMaxLanes);
  }

 private:
  const float* pairs_[kMaxSparseDepth];
  size_t end_ = 0;
};

template <int kRows, int kVectors>
HWY_NOINLINE HWY_FLATTEN void multiply_used_steps(const Product& product, int first) {
  const float* const input = reinterpret_cast<const float*>(product.input) + product.steps[0];
  const float* const weights = product.weights;
  const int last = product.count - kRows;
  const int depth = product.depth;
  // Each group fetches its share of the next weights: with its steps, if half are used, and the rest after.
  const ptrdiff_t share = kRows > 1 ? product.ahead_bytes / std::max(product.count / kRows, 1) + 1 : 0;
  Lookahead ahead{product.ahead, std::min<ptrdiff_t>(kCacheLineBytes, 2 * share / depth)};
  GroupWriter<kRows, kVectors> writer(product, first);
  const float* start = product.start + first * product.start_pitch;
  FetchList fetches(weights);
  // Steps are found a group early, so that the end of their loop is known long before it comes.
  uint64_t next_steps = first <= last ? find_used_steps<kRows>(input, product.rows + first, depth) : 0;
  for (; first <= last; first += kRows) {
    uint64_t steps = next_steps;
    next_steps = find_used_steps<kRows>(input, product.rows + std::min(first + kRows, last), depth);
    fetches.clear();
    // Rows past the last stand for the first ones of the depth's next block.
    const bool wraps = first + 2 * kRows > last;
    const int later = wraps ? std::clamp(first + 2 * kRows - product.count, 0, last) : first + 2 * kRows;
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row)
      fetches.add(input + product.rows[later + row] + (wraps ? depth : 0), kMaxSparseDepth);
    const int next = std::min(first + kRows, last);
    for (const Rows* rows :
         {&product.residual, product.destination != nullptr ? product.destination : &product.output}) {
      if (rows->offsets == nullptr) continue;
      HWY_UNROLL(4)
      for (int row = next; row < next + kRows; ++row)
        fetches.add(rows->floats() + rows->offsets[row], kVectors * kLanes);
    }
    const float* inputs[kRows];
    Vector sums[kRows][kVectors];
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row, start += product.start_pitch) {
      inputs[row] = input + product.rows[first + row];
      HWY_UNROLL(8)
      for (int v = 0; v < kVectors; ++v) sums[row][v] = load(start + v * kLanes);
    }

    const std::byte* const share_end = ahead.next + share;
    HWY_UNROLL(1)
    for (size_t done = 0; steps != 0; steps &= steps - 1, ++done) {
      // A step of fewer products has no instructions to spare.
      if constexpr (kPanelVectors > 2) fetches.fetch(done);
      const size_t k = hwy::Num0BitsBelowLS1Bit_Nonzero64(steps);
      ahead.advance();
      const float* columns = weights + k * kVectors * kLanes;
      // Otherwise the compiler works the address out again for some of the loads.
      asm("" : "+r"(columns));
      Vector values[kRows];
      HWY_UNROLL(4)
      for (int row = 0; row < kRows; ++row) values[row] = hn::Set(kFloats, inputs[row][k]);
      HWY_UNROLL(8)
      for (int v = 0; v < kVectors; ++v) {
        Vector column = load(columns + v * kLanes);
        keep_in_register(column);
        HWY_UNROLL(4)
        for (int row = 0; row < kRows; ++row) sums[row][v] = hn::MulAdd(values[row], column, sums[row][v]);
      }
    }
    for (; ahead.next < share_end; ahead.next += kCacheLineBytes) prefetch_to_l2(ahead.next);
    ahead.next = share_end;
    writer.finish(sums);
    writer.template write<false>(sums);
  }
  if constexpr (kRows > 1)
    if (first < product.count) multiply_used_steps<1, kVectors>(product, first);
}

template <int kVectors>
HWY_INLINE void multiply_sparse_with(const Product& product) {
  if constexpr (kVectors > kPanelVectors)
    if (product.columns <= (kVectors - 1) * kLanes) return multiply_sparse_with<kVectors - 1>(product);
  multiply_used_steps<kSparseRows, kVectors>(product, 0);
}

}  // namespace

void multiply_sparse(const Product& product) { multiply_sparse_with<2 * kPanelVectors>(product); }

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
