// Resize, Upsample and Pad.
#include <algorithm>
#include <cmath>

#include "import/lowering/resampling.h"
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

// Coordinates are fp32, as in the runtimes that models are checked with: it decides which pixel is nearest.
struct ResizedAxis {
  int axis = 0;
  int64_t from = 0;
  int64_t to = 0;
  float scale = 1;
  float crop_start = 0;
  float crop_end = 1;
};

struct Filter {
  std::string mode;
  std::string coordinates;
  std::string rounding;
  double cubic_a = 0;
  bool excludes_outside = false;
  bool antialiases = false;

  [[nodiscard]] bool crops() const { return coordinates == "tf_crop_and_resize"; }
};

float source_coordinate(const Filter& filter, const ResizedAxis& axis, int64_t position) {
  const auto x = static_cast<float>(position);
  const auto from = static_cast<float>(axis.from);
  const auto to = static_cast<float>(axis.to);
  const std::string& mode = filter.coordinates;
  if (mode == "asymmetric") return x / axis.scale;
  if (mode == "tf_half_pixel_for_nn") return (x + 0.5F) / axis.scale;
  if (mode == "align_corners") return axis.to > 1 ? x * (from - 1) / (to - 1) : 0;
  if (filter.crops()) {
    if (axis.to <= 1) return 0.5F * (axis.crop_start + axis.crop_end) * (from - 1);
    return axis.crop_start * (from - 1) + x * (axis.crop_end - axis.crop_start) * (from - 1) / (to - 1);
  }
  if (mode == "pytorch_half_pixel" && axis.to <= 1) return 0;
  const float offset = mode == "half_pixel_symmetric" ? from / 2 * (1 - to / (axis.scale * from)) : 0;
  return offset + (x + 0.5F) / axis.scale - 0.5F;
}

double nearest(const Filter& filter, const ResizedAxis& axis, double x) {
  // As in ONNX Runtime, a coordinate that fp32 has rounded just off a half is still a tie.
  constexpr double kReach = 0.5 + 1e-6;
  if (filter.rounding == "round_prefer_floor") return std::ceil(x - kReach);
  if (filter.rounding == "round_prefer_ceil") return std::floor(x + kReach);
  // Before opset 11 there is no choice, and shrinking rounds up.
  return filter.rounding == "ceil" || (filter.rounding.empty() && axis.scale < 1) ? std::ceil(x)
                                                                                  : std::floor(x);
}

double weight_at(const Filter& filter, double distance) {
  if (filter.mode != "cubic") return std::max(1 - distance, 0.0);
  const double a = filter.cubic_a;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

Table resize_table(Emitter& g, ValueId source, const Filter& filter, const ResizedAxis& axis) {
  const bool is_nearest = filter.mode == "nearest";
  const double stretch = filter.antialiases && !is_nearest ? std::max(1.0 / axis.scale, 1.0) : 1;
  const double radius = (filter.mode == "cubic" ? 2 : 1) * stretch;
  const auto last = static_cast<double>(axis.from - 1);
  const auto most_taps = static_cast<int64_t>(is_nearest ? 1 : std::min(2 * radius + 1, 0x1p40));
  return make_table(g, source, axis.axis, axis.to, most_taps, [&](int64_t position, Taps& taps) {
    const double x = source_coordinate(filter, axis, position);
    if (filter.crops() && (x < 0 || x > last)) return;
    require(std::abs(x) < 0x1p40, "the scales give no sound coordinates");
    if (is_nearest) {
      taps.push_back({static_cast<int64_t>(std::clamp(nearest(filter, axis, x), 0.0, last))});
      return;
    }
    double sum = 0;
    for (auto at = static_cast<int64_t>(std::ceil(x - radius)); static_cast<double>(at) < x + radius; ++at) {
      if (filter.excludes_outside && (at < 0 || at >= axis.from)) continue;
      taps.push_back({std::clamp<int64_t>(at, 0, axis.from - 1),
                      weight_at(filter, std::abs(static_cast<double>(at) - x) / stretch)});
      sum += taps.back().weight;
    }
    for (Tap& tap : taps) tap.weight /= sum;
  });
}

int64_t scaled_extent(float extent) {
  require(extent >= 0 && extent < 0x1p40F, "a scale is out of range");
  return static_cast<int64_t>(extent);
}

void apply_scales(std::vector<ResizedAxis>& axes, const Floats& scales) {
  require(scales.size() == axes.size(), "there are ", scales.size(), " scales for ", axes.size(), " axes");
  for (size_t i = 0; i < axes.size(); ++i) {
    require(scales[i] > 0, "a scale is not positive");
    axes[i].scale = scales[i];
    axes[i].to = scales[i] == 1 ? axes[i].from : scaled_extent(scales[i] * static_cast<float>(axes[i].from));
  }
}

void apply_sizes(std::vector<ResizedAxis>& axes, const Ints& sizes, const std::string& policy) {
  require(sizes.size() == axes.size(), "there are ", sizes.size(), " sizes for ", axes.size(), " axes");
  Floats scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    require(sizes[i] >= 0 && (axes[i].from > 0 || sizes[i] == 0), "the size ", sizes[i],
            " cannot be reached");
    axes[i].to = sizes[i];
    axes[i].scale = sizes[i] == 0 ? 1 : static_cast<float>(sizes[i]) / static_cast<float>(axes[i].from);
    scales.push_back(axes[i].scale);
  }
  if (policy == "stretch") return;
  for (ResizedAxis& axis : axes) {
    axis.scale = policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
    axis.to = scaled_extent(std::round(axis.scale * static_cast<float>(axis.from)));
  }
}

ValueId resize(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const bool is_old = node.operation() == "Upsample" || node.opset() < 11;
  const Filter filter{node.word("mode", "nearest"),
                      node.word("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel"),
                      node.word("nearest_mode", is_old ? "" : "round_prefer_floor"),
                      node.real("cubic_coeff_a", -0.75F),
                      node.flag("exclude_outside"),
                      node.flag("antialias")};
  std::vector<ResizedAxis> axes;
  for (const int axis :
       node.has("axes") ? checked_axes(node.ints("axes"), g.rank(x)) : axis_range(0, g.rank(x)))
    axes.push_back({axis, g.extent(x, axis)});

  const size_t scales_index = is_old ? 1 : 2;
  const Floats scales =
      node.has_input(scales_index) ? g.floats(node.input(scales_index)) : node.floats("scales");
  const Ints sizes = node.has_input(3) ? g.ints(node.input(3)) : Ints();
  require(scales.empty() != sizes.empty(), "it needs either scales or sizes");
  if (sizes.empty()) apply_scales(axes, scales);
  if (scales.empty()) apply_sizes(axes, sizes, node.word("keep_aspect_ratio_policy", "stretch"));
  if (const Floats crop = filter.crops() && node.has_input(1) ? g.floats(node.input(1)) : Floats();
      !crop.empty()) {
    require(crop.size() == 2 * axes.size(), "the region needs a start and an end for each axis");
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i].crop_start = crop[i];
      axes[i].crop_end = crop[axes.size() + i];
    }
  }

  std::vector<Table> tables;
  for (const ResizedAxis& axis : axes) {
    const bool is_kept =
        axis.to == axis.from && axis.scale == 1 && axis.crop_start == 0 && axis.crop_end == 1;
    if (!is_kept) tables.push_back(resize_table(g, x, filter, axis));
  }
  const float fill = filter.crops() ? node.real("extrapolation_value", 0) : 0;
  if (filter.mode == "nearest") return resample(g, x, Combine::kPick, std::move(tables), fill);
  if (is_float(g.type(x))) return resample(g, x, Combine::kSum, std::move(tables), fill);
  const Emitter::Precise precise(g);
  const ValueId mixed = resample(g, g.cast(x, ElementType::kFloat32), Combine::kSum, std::move(tables), fill);
  return g.cast(g.apply(Function::kRound, mixed), g.type(x));
}

ValueId pad_node(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const int rank = g.rank(x);
  const std::vector<int> axes =
      node.has_input(3) ? checked_axes(g.ints(node.input(3)), rank) : axis_range(0, rank);
  const Ints given = node.ints("pads", 1);
  require(given.size() == 2 * axes.size(), "there are ", given.size(), " pads for ", axes.size(), " axes");
  Ints pads(2 * rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    pads[axes[i]] = given[i];
    pads[rank + axes[i]] = given[axes.size() + i];
  }
  const std::string mode = node.word("mode", "constant");
  if (mode == "edge") return pad(g, x, pads, PadMode::kEdge);
  if (mode != "constant") return pad(g, x, pads, mode == "wrap" ? PadMode::kWrap : PadMode::kReflect);
  // What is cropped past the input's far end comes off the padding there.
  for (int axis = 0; axis < rank; ++axis) {
    int64_t& cut = pads[pads[axis] < 0 ? axis : rank + axis];
    int64_t& added = pads[pads[axis] < 0 ? rank + axis : axis];
    if (cut < -g.extent(x, axis) && added > 0)
      added += std::exchange(cut, -g.extent(x, axis)) + g.extent(x, axis);
  }
  if (!node.has_input(2) || g.count(node.input(2)) == 0)
    return pad(g, x, pads, PadMode::kConstant, node.real("value", 0));
  const ValueId value = node.single_input(2);
  if (!g.is_known(value) || is_wide_integer(g.type(value))) return pad_with_value(g, x, pads, value);
  return pad(g, x, pads, PadMode::kConstant, g.floats(value)[0]);
}

constexpr OperatorRow kResizeRows[] = {
    {"Pad", pad_node, "xvxc", "mode=constant|edge|reflect|wrap pads value"},
    {"Resize", resize, "xccc",
     "antialias axes cubic_coeff_a exclude_outside extrapolation_value mode=nearest|linear|cubic "
     "keep_aspect_ratio_policy=stretch|not_larger|not_smaller "
     "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil "
     "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
     "asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize",
     "interpolated integers are rounded to the nearest"},
    {"Upsample", resize, "xc", "mode=nearest|linear|bilinear scales"},
};

}  // namespace

Rows resize_operators() { return kResizeRows; }

}  // namespace mf::lowering
