#include "support/nss_harness.h"

#include <bit>

#include "effects/upscale/operators.h"
#include "support/stored_image.h"
#include "support/stored_tensor.h"

namespace mf::test {
namespace {

Graph graph_of(const NssCase& test_case) {
  const auto [width, height] = test_case.network;
  Graph graph;
  std::vector<ValueId> inputs;
  for (const char* name : {"color", "motion", "depth"})
    inputs.push_back(graph.add_input(name, ValueKind::kImage, {height, width}));
  inputs.push_back(graph.add_input("requested", ValueKind::kParameter, {}));
  for (const ValueId id : graph.add_state("state", {std::ssize(test_case.state)}, ElementType::kInt32))
    inputs.push_back(id);
  const ValueId heads =
      graph.add_input("heads", ValueKind::kTensor, test_case.heads.shape, ElementType::kInt8);
  const ValueId requested = inputs[nss::kExposure];
  const ValueId cells = graph.add_node("cells", op::CellLuminance{}, {inputs[nss::kColor], requested});
  inputs[nss::kExposure] = graph.add_node("exposure", op::Exposure{}, {cells, requested});
  const ValueId prepared =
      graph.add_node("prepare", op::NssPrepare{test_case.history, height, width}, inputs);
  // As through a network, the second stage must depend on the first.
  const ValueId first = graph.add_node("first", op::Slice{3, 0, 1}, {prepared});
  const ValueId zero = graph.add_node("zero", op::Elementwise{Function::kSub}, {first, first});
  inputs[nss::kDepthOrHeads] = graph.add_node("network", op::Elementwise{Function::kAdd}, {heads, zero});
  const auto& [x, y] = test_case.frame.axes;
  graph.add_output(
      graph.add_node("resolve", op::NssResolve{test_case.history, y.output, x.output, width}, inputs));
  graph.add_output(prepared);
  return graph;
}

}  // namespace

NssResult run_nss_stages(const KernelSet* kernels, const NssCase& test_case) {
  const Graph graph = graph_of(test_case);
  const Shape output_shape{test_case.frame.axes[1].output, test_case.frame.axes[0].output,
                           test_case.output_format.channels};
  const reference::Array output{output_shape, std::vector<double>(element_count(output_shape), -1)};
  const Shape& tensor_shape = graph.value(graph.outputs()[1]).shape;
  const Shape words{std::ssize(test_case.state)};
  const std::array tensors{
      Tensor::from_integers(words, test_case.state, ElementType::kInt32),
      Tensor::from_integers(words, std::vector<int64_t>(words[0], -1), ElementType::kInt32), test_case.heads,
      Tensor::from_integers(tensor_shape, std::vector<int64_t>(element_count(tensor_shape)),
                            ElementType::kInt8)};
  std::vector<reference::Array> arrays{test_case.color, test_case.motion, test_case.depth};
  if (kernels == nullptr) {
    arrays.push_back({{}, {test_case.frame.exposure}});
    for (const Tensor& tensor : tensors) arrays.push_back(reference::to_array(tensor));
    arrays.insert(arrays.end() - 1, output);
    reference::evaluate(graph, arrays, test_case.frame);
    return {arrays.back().integers, arrays[nss::kNextState].integers, arrays.end()[-2].elements};
  }

  Device& device = device_for(*kernels);
  auto plan = std::make_shared<Plan>(plan_steps(graph, device.target(ElementType::kFloat32)));
  plan_tiles(*plan);
  std::vector<StoredImage> images;
  std::vector<Binding> bindings;
  images.reserve(arrays.size());
  for (const reference::Array& array : arrays) {
    ImageFormat format = test_case.input_format;
    format.channels = static_cast<int>(array.shape[2]);
    bindings.push_back({.image = images.emplace_back(array, format, kInputGuard, device).image()});
  }
  bindings.push_back({.parameter = test_case.frame.exposure});
  const size_t next_state = nss::kNextState - bindings.size();
  std::vector<StoredTensor> buffers;
  for (const Tensor& tensor : tensors) {
    const bool is_written = &tensor == &tensors[next_state] || &tensor == &tensors.back();
    buffers.emplace_back(tensor, true, is_written ? kOutputGuard : kInputGuard, device);
    bindings.push_back({.tensor = buffers.back().memory(), .constants = JobConstants(test_case.frame)});
  }
  StoredImage stored(output, test_case.output_format, kOutputGuard, device);
  bindings.insert(bindings.end() - 1, {.image = stored.image()});
  device.create_executor(plan)->run(bindings, {.poison_memory = true});
  const auto read = [&](size_t index) {
    return Tensor{tensors[index].type, tensors[index].shape, buffers[index].take_and_check_guards()}
        .to_integers();
  };
  return {read(tensors.size() - 1), read(next_state), stored.take_elements_and_check_guards()};
}

std::vector<double> history_of(const std::vector<int64_t>& state, const NssCase& test_case) {
  const nss::StateLayout layout(test_case.frame.axes, test_case.history);
  std::vector<double> colors;
  for (int64_t first = 0; first < layout.closeness; first += layout.history_words) {
    for (int c = 0; c < 3; ++c) {
      const auto float_of = [](int64_t word) { return std::bit_cast<float>(static_cast<int32_t>(word)); };
      colors.push_back(layout.history_words == 3
                           ? float_of(state[first + c])
                           : float_of(state[first + 1] & ~0xFFFF) *
                                 half_to_float(static_cast<uint16_t>(state[first + c / 2] >> c % 2 * 16)));
    }
  }
  return colors;
}

double tone_mapped_distance(const std::vector<double>& actual, const std::vector<double>& expected,
                            int channels) {
  double distance = actual.size() == expected.size() ? 0 : kInfinity;
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    const auto mapped = [&](const std::vector<double>& image) {
      const double* pixel = &image[i - i % channels];
      return i % channels == 3
                 ? image[i]
                 : image[i] / (1 + std::max({std::abs(pixel[0]), std::abs(pixel[1]), std::abs(pixel[2])}));
    };
    const double gap = std::abs(mapped(actual) - mapped(expected));
    distance = std::isnan(gap) ? kInfinity : std::max(distance, gap);
  }
  return distance;
}

}  // namespace mf::test
