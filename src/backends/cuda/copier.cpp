#include "backends/cuda/copier.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace mf::cuda {
namespace {

constexpr const char* kCopyPtx =
#include "copy_ptx.inc"
    ;

constexpr int64_t kWidestLoad = 16;
constexpr int64_t kBlockThreads = 256;
constexpr int64_t kMostGridRows = 65535;
constexpr int64_t kMostThreadsInRow = int64_t{1} << 31;

// The largest power of two that every address of the copy is a multiple of.
int64_t load_bytes(const Copy& copy) {
  int64_t bits = kWidestLoad | copy.element_bytes | reinterpret_cast<intptr_t>(copy.target) |
                 reinterpret_cast<intptr_t>(copy.source);
  for (const Axis& axis : copy.axes) bits |= axis.target_stride | axis.source_stride;
  return bits & -bits;
}

// What one grid copies. copy.ptx knows this layout.
struct Piece {
  std::byte* target;
  std::array<int64_t, 3> target_strides;  // The innermost first.
  const std::byte* source;
  std::array<int64_t, 3> source_strides;
  uint32_t inner_count;
  uint32_t row_elements;
  uint32_t element_bytes;
  uint32_t rows;
};
using Pieces = std::array<Piece, 4>;
static_assert(sizeof(void*) != 8 || (sizeof(Pieces) == 320 && sizeof(Proviso) == 16));

// What one grid cannot cover is halved along its outermost axis that is in the way.
void add_pieces(const Copy& copy, std::vector<Piece>& pieces) {
  const size_t outer = copy.axes.size() - 3;
  const auto [axis2, axis1, axis0] = std::array{copy.axes[outer], copy.axes[outer + 1], copy.axes[outer + 2]};
  size_t split = 0;
  while (split < outer && copy.axes[split].count == 1) ++split;
  if (split == outer && axis2.count <= kMostGridRows) split += axis1.count > 1 ? 1 : 2;
  if (split > outer && axis1.count <= kMostThreadsInRow / axis0.count) {
    pieces.push_back({copy.target,
                      {axis0.target_stride, axis1.target_stride, axis2.target_stride},
                      copy.source,
                      {axis0.source_stride, axis1.source_stride, axis2.source_stride},
                      static_cast<uint32_t>(axis0.count),
                      static_cast<uint32_t>(axis0.count * axis1.count),
                      static_cast<uint32_t>(copy.element_bytes),
                      static_cast<uint32_t>(axis2.count)});
    return;
  }
  const Axis& whole = copy.axes[split];
  Copy half = copy;
  const int64_t first = half.axes[split].count = whole.count / 2;
  add_pieces(half, pieces);
  half.axes[split].count = whole.count - first;
  half.target += first * whole.target_stride;
  half.source += first * whole.source_stride;
  add_pieces(half, pieces);
}

// With elements that a thread can load, and at least three axes.
Copy in_loads(Copy copy) {
  const int64_t load = load_bytes(copy);
  if (copy.element_bytes != load) copy.axes.push_back({copy.element_bytes / load, load, load});
  copy.element_bytes = load;
  while (copy.axes.size() < 3) copy.axes.insert(copy.axes.begin(), {1, 0, 0});
  return copy;
}

}  // namespace

Copy Copy::merged() const {
  Copy result{target, source, element_bytes, {}, touches_host};
  for (size_t i = axes.size(); i-- > 0;) {
    const Axis& axis = axes[i];
    if (axis.count == 1) continue;
    Axis bytes{result.element_bytes, 1, 1};
    Axis& inner = result.axes.empty() ? bytes : result.axes.front();
    const bool continues = axis.target_stride == inner.count * inner.target_stride &&
                           axis.source_stride == inner.count * inner.source_stride;
    if (continues) {
      inner.count *= axis.count;
    } else {
      result.axes.insert(result.axes.begin(), axis);
    }
    result.element_bytes = bytes.count;
  }
  return result;
}

Copier::Copier(const Context& context)
    : context_(context),
      module_(context.create("compile Midframe's copy kernel", &Driver::cuModuleLoadData,
                             &Driver::cuModuleUnload, kCopyPtx)) {
  context.call("find Midframe's copy kernel", &Driver::cuModuleGetFunction, &kernel_, module_.get(),
               "copy_elements");
}

// Within the GPU, the kernel is also faster than CUDA's own copy of a range of bytes.
void Copier::enqueue(std::span<const Copy> copies, Stream stream, Proviso proviso) const {
  std::vector<Piece> pieces;
  for (const Copy& copy : copies) {
    const Copy simple = copy.merged();
    if (simple.axes.empty() && simple.touches_host && proviso.word == nullptr) {
      context_.call("copy memory", &Driver::cuMemcpyAsync, simple.target, simple.source,
                    static_cast<size_t>(simple.element_bytes), stream);
    } else {
      add_pieces(in_loads(simple), pieces);
    }
  }
  for (size_t next = 0; next < pieces.size();) {
    const Piece& first = pieces[next];
    Pieces alike{};
    uint32_t count = 0;
    while (next < pieces.size() && count < alike.size() && pieces[next].rows == first.rows &&
           pieces[next].row_elements == first.row_elements)
      alike.at(count++) = pieces[next++];
    std::array<void*, 3> parameters{&alike, &count, &proviso};
    const auto blocks = static_cast<unsigned>(ceil_div<int64_t>(first.row_elements, kBlockThreads)) * count;
    context_.call("copy an array", &Driver::cuLaunchKernel, kernel_, blocks, first.rows, 1U,
                  unsigned{kBlockThreads}, 1U, 1U, 0U, stream, parameters.data(), nullptr);
  }
}

}  // namespace mf::cuda
