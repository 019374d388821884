// What midframe.h promises of a runner, on every back end.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <limits>

#include "support/failures.h"
#include "support/public_devices.h"

namespace mf::test {
namespace {

using midframe::Buffer;
using midframe::Builder;
using midframe::Model;
using midframe::Runner;
using midframe::tensor;
using Floats = std::vector<float>;
using Integers = std::vector<int64_t>;

// sum = a + b and product = a * b, for matrices of three columns.
Model pair_model(int64_t rows = 2) {
  Builder builder;
  builder.add_input("a", {rows, 3});
  builder.add_input("b", {rows, 3});
  builder.add_node("Add", {"a", "b"}, {"sum"});
  builder.add_node("Mul", {"a", "b"}, {"product"});
  builder.add_output("sum");
  builder.add_output("product");
  return Model(builder);
}

Model finish(Builder& builder, const std::string& operation, const std::vector<std::string>& inputs) {
  builder.add_node(operation, inputs, {"y"});
  builder.add_output("y");
  return Model(builder);
}

std::string bytes_of(const auto& elements) {
  return {reinterpret_cast<const char*>(elements.data()), std::span(elements).size_bytes()};
}

class Runners : public testing::TestWithParam<Backend> {
 protected:
  [[nodiscard]] static const midframe::Device& device() { return open(GetParam()); }

  static Floats result_of(Runner& runner, const std::vector<mf_tensor>& inputs) {
    const mf_tensor_info output = runner.outputs().front();
    Floats result(output.bytes / sizeof(float), std::numeric_limits<float>::quiet_NaN());
    runner.run(inputs, {tensor(output, result)});
    return result;
  }

  void expect_sound_run(Runner& runner) {
    std::ranges::fill(sum, 0.0F);
    runner.run(inputs, outputs);
    EXPECT_EQ(sum, expected_sum);
  }

  Floats a = {1, 2, 3, 4, 5, 6};
  Floats b = {6, 4, 2, 0, -2, -4};
  Floats expected_sum = {7, 6, 5, 4, 3, 2};
  Floats expected_product = {6, 8, 6, 0, -10, -24};
  Floats sum = Floats(6);
  Floats product = Floats(6);
  std::vector<mf_tensor> inputs = {tensor("a", {2, 3}, a), tensor("b", {2, 3}, b)};
  std::vector<mf_tensor> outputs = {tensor("sum", {2, 3}, sum), tensor("product", {2, 3}, product)};
};

TEST_P(Runners, TakeTensorsByNameInAnyOrderAndOutliveTheirModel) {
  Runner runner(device(), pair_model());
  runner.run({inputs[1], inputs[0]}, {outputs[1], outputs[0]});
  EXPECT_EQ(sum, expected_sum);
  EXPECT_EQ(product, expected_product);
  EXPECT_STREQ(runner.inputs()[1].name, "b");
  EXPECT_STREQ(runner.outputs()[1].name, "product");
  EXPECT_EQ(runner.outputs()[1].bytes, 6 * sizeof(float));
  auto info = MF_INIT(mf_tensor_info);
  EXPECT_EQ(mf_runner_get_output(runner.get(), 2, &info), MF_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(mf_runner_run(runner.get(), nullptr, nullptr), MF_ERROR_INVALID_ARGUMENT);
}

TEST_P(Runners, DropAnOutputThatIsLeftOut) {
  Runner runner(device(), pair_model());
  expect_sound_run(runner);
  std::ranges::fill(sum, -1.0F);
  std::ranges::fill(product, -1.0F);
  runner.run(inputs, {outputs[1]});
  EXPECT_EQ(product, expected_product);
  EXPECT_EQ(sum, Floats(6, -1));
}

TEST_P(Runners, RefuseATensorThatDoesNotFitAndWriteNothing) {
  Runner runner(device(), pair_model());
  const Buffer buffer(device(), 280);
  const midframe::Device other_device("cpu");
  const Buffer foreign(other_device, 280);
  const auto in_buffer = [](const Buffer& place, size_t offset) {
    return [&place, offset](mf_tensor& t) {
      t.data = nullptr;
      t.buffer = place.get();
      t.offset = offset;
    };
  };
  const std::function<void(mf_tensor&)> faults[] = {
      [](mf_tensor& t) { t.type = MF_TYPE_INT32; },
      [](mf_tensor& t) { std::swap(t.extents[0], t.extents[1]); },
      [](mf_tensor& t) { t.extents[t.rank++] = 1; },
      [](mf_tensor& t) { t.rank = MF_MAX_RANK + 1; },
      [](mf_tensor& t) { t.rank = -1; },
      [](mf_tensor& t) { t.bytes -= 4; },
      [](mf_tensor& t) { t.bytes += 4; },
      [](mf_tensor& t) { t.data = static_cast<char*>(t.data) + 2; },
      [](mf_tensor& t) { t.data = nullptr; },
      [&](mf_tensor& t) { t.buffer = buffer.get(); },
      in_buffer(buffer, 16),
      in_buffer(buffer, 512),
      in_buffer(buffer, std::numeric_limits<size_t>::max() - 255),
      in_buffer(foreign, 0)};
  for (const auto& fault : faults) {
    SCOPED_TRACE(&fault - faults);
    std::vector<mf_tensor> wrong = inputs;
    fault(wrong[1]);
    expect_failure(MF_ERROR_INVALID_ARGUMENT, "'b'", [&] { runner.run(wrong, outputs); });
    wrong = outputs;
    fault(wrong[1]);
    expect_failure(MF_ERROR_INVALID_ARGUMENT, "'product'", [&] { runner.run(inputs, wrong); });
  }
  EXPECT_EQ(sum, Floats(6));
  expect_sound_run(runner);
}

TEST_P(Runners, RefuseAMissingRepeatedOrUnknownName) {
  Runner runner(device(), pair_model());
  const auto expect_refusal = [&](const char* words, const std::vector<mf_tensor>& in,
                                  const std::vector<mf_tensor>& out) {
    expect_failure(MF_ERROR_INVALID_ARGUMENT, words, [&] { runner.run(in, out); });
  };
  expect_refusal("'b'", {inputs[0]}, outputs);
  expect_refusal("'a'", {inputs[0], inputs[1], inputs[0]}, outputs);
  expect_refusal("'c'", {inputs[0], inputs[1], tensor("c", {2, 3}, a)}, outputs);
  expect_refusal("name", {inputs[0], tensor(nullptr, {2, 3}, b)}, outputs);
  expect_refusal("'sum'", inputs, {outputs[0], tensor("sum", {2, 3}, product)});
  expect_refusal("'a'", inputs, {tensor("a", {2, 3}, sum)});
}

TEST_P(Runners, LetOnlyInputsOverlap) {
  Runner runner(device(), pair_model());
  Floats memory(12, 3);
  const auto at = [&](const char* name, size_t first) {
    return tensor(name, {2, 3}, std::span(memory).subspan(first, 6));
  };
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "overlap",
                 [&] { runner.run({at("a", 0), inputs[1]}, {at("sum", 5)}); });
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "overlap",
                 [&] { runner.run(inputs, {at("sum", 5), at("product", 0)}); });
  const Buffer buffer(device(), 256);
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "overlap", [&] {
    runner.run({tensor(runner.inputs()[0], buffer), inputs[1]}, {tensor(runner.outputs()[0], buffer)});
  });
  runner.run({at("a", 0), at("b", 0)}, {at("product", 6)});
  EXPECT_EQ(memory, (Floats{3, 3, 3, 3, 3, 3, 9, 9, 9, 9, 9, 9}));
}

TEST_P(Runners, WorkInBuffersAndTouchNothingElseThere) {
  Runner runner(device(), pair_model());
  constexpr size_t kSlot = 256 / sizeof(float);
  Buffer buffer(device(), 4 * kSlot * sizeof(float));
  for (const size_t slot : {1, 3, 1}) {
    Floats memory(4 * kSlot, -7);
    std::ranges::copy(a, &memory[2 * kSlot]);
    buffer.write(0, std::as_bytes(std::span(memory)));
    runner.run({tensor(runner.inputs()[0], buffer, 512), inputs[1]},
               {tensor(runner.outputs()[0], buffer, 256 * slot), outputs[1]});
    Floats actual(memory.size());
    buffer.read(0, std::as_writable_bytes(std::span(actual)));
    std::ranges::copy(expected_sum, &memory[slot * kSlot]);
    EXPECT_EQ(actual, memory);
    EXPECT_EQ(product, expected_product);
  }
}

TEST_P(Runners, FixFreeExtentsByExamples) {
  const Model model = pair_model(-1);
  EXPECT_EQ(model.inputs()[0].extents[0], -1);
  EXPECT_EQ(model.inputs()[0].bytes, 0U);
  const auto make = [&](const std::vector<mf_tensor>& examples) {
    return Runner(device(), model, {.inputs = examples.data(), .input_count = examples.size()});
  };
  Runner runner = make({tensor("b", {2, 3}), tensor("a", {2, 3})});
  expect_sound_run(runner);
  EXPECT_EQ(make({tensor("a", {5, 3}), tensor("b", {1, 3})}).outputs()[0].extents[0], 5);
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "'b'", [&] { make({tensor("a", {2, 3})}); });
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "'b'", [&] { make({tensor("a", {2, 3}), tensor("b", {2, 4})}); });
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "'b'",
                 [&] { make({tensor("a", {2, 3}), tensor("b", {-2, 3})}); });
  const mf_dimension unknown{"rows", 2};
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "'rows'",
                 [&] { Runner(device(), pair_model(), {.dimensions = &unknown, .dimension_count = 1}); });
}

TEST_P(Runners, AreMadeForTheElementsOfAFixedInput) {
  Builder builder;
  builder.add_input("a", {2, 3});
  builder.add_input("to", {2}, MF_TYPE_INT64);
  const Model model = finish(builder, "Reshape", {"a", "to"});
  EXPECT_EQ(model.inputs()[0].is_fixed, 0);
  EXPECT_NE(model.inputs()[1].is_fixed, 0);
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "'to'", [&] { Runner(device(), model); });

  Integers extents = {3, 2};
  const mf_tensor to = tensor("to", {2}, extents, MF_TYPE_INT64);
  Runner runner(device(), model, {.inputs = &to, .input_count = 1});
  EXPECT_EQ(runner.outputs()[0].extents[0], 3);
  EXPECT_EQ(result_of(runner, {inputs[0], to}), a);
  extents = {6, 1};
  EXPECT_EQ(result_of(runner, {inputs[0]}), a);
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "'to'", [&] { result_of(runner, {inputs[0], to}); });
}

// Calls `observe` with each fraction, and cancels when that gives false.
mf_run_job observed_by(std::function<bool(double)>& observe) {
  return {.progress = [](void* user, double fraction) -> int32_t {
            return (*static_cast<std::function<bool(double)>*>(user))(fraction) ? 1 : 0;
          },
          .progress_user = &observe};
}

TEST_P(Runners, ReportProgressAreBusyMeanwhileAndCanBeCancelled) {
  Runner runner(device(), pair_model());
  std::vector<double> fractions;
  std::function<bool(double)> observe = [&](double fraction) {
    fractions.push_back(fraction);
    expect_failure(MF_ERROR_BUSY, "already has a job", [&] { runner.run(inputs, outputs); });
    return true;
  };
  runner.run(inputs, outputs, observed_by(observe));
  EXPECT_EQ(sum, expected_sum);
  ASSERT_FALSE(fractions.empty());
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
  EXPECT_EQ(fractions.back(), 1);

  observe = [](double) { return false; };
  expect_failure(MF_ERROR_CANCELLED, "cancel", [&] { runner.run(inputs, outputs, observed_by(observe)); });
  expect_sound_run(runner);
}

TEST_P(Runners, TimeTheirStepsOnRequest) {
  Runner runner(device(), pair_model());
  const auto total_seconds = [&] {
    double seconds = 0;
    for (const mf_step_info& step : runner.steps()) seconds += step.seconds;
    return seconds;
  };
  expect_sound_run(runner);
  EXPECT_EQ(total_seconds(), 0);
  EXPECT_GT(runner.run(inputs, outputs, {.profile = 1}).device_seconds, 0);
  EXPECT_GT(total_seconds(), 0);
}

// Half rounds 1 + 2^-12 to 1, and could not count beyond 2048 in ones.
TEST_P(Runners, NarrowWhatEachPrecisionSays) {
  constexpr int64_t kTerms = 4096;
  constexpr float kFine = 1 + 0x1p-12F;
  Floats weights(kTerms * 2, 1);
  for (int64_t i = 0; i < kTerms; ++i) weights[2 * i] = kFine;
  Floats x(2 * kTerms, 1);
  std::fill_n(x.begin(), kTerms, kFine);
  Builder builder;
  builder.add_input("x", {2, kTerms});
  builder.add_weight("w", {kTerms, 2}, weights.data());
  const Model model = finish(builder, "MatMul", {"x", "w"});
  // The product of fine inputs and plain weights, then that of plain inputs and fine weights.
  const auto products = [&](mf_precision precision) {
    Runner runner(device(), model, {.precision = precision});
    const Floats y = result_of(runner, {tensor("x", {2, kTerms}, x)});
    return Floats{y[1], y[2]};
  };
  EXPECT_EQ(products(MF_PRECISION_AUTO), (Floats{kTerms + 1, kTerms + 1}));
  EXPECT_EQ(products(MF_PRECISION_FP32), (Floats{kTerms + 1, kTerms + 1}));
  EXPECT_EQ(products(MF_PRECISION_FP16_WEIGHTS), (Floats{kTerms + 1, kTerms}));
  const Floats narrow = products(MF_PRECISION_FP16);
  EXPECT_NEAR(narrow[0], kTerms, 1);
  EXPECT_EQ(narrow[1], kTerms);
}

TEST_P(Runners, RunAModelBuiltOnSafetensors) {
  const std::string header = R"({"__metadata__": {"format": "pt"},
      "f64": {"dtype": "F64", "shape": [3], "data_offsets": [0, 24]},
      "f32": {"dtype": "F32", "shape": [3], "data_offsets": [24, 36]},
      "f16": {"dtype": "F16", "shape": [3], "data_offsets": [36, 42]},
      "bf16": {"dtype": "BF16", "shape": [3], "data_offsets": [42, 48]}})";
  // The last two hold 1, 2, -2 and 1, 0.5, 256.
  const std::string file = bytes_of(std::vector<uint64_t>{header.size()}) + header +
                           bytes_of(std::vector<double>{10, 20, 30}) + bytes_of(Floats{1, 2, 3}) +
                           bytes_of(std::vector<uint16_t>{0x3C00, 0x4000, 0xC000, 0x3F80, 0x3F00, 0x4380});
  Builder builder;
  builder.add_input("a", {2, 3});
  builder.add_weights(std::as_bytes(std::span(file)));
  builder.add_node("Cast", {"f16"}, {"widened"}, {{"to", {1}}});
  builder.add_node("Sum", {"a", "f64", "f32", "widened"}, {"total"});
  const Model model = finish(builder, "Mul", {"total", "bf16"});
  for (const uint32_t flags : {0U, uint32_t{MF_RUNNER_NO_PASSES}}) {
    Runner runner(device(), model, {.flags = flags});
    EXPECT_EQ(result_of(runner, {inputs[0]}), (Floats{13, 13, 34 * 256, 16, 14.5, 37 * 256}));
  }
}

TEST_P(Runners, NameEveryUnsupportedOperatorAtOnce) {
  Builder builder;
  builder.add_input("a", {2, 3});
  builder.add_node("Det", {"a"}, {"first"});
  builder.add_node("Relu", {"first"}, {"second"});
  builder.add_node("Unique", {"second"}, {"y"});
  builder.add_output("y");
  for (const char* name : {"Det", "Unique"}) {
    expect_failure(MF_ERROR_UNSUPPORTED, name, [&] { Runner(device(), Model(builder)); });
  }
}

TEST_P(Runners, RefuseAValueTooLargeForTheDevice) {
  constexpr int64_t kSide = 1 << 20;
  Builder builder;
  builder.add_input("column", {kSide, 1});
  builder.add_input("row", {1, kSide});
  builder.add_node("MatMul", {"column", "row"}, {"huge"});
  builder.add_node("Softmax", {"huge"}, {"shares"}, {{"axis", {0}}});
  const Model model = finish(builder, "ReduceMax", {"shares"});
  try {
    const Runner runner(device(), model);
    FAIL() << "a value of four terabytes was accepted";
  } catch (const midframe::Error& error) {
    EXPECT_TRUE(error.status() == MF_ERROR_UNSUPPORTED || error.status() == MF_ERROR_OUT_OF_MEMORY)
        << error.what();
    if (device().info().kind != MF_DEVICE_CPU) {
      EXPECT_NE(std::string(error.what()).find("1099511627776 elements; the limit"), std::string::npos)
          << error.what();
    }
  }
}

TEST_P(Runners, NeverGatherFromOutsideTheTable) {
  Builder builder;
  builder.add_input("table", {3});
  builder.add_input("at", {8}, MF_TYPE_INT64);
  Runner runner(device(), finish(builder, "Gather", {"table", "at"}));
  const Floats surrounded = {-1, -1, 10, 20, 30, -1, -1};
  const Integers indices = {1,
                            -1,
                            3,
                            -4,
                            int64_t{1} << 32,
                            int64_t{1} << 30,
                            std::numeric_limits<int64_t>::min(),
                            std::numeric_limits<int64_t>::max()};
  const mf_tensor table = tensor("table", {3}, std::span(surrounded).subspan(2, 3));
  Floats y(8);
  // The kernel runs before the check fails, as it does in a recording.
  const Buffer found(device(), y.size() * sizeof(float));
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "an index is out of range", [&] {
    runner.run({table, tensor("at", {8}, indices, MF_TYPE_INT64)}, {tensor(runner.outputs()[0], found, 0)});
  });
  found.read(0, std::as_writable_bytes(std::span(y)));
  EXPECT_EQ(y, (Floats{20, 30, 0, 0, 0, 0, 0, 0}));
}

TEST_P(Runners, KeepAStateThroughAFailedJobAndCopyItIntoBuffers) {
  const mf_state state{"sum", "b"};
  Runner runner(device(), pair_model(), {.states = &state, .state_count = 1});
  EXPECT_EQ(runner.inputs()[1].is_state, 1);
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "no blocking run", [&] { std::ignore = runner.results(); });
  runner.run(inputs, {});
  const mf_progress_fn cancel = [](void* /*user*/, double done) -> int32_t { return done == 0 ? 0 : 1; };
  expect_failure(MF_ERROR_CANCELLED, "cancelled", [&] { runner.run({inputs[0]}, {}, {.progress = cancel}); });
  const midframe::History history = runner.save_history();
  for (const size_t offset : {0, 256}) {
    const Buffer buffer(device(), 512);
    runner.run({inputs[0]}, {tensor(runner.outputs()[0], buffer, offset)});
    buffer.read(offset, std::as_writable_bytes(std::span(sum)));
    EXPECT_EQ(sum, (Floats{8, 8, 8, 8, 8, 8}));
    runner.restore_history(history);
  }
  runner.reset();
  runner.run({inputs[0]}, outputs);
  EXPECT_EQ(sum, a);
}

TEST_P(Runners, FindAnOverflowInBuffers) {
  Builder builder;
  builder.add_input("x", {1, 1});
  builder.add_weight("up", {1, 1}, Floats{1000}.data());
  builder.add_weight("down", {1, 1}, Floats{0.001F}.data());
  builder.add_node("MatMul", {"x", "up"}, {"big"});
  Runner runner(device(), finish(builder, "MatMul", {"big", "down"}), {.precision = MF_PRECISION_FP16});
  const Buffer y(device(), sizeof(float));
  const auto run = [&](const Floats& x) {
    runner.run({tensor("x", {1, 1}, x)}, {tensor(runner.outputs()[0], y)});
  };
  run({60});
  expect_failure(MF_ERROR_OVERFLOW, "first in the step 'big'", [&] { run({70}); });
}

TEST_P(Runners, WriteAnOutputWhoseLengthVariesDenselyIntoBuffers) {
  Builder builder;
  builder.add_input("a", {2, 3});
  const mf_dimension bound{"y", 4};
  Runner runner(device(), finish(builder, "NonZero", {"a"}), {.dimensions = &bound, .dimension_count = 1});
  const std::vector<mf_tensor_info> ports = runner.outputs();
  ASSERT_EQ(ports.size(), 2);
  EXPECT_EQ(ports[0].extents[1], 4);
  EXPECT_STREQ(ports[0].extent_names[1], ports[1].name);
  EXPECT_EQ(ports[1].is_count, 1);

  const Buffer buffer(device(), 512);
  const Floats sparse = {0, 1, 0, 1, 0, 1};
  runner.run({tensor("a", {2, 3}, sparse)}, {tensor(ports[0], buffer, 256)});
  EXPECT_EQ(runner.results()[0].extents[1], 3);
  Integers places(runner.results()[0].bytes / sizeof(int64_t));
  buffer.read(256, std::as_writable_bytes(std::span(places)));
  EXPECT_EQ(places, (Integers{0, 1, 1, 1, 0, 2}));
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "raise the bound 'y'", [&] { runner.run({inputs[0]}, {}); });
}

TEST_P(Runners, TakeAFewLongRowsOutOfTheirPadding) {
  constexpr int64_t kWidth = 40000;
  Builder builder;
  builder.add_input("a", {2, kWidth});
  Runner runner(device(), finish(builder, "NonZero", {"a"}));
  const mf_tensor_info port = runner.outputs()[0];
  const Buffer buffer(device(), port.bytes);
  Floats sparse(2 * kWidth);
  sparse[7] = sparse[2 * kWidth - 1] = 1;
  runner.run({tensor("a", {2, kWidth}, sparse)}, {tensor(port, buffer)});
  Integers places(runner.results()[0].bytes / sizeof(int64_t));
  buffer.read(0, std::as_writable_bytes(std::span(places)));
  EXPECT_EQ(places, (Integers{0, 1, 7, kWidth - 1}));
}

// A runner's precision is its own option, so one back end stands for each device and its flags.
std::vector<Backend> distinct_backends() {
  std::vector<Backend> backends = all_backends();
  std::erase_if(backends, [](const Backend& backend) { return backend.name == "vulkan_fp16"; });
  return backends;
}

INSTANTIATE_TEST_SUITE_P(Backends, Runners, testing::ValuesIn(distinct_backends()),
                         [](const auto& tested) { return tested.param.name; });

}  // namespace
}  // namespace mf::test
