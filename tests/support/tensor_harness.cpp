#include "support/tensor_harness.h"

#include <cmath>

#include "base/half.h"
#include "support/pictures.h"
#include "support/stored_tensor.h"

namespace mf::test {
namespace {

void expect_close(const Tensor& actual, const reference::Array& expected, double limit, double floor) {
  const reference::Array found = reference::to_array(actual);
  double largest = 0;
  for (const double value : expected.elements)
    largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  size_t wrong = 0;
  const auto check = [&](bool is_right, size_t index, auto value, auto wanted) {
    if (!is_right && wrong++ == 0)
      ADD_FAILURE() << "element " << index << " of " << to_string(expected.shape) << " is " << value
                    << ", not " << wanted;
  };
  for (size_t i = 0; i < found.integers.size(); ++i)
    check(found.integers[i] == expected.integers[i], i, found.integers[i], expected.integers[i]);
  for (size_t i = 0; i < found.elements.size(); ++i) {
    const double value = found.elements[i];
    const double wanted = expected.elements[i];
    check(std::isfinite(wanted) ? std::abs(value - wanted) <= limit * (std::abs(wanted) + floor * largest)
                                : value == wanted || (std::isnan(value) && std::isnan(wanted)),
          i, value, wanted);
  }
  EXPECT_EQ(wrong, 0) << "of " << element_count(actual.shape);
}

// `tensors` are the inputs.
void run_and_compare(Executor& executor, const KernelSet& kernels, const TensorCase& test_case,
                     std::vector<Tensor> tensors) {
  const Graph& graph = test_case.graph;
  for (const ValueId id : graph.outputs()) {
    const Value& value = graph.value(id);
    tensors.push_back({value.type, value.shape,
                       std::vector(element_count(value.shape) * size_of(value.type), std::byte{0xFF})});
  }
  std::vector<reference::Array> expected;
  std::vector<StoredTensor> stored;
  std::vector<Binding> bindings;
  stored.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    expected.push_back(reference::to_array(tensor));
    const std::byte guard = stored.size() < test_case.inputs.size() ? kInputGuard : kOutputGuard;
    bindings.push_back(
        {.tensor =
             stored.emplace_back(tensor, test_case.is_in_buffers, guard, device_for(kernels)).memory()});
  }
  executor.run(bindings, {.poison_memory = true});
  reference::evaluate(graph, expected);

  const bool has_halves = kernels.precision == ElementType::kFloat16 ||
                          std::ranges::count(graph.values(), ElementType::kFloat16, &Value::type) != 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    std::vector<std::byte> bytes = stored[i].take_and_check_guards();
    if (i < test_case.inputs.size()) {
      EXPECT_TRUE(bytes == tensors[i].bytes) << "input " << i << " was changed";
      continue;
    }
    SCOPED_TRACE(testing::Message() << "output " << i - test_case.inputs.size());
    expect_close({tensors[i].type, tensors[i].shape, std::move(bytes)}, expected[i],
                 test_case.slack * (has_halves ? 4e-3 : 2e-5), test_case.error_floor);
  }
}

// Each tensor of floats gets one infinity or NaN, so that most results remain numbers.
std::vector<Tensor> with_non_finite(std::vector<Tensor> tensors, std::mt19937& random) {
  for (Tensor& tensor : tensors) {
    if (!is_float(tensor.type) || tensor.bytes.empty()) continue;
    std::vector<float> values = tensor.to_floats();
    // Kernels repeat the last element to fill a tile.
    const size_t place = random() % 3 == 0 ? values.size() - 1 : random() % values.size();
    values[place] = std::array{kInfinity, -kInfinity, NAN}.at(random() % 3);
    tensor = Tensor::from_floats(tensor.shape, values, tensor.type);
  }
  return tensors;
}

}  // namespace

std::vector<KernelSet> tensor_kernel_sets() {
  std::vector<KernelSet> sets = all_kernel_sets();
  // A software GPU compiles for minutes for each set, and this one has the kernels of vulkan_fp32.
  std::erase_if(sets, [](const KernelSet& set) { return !is_full_run() && set.name == "vulkan_fp16"; });
  sets.push_back({"cpu_fp16", sets[0].simd_target, ElementType::kFloat16});
  return sets;
}

Tensor TensorCase::draw(Shape shape, ElementType type, double low, double high) {
  const auto count = static_cast<size_t>(element_count(shape));
  if (!is_float(type)) {
    std::vector<int64_t> integers(count);
    std::uniform_int_distribution<int64_t> distribution(std::llround(low), std::llround(high));
    for (int64_t& value : integers) value = distribution(random);
    return Tensor::from_integers(std::move(shape), integers, type);
  }
  std::vector<float> floats(count);
  for (float& value : floats)
    value =
        half_to_float(float_to_half(static_cast<float>(std::uniform_real_distribution(low, high)(random))));
  return Tensor::from_floats(std::move(shape), floats, type);
}

ValueId TensorCase::input(Tensor tensor) {
  const ValueId id =
      graph.add_input(text("in", inputs.size()), ValueKind::kTensor, tensor.shape, tensor.type);
  inputs.push_back(std::move(tensor));
  return id;
}

ValueId TensorCase::input(Shape shape, ElementType type, double low, double high) {
  return input(draw(std::move(shape), type, low, high));
}

ValueId TensorCase::constant(Tensor tensor) {
  return graph.add_constant(text("c", graph.values().size()),
                            std::make_shared<const Tensor>(std::move(tensor)));
}

ValueId TensorCase::add(op::Operator op, std::vector<ValueId> operands) {
  return graph.add_node(text("v", graph.values().size()), std::move(op), std::move(operands));
}

ValueId TensorCase::conv(ValueId source, int64_t channels, int64_t side, const op::Conv& geometry) {
  const int64_t depth = shape(source)[1] / geometry.groups;
  const double reach = std::sqrt(4.0 / static_cast<double>(depth * side * side));
  const ValueId weights = constant(draw({channels, depth, side, side}, ElementType::kFloat32, -reach, reach));
  return add(geometry, {source, weights, constant(draw({channels}))});
}

ValueId TensorCase::linear(ValueId source, int64_t channels) {
  const int64_t depth = shape(source).back();
  const double reach = std::sqrt(4.0 / static_cast<double>(depth));
  const ValueId product =
      add(op::MatMul{}, {source, constant(draw({depth, channels}, ElementType::kFloat32, -reach, reach))});
  return apply(Function::kAdd, {product, constant(draw({channels}))});
}

ValueId TensorCase::quantized_conv(ValueId source, int64_t channels, int64_t side, const op::Conv& geometry,
                                   bool is_tosa) {
  const ElementType type = graph.value(source).type;
  const int lowest = type == ElementType::kInt8 ? -128 : 0;
  const int64_t depth = shape(source)[1] / geometry.groups;
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  op::QuantizedConv conv{geometry,
                         lowest + between(100, 150),
                         {},
                         op::Rescale{.type = type, .lowest = lowest, .highest = lowest + 255}};
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double scale = between(50, 150) / (100 * 128 * std::sqrt(static_cast<double>(depth * side * side)));
    int exponent = 0;
    const double fraction = std::frexp(scale, &exponent);
    if (is_tosa) {
      conv.rescale->multipliers.push_back(static_cast<int32_t>(std::ldexp(fraction, 31)));
      conv.rescale->shifts.push_back(31 - exponent);
    } else {
      conv.rescale->scales.push_back(static_cast<float>(scale));
    }
    conv.rescale->zeros.push_back(lowest + between(100, 150));
    conv.weight_zeros.push_back(is_tosa ? 0 : lowest + between(120, 136));
  }
  const ValueId weights = constant(draw({channels, depth, side, side}, is_tosa ? ElementType::kInt8 : type,
                                        is_tosa ? -128 : lowest, is_tosa ? 127 : lowest + 255));
  return add(conv, {source, weights, constant(draw({channels}, ElementType::kInt32, -9000, 9000))});
}

ValueId TensorCase::table(ValueId source) {
  return add(op::Gather{}, {constant(draw({256}, ElementType::kInt8, -128, 127)), source});
}

TensorCase& TensorCase::output(ValueId id) {
  graph.add_output(id);
  return *this;
}

Plan expect_tensors_match(const KernelSet& kernels, const TensorCase& test_case) {
  Device& device = device_for(kernels);
  const bool is_half = kernels.precision == ElementType::kFloat16;
  const Graph& graph = test_case.graph;
  Target target = device.target(device.info().has_fp16 ? kernels.precision : ElementType::kFloat32);
  // Small cases must reach the kernels on blocked tensors on a large GPU too.
  target.least_blocked_pixels = std::min(target.least_blocked_pixels, Target{}.least_blocked_pixels);
  auto plan = std::make_shared<Plan>(
      plan_steps(graph, target, {test_case.fuses, is_half ? Precision::kFp16 : Precision::kDeclared}));
  plan_tiles(*plan);

  const std::unique_ptr<Executor> executor = device.create_executor(plan);
  run_and_compare(*executor, kernels, test_case, test_case.inputs);
  std::mt19937 random(1);
  for (int round = 0; round < test_case.non_finite_rounds; ++round) {
    SCOPED_TRACE(testing::Message() << "round " << round << " of inputs that are not finite");
    run_and_compare(*executor, kernels, test_case, with_non_finite(test_case.inputs, random));
  }
  return *plan;
}

}  // namespace mf::test
