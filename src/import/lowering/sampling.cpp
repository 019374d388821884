// RoiAlign and DeformConv.
#include "import/lowering/convolution.h"
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

ValueId roi_align(Emitter& g, NodeReader& node) {
  const int64_t samples = node.sizes("sampling_ratio", 1, -1, 0)[0];
  if (samples > op::RoiAlign::kMaxSamples)
    fail(Fault::kUnsupported, "'sampling_ratio' is ", samples, "; the limit is ", op::RoiAlign::kMaxSamples);
  const char* usual_mode = node.opset() < 16 ? "output_half_pixel" : "half_pixel";
  const op::RoiAlign align{
      .height = static_cast<int>(node.sizes("output_height", 1, 1, 1)[0]),
      .width = static_cast<int>(node.sizes("output_width", 1, 1, 1)[0]),
      // torchvision writes -1 for an adaptive grid.
      .samples = std::max(static_cast<int>(samples), 0),
      .scale = node.real("spatial_scale", 1),
      .has_half_pixels = node.word("coordinate_transformation_mode", usual_mode) == "half_pixel",
      .takes_maximum = node.word("mode", "avg") == "max"};
  g.keep_coordinates(node.input(1));
  node.expect_within(2, 0, g.extent(node.input(0, 4), 0) - 1, "a batch index");
  return g.emit(align, {node.input(0), node.input(1), node.input(2)});
}

// The samples are stored, and an ordinary convolution multiplies them by the weights.
ValueId deform_conv(Emitter& g, NodeReader& node) {
  if (g.rank(node.input(0)) > 4) fail(Fault::kUnsupported, "more than two spatial axes are not supported");
  const Convolution conv = read_convolution(g, node, node.input(0, 4), node.input(1));
  const Shape filter = g.shape(conv.weights);
  const int64_t taps = extent_product(filter, 2);
  const int64_t offset_groups = node.sizes("offset_group", 1, 1, 1)[0];
  // Places are then exact in fp32, and the points of a window are counted in 31 bits.
  for (const WindowAxis& axis : conv.window) {
    if (axis.reach() > op::kMaxSampledExtent || taps > op::kMaxSampledExtent / offset_groups)
      fail(Fault::kUnsupported, "its window is too large; the limit is ", op::kMaxSampledExtent);
  }
  Values operands{conv.input, node.input(2)};
  if (node.has_input(4)) operands.push_back(node.input(4));
  const op::DeformedWindows deformation{plane_geometry(conv.window, offset_groups),
                                        {static_cast<int>(filter[2]), static_cast<int>(filter[3])}};
  const ValueId samples = g.emit(deformation, operands);

  // The taps join the channels, or with groups lie side by side along the width.
  const Shape shape = g.shape(samples);
  const int64_t across = conv.groups == 1 ? 1 : taps;
  const int64_t stacked = taps / across;
  const ValueId pixels =
      g.reshape(samples, {shape[0], shape[1], shape[2] * across, element_count({stacked, shape[4]})});
  const ValueId weights = g.rearrange(conv.weights, {filter[0], filter[1], stacked, across}, {0, 2, 1, 3},
                                      {filter[0], stacked * filter[1], 1, across});
  return convolve(
      g, {g.transpose(pixels, {0, 3, 1, 2}), weights, {{}, {.size = across, .stride = across}}, conv.groups},
      node.optional_input(3));
}

constexpr OperatorRow kSamplingRows[] = {
    {"DeformConv", deform_conv, "xxxxx", "dilations group kernel_shape offset_group pads strides",
     "two spatial axes; fastest with constant weights"},
    {"RoiAlign", roi_align, "xxx",
     "coordinate_transformation_mode=half_pixel|output_half_pixel mode=avg|max output_height output_width "
     "sampling_ratio spatial_scale",
     "a box that is not finite gives 0"},
};

}  // namespace

Rows sampling_operators() { return kSamplingRows; }

}  // namespace mf::lowering
