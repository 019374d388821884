// Exposure, Encode and Decode on every back end, against the reference evaluator.
#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "reference/image_stages.h"
#include "support/harness.h"

namespace mf::test {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfiniteValue = std::numeric_limits<double>::infinity();
constexpr Transfer kPlain{.is_hdr = true};

// Encodes and decodes one image. With different transfers, an error in one cannot cancel in the other.
struct RoundTrip {
  Extent extent{53, 37};
  Transfer in = kPlain;
  Transfer out = kPlain;
  ImageFormat input;
  ImageFormat output;
  double low = 0;
  double high = 1;
  double requested_scale = 1;
  bool repair = true;
  bool reads_alpha = false;
  // Puts a convolution that copies its input before the Decode, which a back end may then fuse.
  bool convolves = false;
  bool desaturates = false;
  bool resaturates = false;
  NormalEncoding encoding = NormalEncoding::kSigned;

  static constexpr size_t kImage = 1;

  [[nodiscard]] Case build() const {
    std::mt19937 random(1);
    Case result;
    Graph& graph = result.graph;
    const ValueId requested = result.add_parameter(requested_scale);
    const ValueId image = result.add_image(extent, input, low, high, random);
    const ValueId cells = graph.add_node("cells", op::CellLuminance{repair, desaturates}, {image, requested});
    const ValueId scale = graph.add_node("scale", op::Exposure{desaturates}, {cells, requested});
    const op::Encode encode{{{in, true, reads_alpha, desaturates, encoding}},
                            round_up(extent.height, 16),
                            round_up(extent.width, 16),
                            repair};
    ValueId blocked = graph.add_node("encode", encode, {scale, image});
    if (convolves) {
      std::vector<float> identity(81);
      identity[4] = identity[40] = identity[76] = 1;
      const ValueId weights =
          graph.add_constant("w", std::make_shared<Tensor>(Tensor::from_floats({3, 3, 3, 3}, identity)));
      const ValueId bias =
          graph.add_constant("b", std::make_shared<Tensor>(Tensor::from_floats({3}, {0, 0, 0})));
      blocked = graph.add_node("copy", op::Conv{.pad = {1, 1, 1, 1}}, {blocked, weights, bias});
    }
    const op::Decode decode{.transfer = out,
                            .is_scaled = true,
                            .height = extent.height,
                            .width = extent.width,
                            .is_desaturated = resaturates,
                            .is_alpha = reads_alpha};
    result.add_output(graph.add_node("decode", decode, {blocked, scale, image}), output);
    result.add_output(scale);
    return result;
  }
};

class ImageStages : public testing::TestWithParam<KernelSet> {
 protected:
  static void check(Case test_case) { expect_matches_reference(GetParam(), std::move(test_case)); }
};

TEST(Curves, GiveTheSpecifiedValues) {
  for (const auto& [linear, encoded] :
       {std::pair{1e-6, 0.000450649}, {0.01, 0.0710710}, {0.18, 0.215253}, {1, 0.318911}, {100, 0.601519}}) {
    EXPECT_NEAR(reference::apply_curve(Curve::kPerceptual, linear), encoded, encoded * 3e-6);
    EXPECT_NEAR(reference::invert_curve(Curve::kPerceptual, encoded), linear, linear * 2e-5);
  }
}

TEST_P(ImageStages, ApplyEachCurve) {
  for (const Transfer transfer : {Transfer{Curve::kPerceptual, true},
                                  {Curve::kLogarithmic, true},
                                  {Curve::kSrgb},
                                  {},
                                  {.is_signed = true}}) {
    for (const double high : {0.003, 0.05, 3.0, 900.0}) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(transfer.curve) << " up to " << high);
      check(RoundTrip{.in = transfer, .low = -high / 3, .high = high, .requested_scale = 0.7}.build());
    }
  }
}

TEST_P(ImageStages, InvertEachCurve) {
  for (const Transfer transfer : {Transfer{Curve::kPerceptual, true},
                                  {Curve::kLogarithmic, true},
                                  {Curve::kSrgb},
                                  {},
                                  {.is_signed = true}}) {
    for (const double high : {0.001, 0.125, 1.25}) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(transfer.curve) << " up to " << high);
      // Half input and a scale of two pass through fp16 blocked tensors exactly; the curves would magnify any
      // rounding.
      Case test_case = RoundTrip{.out = transfer,
                                 .input = {.type = ElementType::kFloat16},
                                 .high = high / 2,
                                 .requested_scale = 2}
                           .build();
      test_case.error_floor = transfer.is_signed ? 1 : 0.1;
      check(test_case);
    }
  }
}

TEST_P(ImageStages, ReadAndWriteEveryFormat) {
  for (const int channels : {1, 2, 3, 4}) {
    for (const ElementType type : {ElementType::kFloat32, ElementType::kFloat16}) {
      for (const int variant : {0, 1, 2, 3}) {
        SCOPED_TRACE(testing::Message()
                     << channels << " x " << size_of(type) << " bytes, variant " << variant);
        const bool is_strided = variant >= 2;
        const ImageFormat format{channels,           type,       is_strided ? channels % 2 + 1 : 0,
                                 is_strided ? 3 : 0, is_strided, variant % 2 == 1};
        check(RoundTrip{.extent = {19, 6}, .input = format, .output = format, .convolves = variant % 3 == 0}
                  .build());
      }
    }
  }
}

// A GPU's copy of it goes through the staging in two loads, and threads share each.
TEST(LargeImages, AreReadAndWrittenWithTheirStrides) {
  const ImageFormat format{
      .channels = 4, .pixel_gap = 1, .row_gap = 3, .is_bottom_up = true, .is_in_buffer = false};
  expect_matches_reference(all_kernel_sets().back(),
                           RoundTrip{.extent = {613, 560}, .input = format, .output = format}.build());
}

TEST_P(ImageStages, MixTypesAndLeaveAlphaAloneWithoutASource) {
  for (const bool in_buffer : {false, true}) {
    const ImageFormat half{.channels = 4, .type = ElementType::kFloat16, .is_in_buffer = in_buffer};
    check(RoundTrip{.input = {.channels = 3}, .output = half, .convolves = true}.build());
    check(RoundTrip{.input = {.channels = 4}, .output = half}.build());
    check(RoundTrip{.input = half, .output = {.channels = 3}}.build());
  }
}

TEST_P(ImageStages, ReadAlphaAsGreyAndKeepItWhereItIsFlat) {
  // The curve, which is not inverted, stands for a network's error.
  Case test_case = RoundTrip{.in = {Curve::kPerceptual},
                             .input = {.channels = 4},
                             .output = {.channels = 1},
                             .reads_alpha = true,
                             .convolves = true}
                       .build();
  std::vector<double>& elements = test_case.bound[RoundTrip::kImage].elements;
  for (size_t pixel = 0; pixel < elements.size() / 8; ++pixel) {
    if (pixel % 29 != 0) elements[4 * pixel + 3] = pixel % 53 < 20 ? 1 : 0;
  }
  check(test_case);
}

TEST_P(ImageStages, DesaturateAsFarAsTheNegativeComponentsNeed) {
  for (const bool resaturates : {false, true}) {
    for (const double low : {-0.05, -0.9}) {
      SCOPED_TRACE(testing::Message() << "down to " << low);
      check(RoundTrip{.low = low,
                      .requested_scale = resaturates ? 0.0 : 2.0,
                      .convolves = low < -0.5,
                      .desaturates = true,
                      .resaturates = resaturates}
                .build());
    }
  }
  // A few wide colours, and beside them ringing in rows that have no light at all.
  Case ringing = RoundTrip{.extent = {32, 16}, .desaturates = true}.build();
  std::vector<double>& elements = ringing.bound[RoundTrip::kImage].elements;
  for (size_t x = 0; x < 9; ++x) elements[3 * x + 2] = -0.25 * elements[3 * x];
  for (size_t y = 4; y < 8; ++y) std::fill_n(&elements[96 * y], 3, -0.125);
  check(ringing);
  // A spot of three pixels, which counts in part for its size and in part for its brightness.
  Case spot = RoundTrip{.extent = {16, 16}, .desaturates = true}.build();
  std::vector<double>& grey = spot.bound[RoundTrip::kImage].elements;
  std::ranges::fill(grey, 0.25);
  for (const size_t pixel : {0, 1, 16}) std::ranges::copy(std::array{-0.125, 0.1875}, &grey[3 * pixel]);
  check(spot);
  // One cell among more than a GPU's threads take in one turn.
  Case test_case = RoundTrip{.extent = {17000, 2}, .desaturates = true}.build();
  for (size_t x = 16900; x < 16916; ++x) test_case.bound[RoundTrip::kImage].elements[3 * x + 1] = -0.25;
  check(test_case);
}

TEST_P(ImageStages, StopHalfOutputAtItsLargestValue) {
  check(RoundTrip{.output = {.type = ElementType::kFloat16}, .high = 262144, .requested_scale = 0x1p-18}
            .build());
}

TEST_P(ImageStages, StopACopiedAlphaThereToo) {
  Case test_case =
      RoundTrip{.input = {.channels = 4}, .output = {.channels = 4, .type = ElementType::kFloat16}}.build();
  test_case.bound[RoundTrip::kImage].elements[3] = 1e6;
  check(test_case);
}

TEST_P(ImageStages, ExposeAutomatically) {
  // The last has over 4,096 cells, as a 1080p frame has: a GPU's threads then take several turns.
  for (const Extent extent : {Extent{1, 1}, {16, 16}, {17, 33}, {53, 37}, {700, 420}, {33000, 17}}) {
    SCOPED_TRACE(testing::Message() << extent.width << "x" << extent.height);
    Case test_case = RoundTrip{.extent = extent, .low = 0.5, .high = 9, .requested_scale = 0}.build();
    // A ramp with a black top, so that cells differ and some are dropped.
    std::vector<double>& elements = test_case.bound[RoundTrip::kImage].elements;
    for (size_t i = 0; i < elements.size(); ++i) {
      elements[i] *=
          i < elements.size() / 2 ? 0 : std::exp2(static_cast<double>(i / 3 % extent.width / 7 % 5));
    }
    check(test_case);
  }
}

TEST_P(ImageStages, RepairBrokenPixels) {
  for (const ElementType type : {ElementType::kFloat32, ElementType::kFloat16}) {
    const RoundTrip trip{.input = {.type = type}, .requested_scale = 0};
    Case test_case = trip.build();
    auto pixel = [&](int x, int y) {
      return &test_case.bound[RoundTrip::kImage].elements[3 * (y * trip.extent.width + x)];
    };
    pixel(0, 0)[0] = kNan;
    pixel(52, 36)[2] = kInfiniteValue;
    pixel(31, 16)[1] = -kInfiniteValue;
    for (int i = 0; i < 9; ++i)
      pixel(10 + i % 3, 20 + i / 3)[i % 3] = kNan;  // The middle one has no sound neighbour.
    if (type == ElementType::kFloat32) {
      pixel(40, 5)[1] = 0x1p24;
      pixel(52, 20)[0] = -0x1p100;
      pixel(30, 16)[0] = 0x1p127;  // Beside an infinity.
      for (int i = 0; i < 9; ++i) pixel(20 + i % 3, 30 + i / 3)[2] = std::ldexp(1, 90 + i);
    }
    test_case.limits = {.max_working_bytes = 1, .min_side = 16};
    check(test_case);
  }
}

TEST_P(ImageStages, ClampWhenRepairIsOff) {
  Case test_case = RoundTrip{.in = {Curve::kPerceptual, true}, .repair = false}.build();
  std::vector<double>& elements = test_case.bound[RoundTrip::kImage].elements;
  elements[5] = kNan;
  elements[100] = kInfiniteValue;
  elements[200] = -kInfiniteValue;
  check(test_case);
}

TEST_P(ImageStages, DecodeEachKindOfNormal) {
  for (const NormalEncoding encoding :
       {NormalEncoding::kUnorm, NormalEncoding::kOctahedral, NormalEncoding::kOctahedralUnorm}) {
    const int channels = encoding == NormalEncoding::kUnorm ? 3 : 2;
    const double low = encoding == NormalEncoding::kOctahedral ? -1.1 : -0.1;
    Case test_case =
        RoundTrip{
            .in = {.is_signed = true}, .input = {channels}, .low = low, .high = 1.1, .encoding = encoding}
            .build();
    std::fill_n(test_case.bound[RoundTrip::kImage].elements.begin(), channels, 0);
    test_case.bound[RoundTrip::kImage].elements[100] = kNan;
    check(test_case);
  }
}

INSTANTIATE_TEST_SUITE_P(All, ImageStages, testing::ValuesIn(all_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

}  // namespace
}  // namespace mf::test
