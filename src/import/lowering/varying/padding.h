// Tensors whose extents depend on the data are padded to their upper bounds. The true elements come first
// along each axis, and the padding may hold anything, so whatever combines an axis must mask it first.
#pragma once

#include "import/lowering/varying/checks.h"
#include "import/lowering/varying/shape_tracer.h"

namespace mf::lowering {

bool varies(std::span<const Count> extents);

struct Padded {
  ValueId value = kAbsent;
  Extents extents;
  bool pads_with_zeros = false;
};

// A mask as the operands of op::NonZero, and how many of its elements are set.
struct FlagBlocks {
  Values operands;
  Count total;
};

class Padding {
 public:
  explicit Padding(Emitter& emitter)
      : g(emitter),
        counts(emitter),
        intervals(emitter),
        tracer(emitter, counts, intervals),
        checks(emitter, counts, intervals) {}

  // Fails, asking for a bound for the node's result, where the count may be any size.
  int64_t bound(Count count);
  Shape bounds(const Extents& extents);
  [[noreturn]] void ask_for_bound(const char* what) const;

  // A tensor without padding.
  [[nodiscard]] Padded whole(ValueId id) const;
  // 0, 1, ..., as int64.
  ValueId positions(int64_t count);
  // Crops, or adds zeros.
  ValueId resized(ValueId x, int axis, int64_t extent);
  // To the bounds of these extents.
  ValueId fitted(ValueId x, const Extents& extents);
  // With the scalar `fill` from position `count` on.
  ValueId masked(ValueId x, int axis, Count count, ValueId fill);
  // The same, along every axis.
  ValueId masked(const Padded& x, ValueId fill);
  // The lowest or the highest value of a type.
  ValueId extreme(ElementType type, bool is_highest);

  // By NumPy's rules, under which a count may turn out to be 1.
  Extents broadcast(Extents a, Extents b);
  // So that its padded shape broadcasts to the bounds of `extents`, as its true shape does to those.
  ValueId aligned(const Padded& x, const Extents& extents);
  // The same true elements, in row-major order.
  ValueId reshaped(const Padded& x, const Extents& extents);
  // The first where the condition is 1, and the second where it is 0.
  Padded either(Count condition, const Padded& first, const Padded& second);

  // Checks that the true indices are in range, and makes negative ones count from the true end. With several
  // ends, the last axis has an index for each.
  ValueId checked_indices(const Padded& indices, const Extents& ends);
  // Notes that the true elements of `indices` are from 0 up to, but without, `end`.
  void note_indices(ValueId indices, Count end) { index_ends_.emplace(indices, end); }

  // A sequence holds only values, so a member whose length varies gets a value of its own, which member()
  // turns back into it.
  ValueId as_member(const Padded& x);
  [[nodiscard]] Padded member(ValueId id) const;
  [[nodiscard]] bool has_varying_members() const { return !members_.empty(); }

  // Exporters list a mask anew for each tensor that it selects from. These two give the same result for the
  // same mask, so that the work is done once and the selections are known to have one length.
  FlagBlocks in_blocks(const Padded& mask);
  ValueId coordinates(Values blocks, const op::NonZero& non_zero);
  // Where the true elements lie once padded parts of these lengths are joined.
  ValueId joined_places(const Extents& lengths);

  Emitter& g;
  Counts counts;
  Intervals intervals;
  ShapeTracer tracer;
  Checks checks;

 private:
  Extents runs_of(const Extents& extents);
  bool are_below(ValueId indices, Count end);

  std::map<ValueId, Count> index_ends_;
  std::map<ValueId, Extents> members_;
  std::map<int64_t, ValueId> positions_;
  std::map<std::pair<Count, int64_t>, ValueId> masks_;
  std::map<std::pair<ValueId, Extents>, FlagBlocks> blocks_;
  std::map<std::tuple<Values, Shape, int64_t>, ValueId> coordinates_;
  std::map<Extents, ValueId> joined_places_;
};

}  // namespace mf::lowering
