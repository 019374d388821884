// Building the tables of op::Resample.
#pragma once

#include <functional>
#include <vector>

#include "import/lowering/emitter.h"

namespace mf::lowering {

using Combine = op::Resample::Combine;
using Table = op::Resample::Axis;

struct Tap {
  int64_t index = 0;
  double weight = 1;
};
using Taps = std::vector<Tap>;

// `taps_at` appends a position's taps, at most `most_taps` of them; with none, the position is filled.
// Taps of weight 0 are dropped, and neighbours with one index are merged.
Table make_table(Emitter& g, ValueId x, int axis, int64_t positions, int64_t most_taps,
                 const std::function<void(int64_t, Taps&)>& taps_at);
// `index_at` gives an index, or a negative number for a position that is filled.
Table make_picks(Emitter& g, ValueId x, int axis, int64_t positions,
                 const std::function<int64_t(int64_t)>& index_at);

// Applies any number of tables, each for another axis, in as few nodes as pays.
ValueId resample(Emitter& g, ValueId x, Combine combine, std::vector<Table> tables, double fill = 0);

enum class PadMode { kConstant, kEdge, kReflect, kWrap };

// `pads` has what comes before each axis, and then what comes after each. Negative amounts crop.
ValueId pad(Emitter& g, ValueId x, const Ints& pads, PadMode mode = PadMode::kConstant, double fill = 0);
// For a value that only the device knows, or that a table's fill cannot hold.
ValueId pad_with_value(Emitter& g, ValueId x, const Ints& pads, ValueId value);
ValueId pad_axis(Emitter& g, ValueId x, int axis, int64_t before, int64_t after, double fill = 0);

}  // namespace mf::lowering
