// Which pixels of each value a rectangle of a later one depends on. Margins of tiles and halos of sub-tiles
// both come from here, so they hold for any graph and shrink from layer to layer.
#pragma once

#include <vector>

#include "compiler/plan.h"
#include "compiler/schedule.h"

namespace mf {

// The pixels that a step's launches cover together. A step on tensors counts as one.
Extent output_extent(const Plan& plan, const Step& step);

// The extent of a convolution's or a remapping's output, from the `extents` of the values before it.
Extent infer_extent(const Step& step, std::span<const Extent> extents);

// The rectangle at which a step is evaluated to give `region`: twice the size when it pools.
Rect evaluated_region(const Step& step, const Rect& region);

bool upsamples(const Step& step);

// What `region` of a step's output reads of one input, which is a blocked tensor or an image. Not clipped.
Rect input_region(const Step& step, int input, const Rect& region);

// Sets windows[v], for the output v of each of the steps [first, end), to what is needed for `region`
// of the last one. Other entries are left alone. `extents` has each step's output_extent at the job's size.
void infer_windows(const Plan& plan, std::span<const Extent> extents, int first, int end, const Rect& region,
                   std::vector<Rect>& windows);

// The largest that those windows get for a region of the given size, wherever it lies, for each of the steps.
std::vector<Extent> largest_windows(const Plan& plan, int first, int end, Extent region);

// Only blocked tensors are ever held in part; for other values the window is the whole.
View view_of(const Plan& plan, const PlanValue& value, const Rect& window);
uint64_t window_bytes(const Plan& plan, const PlanValue& value, Extent window);

}  // namespace mf
