// The choices that only the CPU's tensor kernels make: tiles, blocks, Winograd and the forms of integers.
#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_device.h"
#include "support/tensor_harness.h"

namespace mf::test {
namespace {

using enum ElementType;

std::vector<KernelSet> cpu_kernel_sets() {
  std::vector<KernelSet> sets = tensor_kernel_sets();
  std::erase_if(sets, [](const KernelSet& set) { return set.simd_target.empty(); });
  return sets;
}

class CpuTensors : public testing::TestWithParam<KernelSet> {
 protected:
  // Returns the names of the kernels that ran.
  static std::string check(const TensorCase& net) {
    return kernel_names(GetParam(), expect_tensors_match(GetParam(), net));
  }
  static bool multiplies_bytes() { return GetParam().simd_target.ends_with("vnni"); }
};

constexpr op::Conv kSameSize{.pad = {1, 1, 1, 1}};

ValueId channels_last(TensorCase& net, ValueId source) {
  return net.add(op::Transpose{{0, 3, 1, 2}}, {source});
}

// Without a rescale, every bit of the sums is compared.
ValueId integer_sums(TensorCase& net, ValueId source, Tensor weights, const op::Conv& geometry,
                     int input_zero, int weight_zero = 0) {
  const int64_t channels = weights.shape[0];
  return net.add(
      op::QuantizedConv{geometry, input_zero, std::vector<int32_t>(channels, weight_zero)},
      {source, net.constant(std::move(weights)), net.constant(net.draw({channels}, kInt32, -99, 99))});
}

TEST_P(CpuTensors, CutWinogradTilesAtEveryEdge) {
  for (const auto& [height, width, inputs, outputs, geometry] :
       {std::tuple{13, 81, 35, 41, op::Conv{}},
        {48, 3, 48, 80, kSameSize},
        {14, 14, 64, 24, kSameSize},
        {9, 30, 32, 16, op::Conv{.pad = {3, 0, 1, 6}}}}) {
    SCOPED_TRACE(testing::Message() << height << " x " << width);
    TensorCase net;
    const ValueId sum = net.conv(net.input({2, inputs, height, width}), outputs, 3, geometry);
    const Shape shape = net.shape(sum);
    const ValueId residual = channels_last(net, net.input({2, shape[2], shape[3], outputs}));
    const op::Elementwise activation = height % 2 == 0 ? op::kRelu : op::Elementwise{Function::kSilu};
    net.output(net.add(activation, {net.apply(Function::kAdd, {sum, residual})}));
    EXPECT_NE(check(net).find("winograd"), std::string::npos);
  }
}

TEST_P(CpuTensors, TransformIntegersExactly) {
  for (const auto& [height, width, inputs, outputs, type] :
       {std::tuple{11, 83, 35, 41, kInt8}, {48, 4, 48, 16, kUint8}, {14, 14, 64, 24, kInt8}}) {
    SCOPED_TRACE(testing::Message() << height << " x " << width);
    TensorCase net;
    const int lowest = type == kInt8 ? -128 : 0;
    const ValueId x = channels_last(net, net.input({1, height, width, inputs}, type, lowest, lowest + 255));
    net.output(
        integer_sums(net, x, net.draw({outputs, inputs, 3, 3}, kInt8, -128, 127), kSameSize, lowest + 9));
    const std::string names = check(net.output(net.quantized_conv(x, outputs, 3, {}, false)));
    EXPECT_TRUE(multiplies_bytes() || names.find("winograd") != std::string::npos) << names;
  }
}

TEST_P(CpuTensors, FoldUpsamplingIntoIntegerWeights) {
  for (const op::Conv& geometry : {kSameSize, op::Conv{.pad = {1, 1, 0, 4}}, op::Conv{.pad = {2, 0, 1, 1}}}) {
    TensorCase net;
    const ValueId x = channels_last(net, net.input({1, 5, 43, 21}, kInt8, -128, 127));
    const ValueId doubled = net.add(op::upsample_2x2(net.shape(x)), {x});
    net.output(integer_sums(net, doubled, net.draw({19, 21, 3, 3}, kUint8, 0, 255), geometry, -100, 3));
    net.output(net.table(net.quantized_conv(doubled, 27, 3, geometry, true)));
    EXPECT_NE(check(net).find("upsample"), std::string::npos);
  }
}

// Each case is just inside or outside what one form of the sums can hold.
TEST_P(CpuTensors, KeepTheLargestIntegerSums) {
  for (const auto& [inputs, weight, groups] :
       {std::tuple{64, 227, 1}, {64, 228, 1}, {65, 227, 1}, {114, -128, 1}, {115, -128, 1}, {16, 255, 16}}) {
    SCOPED_TRACE(testing::Message() << inputs << " weights of " << weight);
    TensorCase net;
    // The left half gives the largest sums, and the right half's noise gives large transforms.
    std::vector<int64_t> values = net.draw({inputs, 8, 24}, kUint8, 0, 1).to_integers();
    for (size_t i = 0; i < values.size(); ++i) values[i] = i % 24 < 12 ? 255 : values[i] * 255;
    const ValueId x = net.input(Tensor::from_integers({1, inputs, 8, 24}, values, kUint8));
    const Tensor weights = net.draw({16, inputs / groups, 3, 3}, weight < 0 ? kInt8 : kUint8, weight, weight);
    check(net.output(integer_sums(net, x, weights, {.pad = kSameSize.pad, .groups = groups}, 0)));
  }
}

TEST_P(CpuTensors, RescaleWithEveryShiftAndRange) {
  for (const bool rounds_twice : {false, true}) {
    for (const int least_shift : {2, 33}) {
      TensorCase net;
      const int channels = 63 - least_shift;
      op::Rescale rescale{.rounds_twice = rounds_twice, .lowest = -100, .highest = 120};
      for (int shift = least_shift; shift < least_shift + channels; ++shift) {
        rescale.multipliers.push_back(INT32_MAX >> std::max(38 - shift, 0) % 31);
        rescale.shifts.push_back(shift);
        rescale.zeros.push_back(shift - 40);
      }
      const ValueId x = net.input({1, 3, 5, 41}, kInt8, -128, 127);
      const ValueId weights = net.constant(net.draw({channels, 3, 1, 1}, kInt8, -128, 127));
      const std::vector<int32_t> zeros(channels);
      for (const double reach : {99.0, 2e9}) {
        const ValueId bias = net.constant(net.draw({channels}, kInt32, -reach, reach));
        net.output(net.add(op::QuantizedConv{{}, 0, zeros, rescale}, {x, weights, bias}));
        const op::Rescale by_floats{
            .scales = net.draw({channels}, kFloat32, 0, rounds_twice ? 0.02 : 6e4).to_floats(),
            .zeros = rescale.zeros};
        net.output(net.add(op::QuantizedConv{{}, 0, zeros, by_floats}, {x, weights, bias}));
      }
      check(net);
    }
  }
}

TEST_P(CpuTensors, SumAlongTheDepthForFewOutputs) {
  for (const auto& [inputs, outputs, side, geometry] : {std::tuple{7, 3, 9, op::Conv{}},
                                                        {21, 2, 3, kSameSize},
                                                        {131, 1, 1, op::Conv{}},
                                                        {17, 3, 3, op::Conv{{2, 9}, {2, 3}}}}) {
    TensorCase net;
    const ValueId sum = net.conv(channels_last(net, net.input({2, 11, 43, inputs})), outputs, side, geometry);
    net.output(net.apply(side == 3 ? Function::kSigmoid : Function::kHardSwish, {sum}));
    EXPECT_NE(check(net).find("narrow"), std::string::npos);
  }
}

// The ReLU leaves a quarter of the inputs, so that whole groups of rows are zero at some steps.
TEST_P(CpuTensors, SkipTheZerosOfARelu) {
  for (const auto& [inputs, outputs, side, stride, function] :
       {std::tuple{192, 136, 1, 1, Function::kHardSwish},
        {96, 100, 3, 2, Function::kSilu},
        {32, 64, 1, 2, Function::kIdentity},
        {64, 245, 1, 1, Function::kIdentity}}) {
    SCOPED_TRACE(inputs);
    TensorCase net;
    net.non_finite_rounds = 1;
    const ValueId x = net.add(op::kRelu, {channels_last(net, net.input({2, 7, 7, inputs}, kFloat32, -3, 1))});
    const int pad = side / 2;
    const ValueId sum = net.conv(x, outputs, side, {.stride = {stride, stride}, .pad = {pad, pad, pad, pad}});
    const Shape shape = net.shape(sum);
    const ValueId residual = channels_last(net, net.input({2, shape[2], shape[3], outputs}));
    net.output(net.apply(function, {net.apply(Function::kAdd, {sum, residual})}));
    EXPECT_NE(check(net).find("sparse"), std::string::npos);
  }
}

TEST_P(CpuTensors, MultiplyZerosByInfiniteWeights) {
  TensorCase net;
  const ValueId x = net.add(op::kRelu, {channels_last(net, net.input({1, 5, 6, 64}, kFloat32, -9, 1))});
  const Shape shape{64, 64, 1, 1};
  std::vector<float> values = net.draw(shape).to_floats();
  values[0] = kInfinity;
  const ValueId weights = net.constant(Tensor::from_floats(shape, values));
  check(net.output(net.add(op::Conv{}, {x, weights, net.constant(net.draw({64}))})));
}

TEST_P(CpuTensors, ConvolveDepthwiseInStrips) {
  for (const auto& [channels, height, width, side, geometry] :
       {std::tuple{16, 9, 7, 3, kSameSize},
        {149, 17, 43, 3, op::Conv{}},
        {19, 2, 15, 5, op::Conv{.pad = {2, 2, 2, 2}}},
        {64, 6, 60, 3, op::Conv{.stride = {2, 2}, .pad = {0, 0, 1, 1}}},
        {24, 7, 17, 5, op::Conv{.stride = {3, 2}, .pad = {1, 2, 2, 2}}},
        {33, 5, 9, 7, op::Conv{.pad = {3, 3, 3, 3}}},
        {16, 8, 13, 7, op::Conv{.stride = {1, 2}, .pad = {3, 3, 3, 3}}}}) {
    SCOPED_TRACE(testing::Message() << channels << " channels, " << side << " taps");
    TensorCase net;
    net.non_finite_rounds = 1;
    op::Conv depthwise = geometry;
    depthwise.groups = channels;
    const ValueId sum =
        net.conv(channels_last(net, net.input({2, height, width, channels})), channels, side, depthwise);
    net.output(net.apply(height % 2 == 0 ? Function::kHardSwish : Function::kSilu, {sum}));
    const std::string names = check(net);
    EXPECT_TRUE(GetParam().precision != kFloat32 || names.find("strips") != std::string::npos) << names;
  }
}

// Rows of the filter that are of odd length read one input twice.
TEST_P(CpuTensors, MultiplyTwoStepsAtOnce) {
  for (const auto& [inputs, side] : {std::pair{3, 3}, {5, 3}, {16, 1}, {90, 3}}) {
    SCOPED_TRACE(inputs);
    TensorCase net;
    net.non_finite_rounds = 2;
    const op::Conv geometry{.stride = {2, side}};
    net.output(net.add(op::kRelu, {net.conv(net.input({2, inputs, 7, 59}), 4, side, geometry)}));
    EXPECT_NE(check(net).find("pairs"), std::string::npos);
  }
}

TEST_P(CpuTensors, ConvolvePlanesWithoutACopy) {
  for (const auto& [outputs, side, geometry] :
       {std::tuple{24, 3, op::Conv{.stride = {2, 2}, .pad = kSameSize.pad}},
        {5, 1, op::Conv{}},
        {2, 7, op::Conv{}},
        {40, 3, kSameSize},
        {20, 2, op::Conv{{5, 5}, {1, 2}}}}) {
    SCOPED_TRACE(outputs);
    TensorCase net;
    const ValueId planes = net.add(op::Slice{3, 1, 37}, {net.input({2, 3, 12, 40})});
    net.output(net.add(op::Transpose{{0, 2, 3, 1}}, {net.conv(planes, outputs, side, geometry)}));
    const std::string names = check(net);
    EXPECT_TRUE(GetParam().precision != kFloat32 || names.starts_with("conv")) << names;
  }
}

TEST_P(CpuTensors, SoftenShortRowsSideBySide) {
  for (const int length : {1, 2, 3, 17}) {
    SCOPED_TRACE(length);
    TensorCase net;
    net.non_finite_rounds = 3;
    const ValueId x = net.input({29, 6, length}, kFloat32, -9, 9);
    for (const ValueId rows : {x, net.add(op::Slice{1, 1, 3}, {x})})
      net.output(net.add(op::Normalize{op::Normalize::Kind::kSoftmax, 2}, {rows}));
    EXPECT_NE(check(net).find("short"), std::string::npos);
  }
}

TEST_P(CpuTensors, KeepTheChannelsLastInAPoolingToOneRow) {
  TensorCase net;
  const ValueId x = channels_last(net, net.input({1, 2, 4, 24}));
  const op::Resample pooling{
      .combine = op::Resample::Combine::kMax,
      .axes = {{.axis = 2, .taps = 2, .indices = {0, 1}}, {.axis = 3, .taps = 2, .indices = {0, 1, 2, 3}}}};
  net.output(net.add(op::Transpose{{0, 2, 3, 1}}, {net.add(pooling, {x})}));
  const Plan plan = expect_tensors_match(GetParam(), net);
  EXPECT_EQ(std::get<TensorStep>(plan.steps[0].operation).shape, (Shape{1, 2, 24}));
}

TEST_P(CpuTensors, MapBytesThroughATable) {
  for (const auto& [length, parts] : {std::pair{700, 1}, {70, 2}, {5, 2}, {70, 3}}) {
    TensorCase net;
    const ValueId x = net.input({9, parts * length}, length == 700 ? kInt8 : kUint8, length == 700 ? -128 : 0,
                                length == 700 ? 127 : 255);
    std::vector<ValueId> interleaved;
    for (int part = 0; part < parts; ++part) {
      const ValueId bytes =
          net.add(op::Reshape{{9, length, 1}}, {net.add(op::Slice{1, part * length, length}, {x})});
      const op::Elementwise affine{Function::kAffine, 0.75F, 3.0F * static_cast<float>(part)};
      interleaved.push_back(
          net.add(op::Cast{kUint8}, {net.add(affine, {net.add(op::Cast{kFloat32}, {bytes})})}));
    }
    EXPECT_NE(check(net.output(net.add(op::Concat{2}, interleaved))).find("table"), std::string::npos);
  }
}

TEST_P(CpuTensors, MoveColorsBetweenPlanesAndPixels) {
  TensorCase net;
  const ValueId planes =
      net.apply(Function::kMul, {net.input({2, 3, 17, 23}), net.constant(net.draw({3, 1, 1}))});
  net.output(net.add(op::Transpose{{0, 2, 3, 1}}, {planes}))
      .output(channels_last(net, net.input({2, 17, 23, 3})));
  check(net.output(net.add(op::Slice{1, 4, 4}, {net.input({300, 24}, kInt8, -128, 127)})));
}

TEST_P(CpuTensors, MultiplyInSeveralTilesAndBlocks) {
  TensorCase net;
  const ValueId x = net.input({331, 801});
  net.output(net.apply(Function::kGelu, {net.linear(x, 87)}));
  check(net.output(net.add(op::MatMul{}, {x, net.input({801, 19})})));
}

TEST_P(CpuTensors, ConvolveRandomGeometries) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    TensorCase net(seed);
    const auto between = [&](int low, int high) {
      return std::uniform_int_distribution(low, high)(net.random);
    };
    const bool is_depthwise = seed % 3 == 0;
    op::Conv geometry{.groups = is_depthwise ? between(2, 70) : between(1, 2)};
    for (int& stride : geometry.stride) stride = between(0, 3) == 0 ? between(2, 7) : between(1, 2);
    for (int& dilation : geometry.dilation) dilation = between(0, 3) == 0 ? between(2, 3) : 1;
    for (int& pad : geometry.pad) pad = between(0, 3);
    const int side = between(1, 5);
    const int inputs = geometry.groups * (is_depthwise ? 1 : between(1, 9));
    const int outputs = geometry.groups * (is_depthwise ? 1 : between(1, 20));
    const Shape shape{between(1, 2), between(13, 20), between(13, 90), inputs};
    net.output(net.conv(channels_last(net, net.input(shape)), outputs, side, geometry));
    const ValueId bytes = channels_last(net, net.input(shape, kInt8, -128, 127));
    const ValueId rescaled = net.quantized_conv(bytes, outputs, side, geometry, seed % 2 == 0);
    check(net.output(seed % 4 < 2 ? rescaled : net.table(rescaled)));
  }
}

TEST_P(CpuTensors, KeepANanInItsOwnRow) {
  TensorCase net;
  std::vector<float> values = net.draw({40, 16}).to_floats();
  values[100] = NAN;
  check(net.output(net.linear(net.input(Tensor::from_floats({40, 16}, values)), 4)));
}

TEST_P(CpuTensors, LookUpFoldedPixelsOnce) {
  TensorCase net;
  const ValueId x = channels_last(net, net.input({1, 3, 23, 3}, kInt8, -128, 127));
  const ValueId entries = net.table(net.quantized_conv(x, 4, 3, kSameSize, false));
  EXPECT_NE(check(net.output(net.add(op::Transpose{{0, 2, 3, 1}}, {entries}))).find("fold"),
            std::string::npos);
}

TEST_P(CpuTensors, GiveTheSameBitsOnAnyNumberOfThreads) {
  TensorCase net;
  // The sums around these two are taken again, in another order.
  std::vector<float> values = net.draw({3, 37, 59}).to_floats();
  values[500] = kInfinity;
  values[1500] = 1e12F;
  const ValueId image = net.input(Tensor::from_floats({1, 3, 37, 59}, values));
  net.output(net.conv(image, 2, 3));
  ValueId x = net.conv(net.conv(image, 96, 3, {.stride = {2, 2}}), 112, 3, kSameSize);
  x = net.add(op::kRelu, {net.conv(net.conv(x, 112, 3, {.groups = 112}), 192, 1)});
  x = net.conv(net.conv(x, 700, 1), 24, 1);
  const ValueId bytes = net.add(op::Cast{kInt8}, {net.apply(Function::kMul, {x, net.scalar(20)})});
  const ValueId sums = integer_sums(net, bytes, net.draw({70, 24, 3, 3}, kInt8, -128, 127), kSameSize, 3);
  net.output(net.conv(x, 3, 5)).output(sums).output(net.conv(image, 16, 3, {.stride = {2, 2}}));

  const Precision precision = GetParam().precision == kFloat16 ? Precision::kFp16 : Precision::kDeclared;
  const auto run_on = [&](int threads) {
    const std::shared_ptr<Device> device = cpu::create_device({.threads = threads}, GetParam().simd_target);
    const auto plan =
        std::make_shared<Plan>(plan_steps(net.graph, device->target(kFloat32), {true, precision}));
    plan_tiles(*plan);
    std::vector<std::vector<std::byte>> tensors{net.inputs[0].bytes};
    for (const ValueId id : net.graph.outputs())
      tensors.emplace_back(element_count(net.shape(id)) * sizeof(float));
    std::vector<Binding> bindings(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) bindings[i].tensor.host = tensors[i].data();
    device->create_executor(plan)->run(bindings, {.poison_memory = true});
    return tensors;
  };
  const auto alone = run_on(1);
  for (const int threads : {2, 7, 40}) EXPECT_TRUE(run_on(threads) == alone) << threads << " threads";
}

INSTANTIATE_TEST_SUITE_P(All, CpuTensors, testing::ValuesIn(cpu_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

}  // namespace
}  // namespace mf::test
