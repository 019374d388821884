// Every kind of step on tensors, on every back end, against the reference evaluator.
#include <cmath>

#include "support/pictures.h"
#include "support/tensor_harness.h"

namespace mf::test {
namespace {

using enum ElementType;
using enum Function;
using Combine = op::Resample::Combine;

class TensorKernels : public testing::TestWithParam<KernelSet> {
 protected:
  static Plan check(TensorCase net) {
    net.non_finite_rounds = is_full_run() ? 12 : 1;
    return expect_tensors_match(GetParam(), net);
  }
};

op::Conv padded(int pad, int stride = 1, int groups = 1) {
  return {.stride = {stride, stride}, .pad = {pad, pad, pad, pad}, .groups = groups};
}

// Feature maps that lie in memory as convolutions like them.
ValueId channels_last(TensorCase& net, Shape shape, ElementType type = kFloat32, double low = -1,
                      double high = 1) {
  return net.add(op::Transpose{{0, 3, 1, 2}}, {net.input(std::move(shape), type, low, high)});
}

TEST_P(TensorKernels, ApplyEveryFunctionOfFloats) {
  TensorCase net;
  net.error_floor = 0.01;
  const ValueId x = net.input({3, 67}, kFloat32, -5, 5);
  const ValueId y = net.input({67}, kFloat32, 0.25, 3);
  const ValueId condition = net.input({3, 1}, kBool, 0, 1);
  for (int number = 0; number <= static_cast<int>(kWhere); ++number) {
    const auto function = static_cast<Function>(number);
    if (!takes_floats(function)) continue;
    std::vector<ValueId> operands{condition, x, y};
    operands = function == kWhere ? operands : std::vector{x, y};
    operands.resize(arity(function));
    net.output(net.add(op::Elementwise{function, 0.25F, 0.75F}, operands));
  }
  check(net);
}

TEST_P(TensorKernels, TakeRemaindersOfNumbersOfAnySize) {
  TensorCase net;
  net.error_floor = 0;
  const ValueId x =
      net.input(Tensor::from_floats({6, 1}, {3e38F, -7e20F, 123456.7F, -0.3F, 2e-20F, kInfinity}));
  const ValueId y = net.input(Tensor::from_floats({7}, {3e-30F, -1.7e-9F, 0.9F, 4097, -5e33F, 0, NAN}));
  check(net.output(net.apply(kRemainder, {x, y})).output(net.apply(kModulo, {x, y})));
}

TEST_P(TensorKernels, KeepWhatIsNotFinite) {
  TensorCase net;
  const ValueId x = net.input(Tensor::from_floats({7}, {NAN, kInfinity, -kInfinity, 0, -2, 1000, -1000}));
  for (const Function function :
       {kIsNan, kTanh, kSigmoid, kErf, kSoftplus, kLog, kSqrt, kReciprocal, kSign, kRound})
    net.output(net.apply(function, {x}));
  for (const Function function : {kMin, kMax, kEqual, kLess, kDiv})
    net.output(net.apply(function, {net.scalar(0), x}));
  net.output(net.add(op::Resample{Combine::kMax, {{0, 2, {0, 3, 3, 0, 2, 2, 1, 4}}}}, {x}));
  check(net.output(net.add(op::kRelu, {x})));
}

TEST_P(TensorKernels, ApplyEveryFunctionOfIntegers) {
  for (const auto& [type, limit] : {std::pair{kInt64, 4e18}, {kInt32, 2e9}, {kInt8, 127.0}}) {
    SCOPED_TRACE(to_string(type));
    TensorCase net;
    const ValueId x = net.input({2, 37}, type, -limit, limit);
    const ValueId y = net.input({37}, type, -5, 5);
    for (const Function function : {kNeg, kAbs, kSign}) net.output(net.apply(function, {x}));
    for (int number = static_cast<int>(kAdd); number < static_cast<int>(kWhere); ++number)
      net.output(net.apply(static_cast<Function>(number), {x, y}));
    const ValueId wide = net.input({37}, type, -std::sqrt(limit) * 5, std::sqrt(limit) * 5);
    net.output(net.apply(kDiv, {x, wide})).output(net.apply(kModulo, {x, wide}));
    check(net.output(net.apply(kWhere, {net.input({2, 1}, kBool, 0, 1), x, y})));
  }
}

TEST_P(TensorKernels, CastBetweenAllTypes) {
  constexpr std::array kTypes{kFloat32, kFloat16, kInt8, kUint8, kInt32, kInt64, kBool};
  for (const ElementType from : kTypes) {
    SCOPED_TRACE(to_string(from));
    TensorCase net;
    const ValueId x = net.input({45}, from, from == kBool ? 0 : -300, from == kBool ? 1 : 300);
    for (const ElementType to : kTypes) net.output(net.add(op::Cast{to}, {x}));
    check(net);
  }
}

TEST_P(TensorKernels, CopyThroughViews) {
  for (const ElementType type : {kFloat32, kFloat16, kUint8, kInt64}) {
    SCOPED_TRACE(to_string(type));
    TensorCase net;
    net.is_in_buffers = type != kFloat32;
    const ValueId x = net.input({2, 3, 35, 20}, type, 0, 200);
    const ValueId turned = net.add(op::Transpose{{0, 3, 2, 1}}, {x});
    net.output(turned).output(x).output(net.add(op::Reshape{{40, 105}}, {turned}));
    net.output(net.add(op::Slice{3, 18, 7, -3}, {x})).output(net.add(op::Windows{2, 3, 4, 2}, {x}));
    net.output(net.add(op::Expand{{2, 2, 3, 35, 5}}, {net.add(op::Slice{3, 1, 1}, {x})}));
    net.output(
        net.add(op::Concat{3}, {net.add(op::Slice{3, 1, 3}, {x}), x, net.add(op::Slice{3, 0, 0}, {x})}));
    check(net);
  }
}

TEST_P(TensorKernels, GatherAndGiveZeroOutsideTheTable) {
  for (const auto& [type, index_type] : {std::pair{kFloat32, kInt64}, {kUint8, kInt32}, {kInt64, kInt8}}) {
    TensorCase net;
    const ValueId data = net.input({3, 9, 12}, type, 1, 200);
    const ValueId indices = net.input({2, 7}, index_type, -14, 14);
    net.output(net.add(op::Gather{1}, {data, indices})).output(net.add(op::Gather{2}, {data, indices}));
    net.output(net.add(op::Gather{1, true}, {data, net.input({3, 5, 11}, index_type, -11, 11)}));
    const ValueId far =
        net.input(Tensor::from_integers({3}, {(int64_t{1} << 32) + 1, -(int64_t{1} << 32), 1}));
    check(net.output(net.add(op::Gather{0}, {data, far})));
  }
}

// The narrow ranges give many ties, and the longest rows are merged twice on a GPU.
TEST_P(TensorKernels, FindTheTopOfEachRow) {
  TensorCase net;
  for (const auto& [rows, length, k] :
       {std::array<int64_t, 3>{3, 1, 1}, {70, 37, 5}, {2, 1024, 1024}, {2, 5300, 300}, {1, 4500, 4500}}) {
    const ValueId keys = net.add(op::Transpose{{1, 0}}, {net.input({length, rows}, kFloat32, -2, 2)});
    net.output(net.add(op::TopK{k, length != 37}, {keys}));
  }
  for (const auto& [type, limit] : {std::pair{kInt64, 4e18}, {kInt64, 9.0}, {kUint8, 0.0}, {kFloat16, 1.0}}) {
    const ValueId keys = net.input({2, 1100}, type, -limit, limit == 0 ? 255 : limit);
    for (const bool largest : {true, false})
      net.output(net.add(op::TopK{largest ? 7 : 1100, largest}, {keys}));
  }
  const ValueId odd =
      net.input(Tensor::from_floats({1, 8}, {0, -NAN, -0.0F, kInfinity, -kInfinity, NAN, 0, -1}));
  check(net.output(net.add(op::TopK{8, true}, {odd})).output(net.add(op::TopK{8, false}, {odd})));
}

TEST_P(TensorKernels, ListTheSetFlags) {
  TensorCase net;
  for (const auto& [one_in, most] : {std::pair{2, 2100}, {2, 700}, {900, 2100}}) {
    std::vector<int64_t> flags(7 * 300);
    for (int64_t& flag : flags) flag = net.random() % one_in == 0 ? 1 : 0;
    const ValueId blocks = net.input(Tensor::from_integers({7, 300}, flags, kInt32));
    const ValueId sums = net.add(op::Reduce{op::Reduce::Kind::kSum, {1}}, {blocks});
    net.output(net.add(op::Transpose{{1, 0}}, {net.add(op::NonZero{{3, 1, 28, 25}, most}, {blocks, sums})}));
    net.output(net.add(op::NonZero{{2100}, most}, {blocks, sums}));
  }
  check(net);
}

TEST_P(TensorKernels, SuppressOverlappingBoxes) {
  constexpr int64_t kBoxes = 700;
  TensorCase net;
  // On a coarse grid many overlaps equal a limit exactly.
  std::vector<float> corners;
  for (int box = 0; box < 2 * kBoxes; ++box) {
    const auto draw = [&](unsigned end) { return static_cast<float>(net.random() % end); };
    corners.insert(corners.end(), {draw(30), draw(30)});
    for (int side = 0; side < 2; ++side) corners.push_back(corners.end()[-2] + draw(7));
  }
  const ValueId boxes = net.input(Tensor::from_floats({2, kBoxes, 4}, corners));
  std::vector<float> drawn = net.draw({2, kBoxes, 3}).to_floats();
  for (size_t i = 0; i < drawn.size(); i += 6) drawn[i] = NAN;
  const ValueId scores =
      net.add(op::Transpose{{0, 2, 1}}, {net.input(Tensor::from_floats({2, kBoxes, 3}, drawn))});
  for (const auto& [overlap, least, most] : {std::tuple{0.0F, -2.0F, kBoxes},
                                             {1.0F / 7, 0, 100},
                                             {1.0F / 3, -0.9F, 270},
                                             {0.6F, 0.25F, kBoxes},
                                             {0.5F, 1, 9}})
    net.output(net.add(op::Suppress{most},
                       {boxes, scores, net.constant(Tensor::from_floats({2}, {overlap, least}))}));
  expect_tensors_match(GetParam(), net);
}

TEST_P(TensorKernels, InvertTargets) {
  TensorCase net;
  net.output(net.add(op::Invert{300}, {net.input({700}, kInt64, -20, 320)}));
  check(net.output(
      net.add(op::Invert{3}, {net.input(Tensor::from_integers({2}, {1, (int64_t{1} << 32) + 2}))})));
}

TEST_P(TensorKernels, Resample) {
  for (const auto& [combine, taps, type] : {std::tuple{Combine::kPick, 1, kFloat32},
                                            {Combine::kPick, 1, kInt64},
                                            {Combine::kSum, 2, kFloat32},
                                            {Combine::kSum, 5, kFloat32},
                                            {Combine::kMax, 3, kFloat32},
                                            {Combine::kMax, 3, kInt8}}) {
    SCOPED_TRACE(testing::Message() << taps << " taps of " << to_string(type));
    TensorCase net;
    op::Resample resample{combine, {{2, taps}, {3, taps}}, 7};
    for (op::Resample::Axis& table : resample.axes) {
      for (const int64_t index : net.draw({13, taps}, kInt32, 0, 8).to_integers())
        table.indices.push_back(static_cast<int32_t>(index));
      if (combine == Combine::kSum) table.weights = net.draw({13, taps}).to_floats();
      if (taps < 5) table.indices[size_t{3} * taps] = op::Resample::kFill;
    }
    const ValueId planar = net.input({2, 3, 9, 9}, type, -100, 100);
    net.output(net.add(resample, {planar}));
    for (const int channels : {24, 5}) {
      const ValueId result = net.add(resample, {channels_last(net, {1, 9, 9, channels}, type, -100, 100)});
      net.output(net.add(op::Transpose{{0, 2, 3, 1}}, {result}));
    }
    resample.axes.pop_back();
    check(net.output(net.add(resample, {planar})));
  }
}

TEST_P(TensorKernels, FillWithTheEndsOfAnIntegerType) {
  TensorCase net;
  for (const ElementType type : {kInt64, kInt32, kInt8}) {
    const ValueId x = net.input({3}, type, -100, 100);
    for (const double fill : {0x1p63, -0x1p63})
      net.output(net.add(op::Resample{Combine::kPick, {{0, 1, {op::Resample::kFill, 0, 1, 2}}}, fill}, {x}));
  }
  check(net);
}

TEST_P(TensorKernels, Reduce) {
  using enum op::Reduce::Kind;
  for (const ElementType type : {kFloat32, kInt64, kUint8}) {
    SCOPED_TRACE(to_string(type));
    TensorCase net;
    const ValueId x = net.input({3, 5, 70}, type, 0, type == kFloat32 ? 2 : 200);
    for (const auto kind : {kSum, kSquares, kMin, kMax}) {
      for (const std::vector<int>& axes : {std::vector{2}, {1}, {0, 2}})
        net.output(net.add(op::Reduce{kind, axes}, {x}));
    }
    net.output(net.add(op::Reduce{kProduct, {1}}, {x}));
    check(net.output(net.add(op::Reduce{kArgMax, {2}}, {x})).output(net.add(op::Reduce{kArgMax, {0}}, {x})));
  }
}

TEST_P(TensorKernels, ReduceManyShortRowsOfIntegers) {
  TensorCase net;
  const ValueId x = net.input({3, 2, 2049, 2}, kInt64, -200, 200);
  check(net.output(net.add(op::Reduce{op::Reduce::Kind::kSum, {1, 3}}, {x})));
}

TEST_P(TensorKernels, ReduceLongRowsInTwoSteps) {
  TensorCase net;
  for (const ValueId x : {channels_last(net, {1, 70, 90, 12}, kFloat32, 5, 9), net.input({1, 3, 70, 90})}) {
    const ValueId mean = net.add(op::Reduce{op::Reduce::Kind::kSum, {2, 3}, 1 / 6300.0F}, {x});
    net.output(mean).output(net.add(op::Reduce{op::Reduce::Kind::kSquares, {2, 3}}, {x, mean}));
  }
  EXPECT_EQ(check(net).steps.size(), 8);
}

TEST_P(TensorKernels, Normalize) {
  using enum op::Normalize::Kind;
  for (const int64_t length : {1, 7, 384, 1500}) {
    SCOPED_TRACE(length);
    TensorCase net;
    const ValueId x = net.input({5, 3, length}, kFloat32, 20, 30);
    for (const auto kind : {kStandardize, kRootMeanSquare, kSoftmax, kLogSoftmax})
      net.output(net.add(op::Normalize{kind, 2, 1e-3F}, {x}));
    const ValueId scaled = net.apply(
        kMul, {net.add(op::Normalize{kStandardize, 1, 1e-2F}, {x}), net.constant(net.draw({3, 1}))});
    check(net.output(net.apply(kAdd, {scaled, net.constant(net.draw({3, 1}))})));
  }
}

TEST_P(TensorKernels, FindASoftmaxsLargestElementAnywhereInALongRow) {
  constexpr int64_t kRows = 9;
  constexpr int64_t kLength = 5001;
  TensorCase net;
  std::vector<float> values = net.draw({kRows, kLength}).to_floats();
  // Its exponential overflows unless it is the one that is subtracted.
  for (int64_t row = 0; row < kRows; ++row) values[row * kLength + row * (kLength - 1) / (kRows - 1)] = 200;
  const ValueId x = net.input(Tensor::from_floats({kRows, kLength}, values));
  check(net.output(net.add(op::Normalize{op::Normalize::Kind::kSoftmax, 1}, {x})));
}

TEST_P(TensorKernels, ConvolveAnyGeometry) {
  const op::Conv skewed{{2, 1}, {1, 2}, {0, 3, 2, 1}};
  const op::Conv skewed_depthwise{{2, 1}, {3, 2}, {0, 3, 2, 1}, 6};
  for (const auto& [inputs, outputs, side, geometry] : {std::tuple{3, 32, 7, padded(3, 2)},
                                                        {32, 3, 5, padded(2)},
                                                        {32, 48, 1, padded(0)},
                                                        {58, 58, 1, padded(0, 2)},
                                                        {64, 32, 3, padded(1, 2)},
                                                        {6, 10, 3, skewed},
                                                        {6, 6, 3, skewed_depthwise},
                                                        {32, 64, 3, padded(1, 1, 2)},
                                                        {24, 24, 3, padded(1, 1, 24)},
                                                        {58, 58, 5, padded(2, 2, 58)},
                                                        {5, 15, 3, padded(1, 1, 5)},
                                                        {3, 16, 4, padded(0, 4)}}) {
    SCOPED_TRACE(testing::Message() << inputs << " to " << outputs << ", side " << side << ", groups "
                                    << geometry.groups);
    TensorCase net;
    check(net.output(net.conv(net.input({2, inputs, 11, 19}), outputs, side, geometry)));
  }
}

TEST_P(TensorKernels, EndASumWithAnActivationAndAResidual) {
  for (const Function function :
       {kClip, kLeakyRelu, kHardSigmoid, kHardSwish, kSigmoid, kSilu, kTanh, kGelu, kGeluTanh}) {
    SCOPED_TRACE(static_cast<int>(function));
    TensorCase net;
    const op::Elementwise activation{function, 0.25F, 0.75F};
    const ValueId x = net.input({37, 32});
    const ValueId sum = net.linear(x, 32);
    net.output(function < kHardSwish ? net.add(activation, {net.apply(kAdd, {sum, x})})
                                     : net.apply(kAdd, {x, net.add(activation, {sum})}));
    EXPECT_LE(check(net).steps.size(), 2);
  }
}

TEST_P(TensorKernels, RunPlain3x3ConvolutionsBlocked) {
  TensorCase net;
  const ValueId x = net.conv(net.conv(net.input({1, 9, 27, 37}), 11, 3, padded(1)), 9, 3, padded(1));
  const ValueId fine = net.add(op::kRelu, {net.conv(x, 20, 3, padded(1))});
  const ValueId coarse = net.conv(net.add(op::max_pool_2x2(net.shape(fine)), {fine}), 17, 3, padded(1));
  const ValueId mixed = net.conv(net.add(op::upsample_2x2(net.shape(coarse)), {coarse}), 16, 1);
  const Plan plan = check(net.output(fine).output(net.conv(mixed, 12, 3)));
  const auto is_blocked_step = [](const Step& step) {
    return std::holds_alternative<ConvStep>(step.operation);
  };
  EXPECT_GE(std::ranges::count_if(plan.steps, is_blocked_step), 1);
}

TEST_P(TensorKernels, ConvolveWhatWasResizedAndReflected) {
  for (const auto& [outputs, side, geometry] :
       {std::tuple{24, 3, padded(0)}, {3, 5, padded(1)}, {5, 1, padded(0, 3)}, {20, 3, padded(1, 2, 20)}}) {
    SCOPED_TRACE(testing::Message() << outputs << " outputs");
    TensorCase net;
    const ValueId x = channels_last(net, {2, 5, 41, 20});
    const ValueId doubled = net.add(op::upsample_2x2(net.shape(x)), {x});
    op::Resample reflection{Combine::kPick, {{2}, {3}}};
    for (op::Resample::Axis& table : reflection.axes) {
      const auto last = static_cast<int>(net.shape(doubled)[table.axis]) - 1;
      for (int i = -3; i <= last + 2; ++i) table.indices.push_back(last - std::abs(last - std::abs(i)));
    }
    for (const ValueId source : {net.add(reflection, {doubled}), doubled})
      net.output(net.conv(source, outputs, side, geometry));
    const Plan plan = check(net);
    const auto resamples = [](const Step& step) {
      const auto* on_tensors = std::get_if<TensorStep>(&step.operation);
      return on_tensors != nullptr && std::holds_alternative<work::Resample>(on_tensors->work);
    };
    EXPECT_EQ(std::ranges::none_of(plan.steps, resamples), plan.target.convolves_picks);
  }
}

TEST_P(TensorKernels, MultiplyMatrices) {
  for (const auto& [rows, depth, columns] : {std::tuple{1, 200, 33}, {70, 96, 80}, {9, 7, 5}, {40, 64, 1}}) {
    SCOPED_TRACE(testing::Message() << rows << " x " << depth << " x " << columns);
    TensorCase net;
    const ValueId left = net.input({2, 3, rows, depth});
    net.output(net.linear(left, columns))
        .output(net.add(op::MatMul{}, {left, net.input({3, depth, columns})}));
    const ValueId turned = net.add(op::Transpose{{0, 1, 3, 2}}, {net.input({2, 1, columns, depth})});
    const ValueId product =
        net.apply(kAdd, {net.add(op::MatMul{}, {left, turned}), net.input({rows, columns})});
    check(net.output(net.add(op::kRelu, {product})));
  }
}

TEST_P(TensorKernels, Attend) {
  for (const auto& [queries, keys, depth, width] :
       {std::tuple{70, 150, 64, 64}, {5, 12, 16, 16}, {33, 48, 7, 10}, {3, 36, 200, 136}}) {
    SCOPED_TRACE(testing::Message() << queries << " x " << keys << " x " << depth);
    TensorCase net;
    const auto heads = [&](int64_t count, int64_t rows, int64_t columns) {
      return net.add(op::Transpose{{0, 2, 1, 3}}, {net.input({2, rows, count, columns}, kFloat32, -2, 2)});
    };
    std::vector<ValueId> operands{heads(2, queries, depth), heads(1, keys, depth), heads(2, keys, width)};
    const float scale = 1 / std::sqrt(static_cast<float>(depth));
    net.output(net.add(op::Attention{scale}, operands));
    // The first query sees nothing, and the others nothing at first.
    std::vector<float> mask = net.draw({queries, keys}).to_floats();
    for (int i = 0; i < queries * keys; ++i) mask[i] = i < keys || i % keys < keys / 2 ? -kInfinity : mask[i];
    operands.push_back(net.input(Tensor::from_floats({queries, keys}, mask)));
    net.output(net.add(op::Attention{scale}, operands));
    operands.back() = net.input({2, 2, queries, keys / 6, 1});
    operands.push_back(net.input({2, queries, 1, 6}));
    check(net.output(net.add(op::Attention{scale, 6}, operands)));
  }
}

TEST_P(TensorKernels, ConvolveIntegersExactly) {
  for (const auto& [inputs, outputs, side, geometry] :
       {std::tuple{12, 32, 3, padded(1, 2)},
        {48, 16, 3, padded(1)},
        {58, 58, 1, padded(0)},
        {3, 24, 3, padded(1, 2)},
        {58, 58, 3, padded(1, 2, 58)},
        {12, 10, 2, op::Conv{{1, 2}, {2, 1}, {1, 0, 0, 2}, 2}}}) {
    SCOPED_TRACE(testing::Message() << inputs << " to " << outputs << ", groups " << geometry.groups);
    TensorCase net;
    const ValueId bytes = channels_last(net, {2, 9, 21, inputs}, kInt8, -128, 127);
    net.output(net.table(net.quantized_conv(bytes, outputs, side, geometry, true)));
    const ValueId onnx =
        net.quantized_conv(net.input({1, inputs, 9, 21}, kUint8, 0, 255), outputs, side, geometry, false);
    Node unscaled = net.graph.nodes().back();
    std::get<op::QuantizedConv>(unscaled.op).rescale.reset();
    check(net.output(onnx).output(net.add(unscaled.op, unscaled.inputs)));
  }
}

TEST_P(TensorKernels, ConvolveUpsampledIntegersWithSeveralHeads) {
  TensorCase net;
  const ValueId source = channels_last(net, {1, 7, 19, 16}, kInt8, -128, 127);
  const ValueId doubled = net.add(op::upsample_2x2(net.shape(source)), {source});
  const ValueId first = net.quantized_conv(doubled, 4, 3, padded(1), true);
  Node head = net.graph.nodes().back();
  std::vector<ValueId> heads{net.table(first)};
  for (int i = 0; i < 5; ++i) {
    head.inputs[1] = net.constant(net.draw({4, 16, 3, 3}, kInt8, -128, 127));
    heads.push_back(net.table(net.add(head.op, head.inputs)));
  }
  net.output(net.add(op::Transpose{{0, 2, 3, 1}}, {net.add(op::Concat{1}, heads)}));
  EXPECT_EQ(check(net).steps.size(), 1);
}

TEST_P(TensorKernels, RunGraphsWithEmptyTensors) {
  TensorCase net;
  const ValueId nothing = net.input({3, 0});
  net.output(net.apply(kExp, {nothing}));
  EXPECT_TRUE(check(net).steps.empty());
  net.output(net.add(op::Reduce{op::Reduce::Kind::kMax, {1}}, {nothing}));
  check(net.output(net.add(op::MatMul{}, {nothing, net.input({0, 5})})));
}

INSTANTIATE_TEST_SUITE_P(All, TensorKernels, testing::ValuesIn(tensor_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

}  // namespace
}  // namespace mf::test
