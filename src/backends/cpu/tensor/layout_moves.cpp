#include "backends/cpu/tensor/layout_moves.h"

#include <algorithm>

namespace mf::cpu {
namespace {

// Few enough that their channels stay in L1 from one block to the next.
constexpr int kSpanPixels = 64;

// Calls visit(rows of the tensor, the same pixels of one block).
template <class Visit>
void for_each_span(const LayoutMoveJob& job, int y, const Visit& visit) {
  const std::vector<int64_t>& strides = job.operand->strides;
  for (int x = job.region.x0; x < job.region.x1; x += kSpanPixels) {
    for (int channel = 0; channel < job.channels; channel += kBlock) {
      const Rows rows{job.tensor,
                      job.operand->type,
                      std::min(kSpanPixels, job.region.x1 - x),
                      std::min(kBlock, job.channels - channel),
                      strides[2],
                      strides[0]};
      visit(rows.moved(channel * strides[0] + y * strides[1] + x * strides[2]),
            job.blocked.at(channel / kBlock, x, y));
    }
  }
}

}  // namespace

void pack_blocked(const LayoutMoveJob& job, int y) {
  for_each_span(job, y, [&](const Rows& rows, float* block) {
    job.primitives->load(rows, block, kBlock);
    if (rows.columns == kBlock) return;
    for (int pixel = 0; pixel < rows.count; ++pixel)
      std::fill(block + pixel * kBlock + rows.columns, block + (pixel + 1) * kBlock, 0.0F);
  });
}

void unpack_blocked(const LayoutMoveJob& job, int y) {
  for_each_span(job, y,
                [&](const Rows& rows, const float* block) { job.primitives->store(block, kBlock, rows); });
}

}  // namespace mf::cpu
