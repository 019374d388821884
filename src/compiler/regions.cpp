#include "compiler/regions.h"

#include "base/arithmetic.h"

namespace mf {
namespace {

Rect grown(const Rect& rect) { return {rect.x0 - 1, rect.y0 - 1, rect.x1 + 1, rect.y1 + 1}; }
Rect doubled(const Rect& rect) { return {2 * rect.x0, 2 * rect.y0, 2 * rect.x1, 2 * rect.y1}; }
Rect halved(const Rect& rect) { return {rect.x0 >> 1, rect.y0 >> 1, (rect.x1 + 1) >> 1, (rect.y1 + 1) >> 1}; }

bool has_coarse_source(const Step& step) {
  const auto* conv = std::get_if<ConvStep>(&step.operation);
  return conv != nullptr && conv->coarse_channels > 0;
}

// The rows of a step's output that are computed together.
int row_granule(const Step& step) {
  const auto* conv = std::get_if<ConvStep>(&step.operation);
  return conv != nullptr && conv->has_winograd_rows ? kWinogradRows / (conv->pool ? 2 : 1) : 1;
}

// `window_of` gives the window of a step's output, by the step's index. Windows are clipped to any `extents`.
template <class WindowOf>
void propagate(const Plan& plan, int first, int end, const Rect& region, std::span<const Extent> extents,
               const WindowOf& window_of) {
  for (int index = first; index < end; ++index) window_of(index) = index == end - 1 ? region : Rect{};
  for (int index = end - 1; index >= first; --index) {
    const Step& step = plan.steps[index];
    Rect& window = window_of(index);
    if (has_coarse_source(step)) window = doubled(halved(window));
    if (const int rows = row_granule(step); !window.empty())
      window = {window.x0, window.y0 & -rows, window.x1, (window.y1 + rows - 1) & -rows};
    if (!extents.empty()) window = intersection(window, extents[index].rect());
    for (int input = 0; input < std::ssize(step.inputs); ++input) {
      // Within a segment, all but the last step write blocked tensors; the writer is seldom far.
      if (plan.values[step.inputs[input]].kind != ValueKind::kBlocked) continue;
      int writer = index - 1;
      while (writer >= first && plan.steps[writer].output != step.inputs[input]) --writer;
      if (writer >= first)
        window_of(writer) = bounding_box(window_of(writer), input_region(step, input, window));
    }
  }
}

}  // namespace

bool upsamples(const Step& step) {
  const auto* remap = std::get_if<RemapStep>(&step.operation);
  return has_coarse_source(step) || (remap != nullptr && remap->resample == RemapStep::Resample::kUpsample);
}

Extent output_extent(const Plan& plan, const Step& step) {
  return plan.values[std::holds_alternative<UnpackStep>(step.operation) ? step.inputs[0] : step.output]
      .extent;
}

Extent infer_extent(const Step& step, std::span<const Extent> extents) {
  const Extent first = extents[step.inputs[0]];
  const int growth = upsamples(step) ? 2 : 1;
  const int pooling = evaluated_region(step, {0, 0, 1, 1}).width();
  return {first.width * growth / pooling, first.height * growth / pooling};
}

Rect evaluated_region(const Step& step, const Rect& region) {
  const auto* conv = std::get_if<ConvStep>(&step.operation);
  const auto* remap = std::get_if<RemapStep>(&step.operation);
  const bool pools =
      (conv != nullptr && conv->pool) || (remap != nullptr && remap->resample == RemapStep::Resample::kPool);
  return pools ? doubled(region) : region;
}

Rect input_region(const Step& step, int input, const Rect& region) {
  const Rect evaluated = evaluated_region(step, region);
  const auto* conv = std::get_if<ConvStep>(&step.operation);
  if (conv == nullptr) return upsamples(step) ? halved(evaluated) : evaluated;
  if (conv->leader) return grown(grown(evaluated));
  return input == 0 && upsamples(step) ? halved(grown(evaluated)) : grown(evaluated);
}

void infer_windows(const Plan& plan, std::span<const Extent> extents, int first, int end, const Rect& region,
                   std::vector<Rect>& windows) {
  propagate(plan, first, end, region, extents,
            [&](int index) -> Rect& { return windows[plan.steps[index].output]; });
}

std::vector<Extent> largest_windows(const Plan& plan, int first, int end, Extent region) {
  if (end - first == 1 && runs_whole(plan.steps[first].operation)) return {region};
  // Rounding at each halving makes the sizes depend on the origin, with this period.
  int widest = 1;
  int narrowest = std::numeric_limits<int>::max();
  for (int index = first; index < end; ++index) {
    const Step& step = plan.steps[index];
    const int width = output_extent(plan, step).width;
    widest = std::max(widest, width);
    if (upsamples(step)) narrowest = std::min(narrowest, width / 2);
    if (row_granule(step) > 1) narrowest = std::min(narrowest, std::max(width / row_granule(step), 1));
  }
  const int period = std::max(2 * (widest / narrowest), 1);

  std::vector<Extent> largest(end - first);
  std::vector<Rect> windows(end - first);
  for (int origin = 0; origin < period; ++origin) {
    propagate(plan, first, end, {origin, origin, origin + region.width, origin + region.height}, {},
              [&](int index) -> Rect& { return windows[index - first]; });
    for (int index = first; index < end; ++index) {
      const Rect& window = windows[index - first];
      const Extent whole = output_extent(plan, plan.steps[index]);
      Extent& most = largest[index - first];
      most = {std::max(most.width, std::min(window.width(), whole.width)),
              std::max(most.height, std::min(window.height(), whole.height))};
    }
  }
  return largest;
}

View view_of(const Plan& plan, const PlanValue& value, const Rect& window) {
  if (value.kind != ValueKind::kBlocked) return {window, window.width(), window.area()};
  // One spare pixel a row is both the right border of that row and the left border of the next.
  const int border = plan.target.has_border ? 1 : 0;
  const int row_pitch = round_up(window.width() + border, plan.target.row_alignment);
  // Kernels may read one row above the border too, for results that they throw away.
  return {window, row_pitch, int64_t{row_pitch} * (window.height() + 2 * border),
          border * (2 * row_pitch + plan.target.row_alignment)};
}

uint64_t window_bytes(const Plan& plan, const PlanValue& value, Extent window) {
  if (value.kind == ValueKind::kTensor) return value.tensor_bytes();
  if (value.kind != ValueKind::kBlocked) return value.extent.area() * value.channels * sizeof(float);
  const View view = view_of(plan, value, window.rect());
  const Target& target = plan.target;
  const int64_t pixels = view.plane_pitch * ceil_div(value.channels, target.channel_block) +
                         view.first_pixel + int64_t{target.overrun_rows} * view.row_pitch;
  return pixels * (value.narrow_channels != 0 ? value.narrow_channels : target.channel_block) *
         size_of(target.blocked_type);
}

}  // namespace mf
