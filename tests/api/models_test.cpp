// TZA files and the builder, through the public interface.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <random>

#include "support/failures.h"
#include "support/public_devices.h"
#include "support/tza_writer.h"

namespace mf::test {
namespace {

using midframe::Builder;
using midframe::Model;
using Records = std::vector<TzaRecord>;

constexpr const char* kSmall = "rt_ldr_small.tza";

Model load(const std::vector<std::byte>& file) { return Model(std::span(file)); }

TzaRecord& record(Records& records, const std::string& name) {
  return *std::ranges::find(records, name, &TzaRecord::name);
}

Picture denoise_with(const Model& model, const Backend& backend = {"cpu"}) {
  return denoise(backend, example_render().crop(60, 40, 40, 24),
                 {.content = MF_CONTENT_LDR, .model = model.get()});
}

TEST(Tza, GivesTheSpecifiedSizes) {
  for (const auto& [name, topology, layers, parameters, products] :
       {std::tuple{"rt_hdr_small.tza", "unet", 16U, 316579U, 58680.0},
        {"rt_hdr_alb_nrm.tza", "unet", 16U, 919811U, 125406.0},
        {"rt_hdr_calb_cnrm_large.tza", "unet-large", 19U, 3848387U, 312192.0}}) {
    const Model model(std::string(mf_weights_directory()) + "/" + name);
    const mf_model_info info = model.info();
    EXPECT_STREQ(info.topology, topology);
    EXPECT_EQ(info.layer_count, layers);
    EXPECT_EQ(info.parameters, parameters);
    EXPECT_DOUBLE_EQ(info.multiply_adds_per_pixel, products);
  }
}

TEST(Tza, Fp32WeightsGiveTheSameResult) {
  Records records = standard_records(kSmall);
  const Picture expected = denoise_with(load(write_tza(records)));
  for (TzaRecord& each : records)
    each = {each.name, Tensor::from_floats(each.tensor.shape, each.tensor.to_floats())};
  const Model widened = load(write_tza(records));
  EXPECT_EQ(widened.layers()[0].weight_type, MF_TYPE_FLOAT32);
  EXPECT_EQ(denoise_with(widened).values, expected.values);
}

TEST(Tza, IgnoresUnusedTensorsAndLaterNamesakes) {
  Records records = standard_records(kSmall);
  const Picture expected = denoise_with(load(write_tza(records)));
  records.push_back({"input", Tensor::from_floats({1}, {NAN})});
  records.push_back({"dec_conv0.bias", Tensor::from_floats({3}, {9, 9, 9})});
  EXPECT_EQ(denoise_with(load(write_tza(records))).values, expected.values);
}

TEST(Tza, NamesWhatIsWrongWithATensor) {
  using Damage = std::function<void(Records&)>;
  const std::pair<const char*, Damage> cases[] = {
      {"'dec_conv2b.bias' is missing", [](Records& r) { record(r, "dec_conv2b.bias").name = "other"; }},
      {"layout 'ohwi'", [](Records& r) { record(r, "enc_conv2.weight").layout = "ohwi"; }},
      {"element type 'd'", [](Records& r) { record(r, "enc_conv2.weight").type = 'd'; }},
      {"is empty", [](Records& r) { record(r, "enc_conv2.bias").tensor.shape = {0}; }},
      {"'enc_conv2.weight': truncated",
       [](Records& r) { record(r, "enc_conv2.weight").tensor.shape[0] = 1 << 20; }},
      {"overflows", [](Records& r) { record(r, "enc_conv2.weight").tensor.shape.assign(4, 0xFFFFFFFF); }},
      {"not [out, in, 3, 3]", [](Records& r) { record(r, "enc_conv2.weight").tensor.shape[3] = 1; }},
      {"'enc_conv3.weight' takes 31 channels",
       [](Records& r) { record(r, "enc_conv3.weight").tensor.shape[1] = 31; }},
      {"'enc_conv3.bias' has 8 elements", [](Records& r) { record(r, "enc_conv3.bias").tensor.shape = {8}; }},
      {"'enc_conv3.bias' holds a NaN",
       [](Records& r) { record(r, "enc_conv3.bias").tensor.bytes[1] = std::byte{0x7E}; }},
  };
  const Records sound = standard_records(kSmall);
  for (const auto& [words, damage] : cases) {
    Records records = sound;
    damage(records);
    expect_failure(MF_ERROR_INVALID_MODEL, words, [&] { load(write_tza(records)); });
  }
}

TEST(Tza, RefusesEveryTruncationAndSurvivesNoise) {
  const std::vector<std::byte> file = write_tza(standard_records(kSmall));
  constexpr size_t kDirectoryBytes = 1300;
  for (size_t size = 0; size < file.size();
       size += size < 16 || size > file.size() - kDirectoryBytes ? 7 : 50000) {
    expect_failure(MF_ERROR_INVALID_MODEL, "truncated", [&] { Model(std::span(file).first(size)); });
  }
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::byte> noisy = file;
    noisy[file.size() - 1 - random() % kDirectoryBytes] = static_cast<std::byte>(random());
    mf_model* model = nullptr;
    const mf_status status = mf_model_load_memory(noisy.data(), noisy.size(), &model);
    const bool names_limit =
        status == MF_ERROR_UNSUPPORTED && std::strstr(mf_last_error(), "limit") != nullptr;
    EXPECT_TRUE(status == MF_OK || status == MF_ERROR_INVALID_MODEL || names_limit) << mf_last_error();
    mf_model_release(model);
  }
}

TEST(Tza, RecognisesOtherFiles) {
  auto from_text = [](std::string_view text) { return Model(std::as_bytes(std::span(text))); };
  expect_failure(MF_ERROR_INVALID_MODEL, "Git LFS pointer",
                 [&] { from_text("version https://git-lfs.github.com/spec/v1\n"); });
  expect_failure(MF_ERROR_INVALID_MODEL, "not a TZA", [&] { from_text("a picture, perhaps"); });
  expect_failure(MF_ERROR_UNSUPPORTED, "version 3", [&] { from_text("\xD7\x41\x03 and so on"); });
  expect_failure(MF_ERROR_IO, "no-such.tza", [] { Model(std::string("no-such.tza")); });
}

TEST(Tza, MustFitTheJob) {
  const Model model = load(write_tza(standard_records(kSmall)));
  expect_failure(MF_ERROR_INVALID_MODEL, "takes 3 channels, but the job has 6",
                 [&] { make_denoiser({"cpu"}, {8, 8}, {.guides = MF_GUIDES_ALBEDO, .model = model.get()}); });
  expect_failure(MF_ERROR_IO, "midframe models fetch",
                 [] { make_denoiser({"cpu"}, {8, 8}, {.weights_directory = "no-such-folder"}); });
}

// out = relu(in / 2 + up(pool(in)) / 4 + 1/8), written as a one-level U-Net with its skip first.
Builder tiny_network() {
  std::vector<float> taps(size_t{3} * 6 * 9);
  for (size_t c = 0; c < 3; ++c) {
    taps[(c * 6 + c) * 9 + 4] = 0.5F;
    taps[(c * 6 + c + 3) * 9 + 4] = 0.25F;
  }
  Builder builder;
  builder.add_input("x", {1, 3, -1, -1});
  builder.add_weights(write_tza({{"mix.weight", Tensor::from_floats({3, 6, 3, 3}, taps)},
                                 {"mix.bias", Tensor::from_floats({3}, {0.125F, 0.125F, 0.125F})}}));
  builder.add_weight("scales", {4}, std::array{1.0F, 1.0F, 2.0F, 2.0F}.data());
  builder.add_node("MaxPool", {"x"}, {"small"}, {{"kernel_shape", {2, 2}}, {"strides", {2, 2}}});
  builder.add_node("Resize", {"small", "", "scales"}, {"large"}, {{.name = "mode", .text = "nearest"}});
  builder.add_node("Concat", {"x", "large"}, {"both"}, {{"axis", {1}}});
  builder.add_node("Conv", {"both", "mix.weight", "mix.bias"}, {"sum"}, {{"pads", {1, 1, 1, 1}}});
  builder.add_node("Relu", {"sum"}, {"y"});
  builder.add_output("y");
  return builder;
}

TEST(Builder, RunsANewTopologyOnEveryBackEnd) {
  const Model model(tiny_network());
  EXPECT_STREQ(model.info().topology, "custom");
  Picture input = example_render().albedo.crop(60, 40, 38, 22);
  for (float& value : input.values) value = std::min(value, 1.0F);
  for (const Backend& backend : all_backends()) {
    Picture output = denoise(backend, {input}, {.content = MF_CONTENT_SRGB, .model = model.get()});
    for (int i = 0; i < 38 * 22 * 3; ++i) {
      const int x = i / 3 % 38;
      const int y = i / 3 / 38;
      const int c = i % 3;
      const float pooled = std::max(
          {input.at(x, y, c), input.at(x ^ 1, y, c), input.at(x, y ^ 1, c), input.at(x ^ 1, y ^ 1, c)});
      ASSERT_NEAR(output.at(x, y, c), input.at(x, y, c) / 2 + pooled / 4 + 0.125F, 1e-3)
          << backend.name << " at " << x << ", " << y;
    }
  }
}

TEST(Builder, NamesWhatItCannotRun) {
  auto with = [](const std::function<void(Builder&)>& change) {
    Builder builder = tiny_network();
    change(builder);
    return Model(builder);
  };
  expect_failure(MF_ERROR_UNSUPPORTED, "unsupported operators: Det, Unique", [&] {
    with([](Builder& b) {
      b.add_node("Unique", {"y"}, {"a"});
      b.add_node("Det", {"a"}, {"b"});
    });
  });
  expect_failure(MF_ERROR_INVALID_MODEL, "nothing is named 'z'",
                 [&] { with([](Builder& b) { b.add_node("Relu", {"z"}, {"a"}); }); });
  expect_failure(MF_ERROR_INVALID_MODEL, "'y' is defined twice",
                 [&] { with([](Builder& b) { b.add_node("Relu", {"x"}, {"y"}); }); });
  expect_failure(MF_ERROR_UNSUPPORTED, "attribute 'alpha'",
                 [&] { with([](Builder& b) { b.add_node("Relu", {"x"}, {"a"}, {{"alpha", {1}}}); }); });
  expect_failure(MF_ERROR_INVALID_MODEL, "cannot be stacked", [&] {
    with([](Builder& b) { b.add_node("Concat", {"x", "small"}, {"a"}, {{"axis", {1}}}); });
  });
  expect_failure(MF_ERROR_INVALID_MODEL, "needs one output",
                 [&] { denoise_with(with([](Builder& b) { b.add_output("small"); })); });
}

}  // namespace
}  // namespace mf::test
