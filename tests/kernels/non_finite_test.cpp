// A NaN or an infinity spoils only what the graph's own arithmetic would, on every kernel.
#include <cmath>
#include <numeric>

#include "support/tensor_harness.h"

namespace mf::test {
namespace {

class NonFinite : public testing::TestWithParam<KernelSet> {
 protected:
  // Returns the names of the kernels that ran.
  std::string check() { return kernel_names(GetParam(), expect_tensors_match(GetParam(), net_)); }
  void check_attention() {
    const std::string names = check();
    EXPECT_NE(names.find(GetParam().uses_grids()    ? "grid_attention"
                         : GetParam().uses_matrices ? "standard_attention"
                                                    : "attention"),
              std::string::npos)
        << names;
  }
  static bool is_on_cpu() { return !GetParam().simd_target.empty(); }

  // Random numbers, apart from those given by their place.
  ValueId input_with(const Shape& shape, const std::vector<std::pair<Shape, float>>& exceptions) {
    std::vector<float> values = net_.draw(shape).to_floats();
    const std::vector<int64_t> strides = row_major_strides(shape);
    for (const auto& [place, value] : exceptions)
      values[std::inner_product(place.begin(), place.end(), strides.begin(), int64_t{0})] = value;
    return net_.input(Tensor::from_floats(shape, values));
  }

  // Its weights are positive, so an infinity stays one from layer to layer.
  ValueId blur(ValueId source, int64_t channels) {
    const int64_t depth = net_.shape(source)[1];
    const double mean = 1 / (9 * static_cast<double>(depth));
    const Tensor weights = net_.draw({channels, depth, 3, 3}, ElementType::kFloat32, mean / 2, 2 * mean);
    const Tensor bias = net_.draw({channels}, ElementType::kFloat32, -0.1, 0.1);
    return net_.add(op::Conv{.pad = {1, 1, 1, 1}}, {source, net_.constant(weights), net_.constant(bias)});
  }

  // Attention as exporters write it, from the scores on.
  ValueId softmax(ValueId scores) {
    return net_.add(op::Normalize{op::Normalize::Kind::kSoftmax, 2}, {scores});
  }
  ValueId product(ValueId left, ValueId right) { return net_.add(op::MatMul{}, {left, right}); }
  ValueId scores(ValueId queries, ValueId keys) {
    return product(queries, net_.add(op::Transpose{{0, 2, 1}}, {keys}));
  }

  TensorCase net_;
};

TEST_P(NonFinite, StaysWithinTheReachOfAFilter) {
  for (const auto& [inputs, outputs, stride, kernel] :
       {std::tuple{3, 2, 1, "fold"}, {3, 2, 2, "fold"}, {21, 2, 1, "narrow"}, {33, 41, 1, "winograd"}}) {
    SCOPED_TRACE(kernel);
    net_ = TensorCase();
    // The last step of a narrow convolution reads some channels again, with weights of 0.
    const ValueId x = input_with({2, inputs, 13, 38}, {{{0, 0, 0, 0}, kInfinity},
                                                       {{0, inputs - 1, 5, 17}, -kInfinity},
                                                       {{0, inputs - 6 * (inputs / 20) - 1, 9, 8}, kInfinity},
                                                       {{1, 1, 12, 37}, NAN},
                                                       {{1, 2, 4, 20}, NAN}});
    const ValueId sum = net_.conv(x, outputs, 3, {.stride = {stride, stride}, .pad = {1, 1, 1, 1}});
    net_.output(net_.add(op::Transpose{{0, 2, 3, 1}}, {net_.add(op::kRelu, {sum})}));
    const std::string names = check();
    EXPECT_TRUE(!is_on_cpu() || names.find(kernel) != std::string::npos) << names;
  }
}

TEST_P(NonFinite, NorDoesAHugeValueReachFurther) {
  if (GetParam().precision != ElementType::kFloat32) GTEST_SKIP() << "it is an infinity in fp16";
  for (const float huge : {1e6F, 1e11F}) {
    SCOPED_TRACE(huge);
    net_ = TensorCase();
    net_.output(blur(blur(input_with({1, 16, 26, 62}, {{{0, 3, 8, 20}, huge}}), 16), 16));
    const ValueId sum = blur(input_with({2, 33, 13, 38}, {{{1, 3, 8, 20}, huge}}), 41);
    net_.output(net_.add(op::Transpose{{0, 2, 3, 1}}, {sum}));
    net_.error_floor = 1e3 / huge;
    check();
  }
}

TEST_P(NonFinite, PassesThroughBlockedTensorsWithPaddedChannels) {
  const ValueId x = input_with(
      {1, 11, 26, 62}, {{{0, 3, 0, 0}, kInfinity}, {{0, 10, 13, 29}, -kInfinity}, {{0, 0, 18, 53}, NAN}});
  const ValueId fine = blur(net_.add(op::kRelu, {blur(x, 13)}), 10);
  const auto pooled = [&](ValueId id) { return net_.add(op::max_pool_2x2(net_.shape(id)), {id}); };
  const ValueId sum = blur(fine, 18);
  const ValueId coarse = net_.add(op::Concat{1}, {pooled(sum), net_.add(op::kRelu, {pooled(fine)})});
  const ValueId both =
      net_.add(op::Concat{1}, {net_.add(op::upsample_2x2(net_.shape(coarse)), {coarse}), fine});
  net_.output(blur(both, 3));
  const std::string names = check();
  for (const char* kernel : {"unpack", "remap"}) EXPECT_NE(names.find(kernel), std::string::npos) << names;
}

TEST_P(NonFinite, IsGoneUnderAMaskThatChooses) {
  const ValueId keys = input_with({1, 70, 16}, {{{0, 2, 0}, NAN}, {{0, 69, 3}, kInfinity}});
  std::vector<int64_t> mask(size_t{5} * 70, 1);
  // The last query does see the NaN.
  for (size_t query = 0; query < 4; ++query) mask[70 * query + 2] = mask[70 * query + 69] = 0;
  const ValueId chosen =
      net_.apply(Function::kWhere, {net_.input(Tensor::from_integers({5, 70}, mask, ElementType::kBool)),
                                    scores(net_.input({1, 5, 16}), keys), net_.scalar(-kInfinity)});
  net_.output(product(softmax(chosen), net_.input({1, 70, 16})));
  check_attention();
}

TEST_P(NonFinite, StaysInfiniteThroughAttention) {
  // A block of keys that is short repeats some, and a weight of e^-20 is 0 in fp16.
  for (const int64_t keys : {5, 70}) {
    net_ = TensorCase();
    const ValueId values = input_with({1, keys, 16}, {{{0, keys - 1, 9}, kInfinity},
                                                      {{0, keys * 9 / 10 - 1, 2}, -kInfinity},
                                                      {{0, 0, 3}, kInfinity},
                                                      {{0, 1, 12}, kInfinity}});
    std::vector operands{net_.input({1, 5, 16}), net_.input({1, keys, 16}), values};
    net_.output(net_.add(op::Attention{}, operands));
    operands.push_back(input_with({keys}, {{{0}, -20}, {{1}, -kInfinity}}));
    net_.output(net_.add(op::Attention{}, operands));
    check_attention();
  }
}

TEST_P(NonFinite, IsGoneBehindPyTorchsGuard) {
  const ValueId queries = input_with({2, 5, 16}, {{{0, 1, 0}, NAN}, {{1, 4, 15}, NAN}});
  const ValueId weights = softmax(scores(queries, net_.input({2, 70, 16})));
  const ValueId guarded =
      net_.apply(Function::kWhere, {net_.apply(Function::kIsNan, {weights}), net_.scalar(0), weights});
  // A kernel may read the last value again, to fill its block of keys.
  net_.output(product(guarded, input_with({2, 70, 16}, {{{1, 69, 9}, kInfinity}, {{1, 63, 2}, -kInfinity}})));
  check_attention();
}

TEST_P(NonFinite, StaysUnderAMaskThatIsAddedUnlessItHidesEveryKey) {
  std::vector<float> bias(size_t{3} * 70);
  std::fill_n(bias.begin(), 70 + 3, -kInfinity);
  const ValueId keys = input_with({2, 70, 16}, {{{0, 2, 0}, NAN}});
  net_.output(net_.add(op::Attention{}, {net_.input({2, 3, 16}), keys, net_.input({2, 70, 16}),
                                         net_.input(Tensor::from_floats({3, 70}, bias))}));
  check_attention();
}

TEST_P(NonFinite, IsTheLargestOnlyWhereItComesFirst) {
  const ValueId x = input_with({3, 9}, {{{0, 4}, NAN}, {{1, 0}, NAN}, {{1, 5}, kInfinity}, {{2, 8}, NAN}});
  for (const int axis : {0, 1}) net_.output(net_.add(op::Reduce{op::Reduce::Kind::kArgMax, {axis}}, {x}));
  check();
}

INSTANTIATE_TEST_SUITE_P(All, NonFinite, testing::ValuesIn(tensor_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

}  // namespace
}  // namespace mf::test
