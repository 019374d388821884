#include "import/lowering/windows.h"

#include "base/arithmetic.h"

namespace mf::lowering {

Window read_window(const NodeReader& node, const Shape& kernel) {
  const size_t count = kernel.size();
  require(!node.has("kernel_shape") || node.ints("kernel_shape") == kernel, "'kernel_shape' is not ",
          to_string(kernel), ", as the weights are");
  const Ints strides = node.sizes("strides", count, 1, 1);
  const Ints dilations = node.sizes("dilations", count, 1, 1);
  const Ints pads = node.sizes("pads", 2 * count, 0, 0);
  Window window;
  for (size_t i = 0; i < count; ++i) {
    require(kernel[i] > 0 && kernel[i] <= INT32_MAX, "the kernel cannot be ", to_string(kernel));
    window.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[count + i]});
  }
  return window;
}

Window read_window(const NodeReader& node, const Shape& kernel, const Shape& input) {
  Window window = read_window(node, kernel);
  const std::string mode = node.word("auto_pad", "NOTSET");
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    const int64_t extent = input[2 + i];
    if (extent > INT32_MAX) fail(Fault::kUnsupported, "the input ", to_string(input), " is too large");
    if (mode == "NOTSET") continue;
    const int64_t covered = (ceil_div(extent, axis.stride) - 1) * axis.stride + axis.reach();
    const int64_t total = mode == "VALID" ? 0 : std::max<int64_t>(covered - extent, 0);
    axis.before = mode == "SAME_LOWER" ? total - total / 2 : total / 2;
    axis.after = total - axis.before;
  }
  return window;
}

}  // namespace mf::lowering
