// Each pass gives the steps that it should, and the same results.
#include <cmath>

#include "support/faults.h"
#include "support/tensor_harness.h"

namespace mf::test {
namespace {

using enum Function;
using Names = std::vector<std::string>;

class Passes : public testing::Test {
 protected:
  // The kind of each step.
  Names steps() {
    constexpr std::array kKinds{"map",       "integers", "gather",         "resample", "reduce",
                                "normalize", "conv",     "quantized conv", "matmul",   "attention"};
    plan_ = expect_tensors_match(all_kernel_sets()[0], net_);
    Names names;
    for (const Step& step : plan_.steps) {
      const auto* tensors = std::get_if<TensorStep>(&step.operation);
      names.emplace_back(tensors != nullptr ? kKinds.at(tensors->work.index()) : "features");
    }
    return names;
  }

  ValueId with(Function function, ValueId x, float constant) {
    return net_.apply(function, {x, net_.scalar(constant)});
  }
  ValueId mean(ValueId x) {
    const Shape shape = net_.shape(x);
    return net_.add(op::Reduce{op::Reduce::Kind::kSum,
                               {static_cast<int>(shape.size()) - 1},
                               1 / static_cast<float>(shape.back())},
                    {x});
  }
  ValueId gelu(ValueId x) {
    const ValueId curve = with(kAdd, net_.apply(kErf, {with(kDiv, x, std::sqrt(2.0F))}), 1);
    return with(kMul, net_.apply(kMul, {x, curve}), 0.5);
  }
  ValueId layer_norm(ValueId x) {
    const ValueId deviation = net_.apply(kSub, {x, mean(x)});
    const ValueId spread = net_.apply(kSqrt, {with(kAdd, mean(with(kPow, deviation, 2)), 1e-5F)});
    const Shape row{net_.shape(x).back()};
    const ValueId scaled =
        net_.apply(kMul, {net_.apply(kDiv, {deviation, spread}), net_.constant(net_.draw(row))});
    return net_.apply(kAdd, {scaled, net_.constant(net_.draw(row))});
  }
  // From [batch, tokens, 32], in four heads.
  ValueId heads(ValueId x, const std::vector<int>& order) {
    const ValueId split =
        net_.add(op::Reshape{{net_.shape(x)[0], net_.shape(x)[1], 4, 8}}, {net_.linear(x, 32)});
    return net_.add(op::Transpose{order}, {split});
  }
  ValueId attention(ValueId x, ValueId context,
                    const std::function<ValueId(ValueId)>& adjust = std::identity()) {
    const ValueId scores =
        with(kMul, net_.add(op::MatMul{}, {heads(x, {0, 2, 1, 3}), heads(context, {0, 2, 3, 1})}), 0.35F);
    const ValueId weights = net_.add(op::Normalize{op::Normalize::Kind::kSoftmax, 3}, {adjust(scores)});
    const ValueId mixed = net_.add(op::MatMul{}, {weights, heads(context, {0, 2, 1, 3})});
    return net_.linear(net_.add(op::Reshape{net_.shape(x)}, {net_.add(op::Transpose{{0, 2, 1, 3}}, {mixed})}),
                       32);
  }
  [[nodiscard]] int64_t largest_tensor() const {
    return std::ranges::max(plan_.values, {}, [](const PlanValue& value) { return value.allocation.bytes; })
        .elements;
  }

  TensorCase net_;
  Plan plan_;
};

TEST_F(Passes, FoldABatchNormIntoItsConvolution) {
  const ValueId sum = net_.conv(net_.add(op::Transpose{{0, 3, 1, 2}}, {net_.input({1, 7, 7, 5})}), 6, 3);
  const auto channels = [&] { return net_.constant(net_.draw({6, 1, 1}, ElementType::kFloat32, 0.5, 2)); };
  const ValueId standard = net_.apply(kDiv, {net_.apply(kSub, {sum, channels()}), channels()});
  const ValueId result = net_.apply(kAdd, {net_.apply(kMul, {standard, channels()}), channels()});
  net_.output(net_.add(op::Transpose{{0, 2, 3, 1}}, {net_.add(op::kRelu, {result})}));
  EXPECT_EQ(steps(), Names{"conv"});
}

TEST_F(Passes, MakeSevenStepsOfATransformerBlock) {
  const ValueId x = net_.input({2, 50, 32});
  const ValueId normal = layer_norm(x);
  const ValueId attended =
      net_.apply(kAdd, {x, net_.apply(kMul, {attention(normal, normal), net_.constant(net_.draw({32}))})});
  net_.output(net_.apply(kAdd, {net_.linear(gelu(net_.linear(layer_norm(attended), 64)), 32), attended}));
  EXPECT_EQ(steps(), (Names{"normalize", "conv", "attention", "conv", "normalize", "conv", "conv"}));
  net_.fuses = false;
  EXPECT_GT(steps().size(), 40);
}

TEST_F(Passes, RecogniseTheOtherDecomposedActivations) {
  const ValueId x = net_.input({9, 16});
  const ValueId a = net_.linear(x, 6);
  net_.output(net_.apply(kMul, {a, net_.apply(kSigmoid, {a})}));
  const ValueId b = net_.linear(x, 6);
  const ValueId inner =
      with(kMul, net_.apply(kAdd, {b, with(kMul, with(kPow, b, 3), 0.044715F)}), 0.7978846F);
  net_.output(net_.apply(kMul, {with(kMul, b, 0.5), with(kAdd, net_.apply(kTanh, {inner}), 1)}));
  const ValueId c = net_.linear(x, 6);
  net_.output(
      with(kDiv, net_.apply(kMul, {c, net_.add(op::Elementwise{kClip, 0, 6}, {with(kAdd, c, 3)})}), 6));
  EXPECT_EQ(steps(), Names(3, "conv"));
}

TEST_F(Passes, LeaveWhatOnlyResemblesAnActivation) {
  const ValueId x = net_.linear(net_.input({9, 16}), 6);
  net_.output(net_.apply(kMul, {x, net_.apply(kSigmoid, {with(kMul, x, 1.01F)})}));
  EXPECT_EQ(steps(), (Names{"conv", "map"}));
}

TEST_F(Passes, NeverStoreTheScoresOfCrossAttentionWithABiasOrAMask) {
  constexpr int64_t kQueries = 90;
  constexpr int64_t kKeys = 120;
  const ValueId x = net_.input({2, kQueries, 32});
  const ValueId context = net_.input({2, kKeys, 32});
  net_.output(attention(x, context, [&](ValueId scores) {
    return net_.apply(kAdd, {scores, net_.input({4, kQueries, kKeys})});
  }));
  net_.output(attention(x, context, [&](ValueId scores) {
    return net_.apply(
        kWhere, {net_.input({2, 1, 1, kKeys}, ElementType::kBool, 0, 1), scores, net_.scalar(-kInfinity)});
  }));
  // One term by the key's row and one by its column, as in SAM.
  net_.output(attention(x, context, [&](ValueId scores) {
    ValueId grid = net_.add(op::Reshape{{2, 4, kQueries, 10, 12}}, {scores});
    grid = net_.apply(kAdd, {net_.apply(kAdd, {grid, net_.input({2, 4, kQueries, 10, 1})}),
                             net_.input({2, 4, kQueries, 1, 12})});
    return net_.add(op::Reshape{net_.shape(scores)}, {grid});
  }));
  EXPECT_EQ(std::ranges::count(steps(), "attention"), 3);
  EXPECT_LT(largest_tensor(), 8 * kQueries * kKeys);
}

TEST_F(Passes, CopyAnImageOnlyOnceToAttendWithinItsWindows) {
  const ValueId cells = net_.add(op::Reshape{{3, 4, 2, 4, 32}}, {net_.input({12, 8, 32})});
  const ValueId windows =
      net_.add(op::Reshape{{6, 4, 4, 32}}, {net_.add(op::Transpose{{0, 2, 1, 3, 4}}, {cells})});
  const ValueId tokens = net_.add(op::Reshape{{6, 16, 32}}, {net_.apply(kGelu, {net_.linear(windows, 32)})});
  net_.output(attention(tokens, tokens));
  EXPECT_EQ(steps(), (Names{"map", "conv", "conv", "attention", "conv"}));
}

TEST_F(Passes, FuseAChainOfFunctionsThroughViews) {
  const ValueId x = net_.input({4, 6, 10});
  const ValueId turned = net_.add(op::Transpose{{2, 0, 1}}, {net_.apply(kExp, {with(kMul, x, 0.5)})});
  net_.output(
      net_.apply(kTanh, {net_.apply(kSub, {net_.add(op::Slice{0, 1, 4, 2}, {turned}), net_.input({6})})}));
  EXPECT_EQ(steps(), Names{"map"});
}

TEST_F(Passes, WriteThePartsOfAConcatenationInPlace) {
  const ValueId x = net_.add(op::Transpose{{0, 3, 1, 2}}, {net_.input({1, 6, 6, 8})});
  const ValueId both =
      net_.add(op::Concat{1}, {net_.conv(x, 5, 1), net_.conv(x, 7, 5, {.pad = {2, 2, 2, 2}})});
  net_.output(net_.add(op::Transpose{{0, 2, 3, 1}}, {net_.conv(both, 4, 1)}));
  EXPECT_EQ(steps(), Names(3, "conv"));
}

TEST_F(Passes, ComputeTwinsOnce) {
  const ValueId x = net_.input({5, 8});
  net_.output(net_.apply(kMul, {mean(x), mean(x)}));
  EXPECT_EQ(steps(), (Names{"reduce", "map"}));
}

TEST_F(Passes, NameAValueThatTheDeviceCannotBind) {
  net_.output(net_.linear(net_.apply(kExp, {net_.linear(net_.input({100, 4}), 300)}), 2));
  Plan plan = plan_steps(net_.graph, {.max_value_bytes = 65536});
  expect_fault(Fault::kUnsupported, "needs 120064 bytes, but the device can bind at most 65536",
               [&] { plan_tiles(plan); });
}

}  // namespace
}  // namespace mf::test
