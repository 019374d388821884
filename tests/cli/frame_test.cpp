// What happens to a frame before and after the denoiser.
#include "denoise/frame.h"

#include "fixtures.h"
#include "image/formats.h"
#include "sequence/frame_range.h"
#include "support/output_file.h"

namespace midframe::tool {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;

// The sRGB code 188 is 0.5029 in linear light.
constexpr uint8_t kHalfBright = 188;

class Frames : public testing::Test {
 protected:
  // A file of one pixel, with a channel for each sample.
  template <class Sample>
  std::string write(const std::string& name, SampleType type, const std::vector<Sample>& pixel, int x = 0) {
    Image image{.format = writable_format_of(name).value(),
                .parts = {make_flat_part({x, 0, 1, 1}, pixel.size(), type)}};
    set_row(image.parts[0], 0, bytes_of(pixel).data());
    OutputFile(folder / name).commit(encode_image(image));
    return folder / name;
  }

  // The first pixel of the output that an idle denoiser would give.
  template <class Sample>
  static std::vector<Sample> convert(const FrameSettings& settings) {
    Frame frame = read_frame(settings);
    const Image output = decode_image(encode_frame(frame, settings));
    const Layer layer = list_layers(output).front();
    std::vector<size_t> channels = layer.components;
    if (layer.alpha) channels.push_back(*layer.alpha);
    std::vector<Sample> pixel;
    for (const size_t index : channels) {
      EXPECT_EQ(size_of(output.parts[0].channels[index].type), sizeof(Sample));
      pixel.push_back(samples_of<Sample>(output.parts[0].channels[index]).at(0));
    }
    return pixel;
  }

  TemporaryFolder folder;
};

TEST_F(Frames, IntegerColourAndAlbedoAreSrgbAndNormalsAreSigned) {
  const std::string file = write<uint8_t>("in.png", SampleType::kUint8, {0, kHalfBright, 255});
  const Frame frame = read_frame({.input = file, .albedo = {file}, .normal = {file}, .output = "out.png"});
  EXPECT_EQ(frame.targets[0].content, MF_CONTENT_LDR);
  EXPECT_THAT(frame.targets[0].pixels.values, ElementsAre(0, FloatNear(0.5029F, 1e-4F), 1));
  EXPECT_EQ(frame.targets[0].albedo->pixels.values, frame.targets[0].pixels.values);
  EXPECT_THAT(frame.targets[0].normal->pixels.values, ElementsAre(-1, FloatNear(0.4745F, 1e-4F), 1));
}

TEST_F(Frames, EverySixteenBitCodeSurvivesDecodingAndEncoding) {
  std::vector<uint16_t> codes(65536);
  for (size_t i = 0; i < codes.size(); ++i) codes[i] = i;
  Image image{.parts = {make_flat_part({0, 0, 256, 256}, 1, SampleType::kUint16)}};
  image.parts[0].channels[0].samples = bytes_of(codes);
  const Layer layer = list_layers(image).front();
  for (const IntegerCoding coding : {IntegerCoding::kSrgb, IntegerCoding::kSigned, IntegerCoding::kPlain}) {
    store_pixels(load_pixels(image, layer, coding, false), coding, layer, image);
    EXPECT_EQ(samples_of<uint16_t>(image.parts[0].channels[0]), codes);
  }
}

TEST_F(Frames, FloatsAreEncodedForIntegerFilesByTheirContent) {
  const std::string file = write<float>("in.pfm", SampleType::kFloat, {-1, 0.5029F, 9});
  EXPECT_THAT(convert<uint8_t>({.input = file, .output = "o.png"}), ElementsAre(0, kHalfBright, 255));
  EXPECT_THAT(convert<uint8_t>({.input = file, .output = "o.png", .content = MF_CONTENT_SRGB}),
              ElementsAre(0, 128, 255));
  EXPECT_THAT(
      convert<uint16_t>({.input = file, .output = "o.PNG", .content = MF_CONTENT_NORMAL, .bit_depth = 16}),
      ElementsAre(0, 49246, 65535));
}

TEST_F(Frames, AlphaIsPremultipliedInExrAndStraightInPng) {
  const std::string exr = write<float>("in.exr", SampleType::kFloat, {0.2F, 0.10058F, 0, 0.2F});
  EXPECT_THAT(convert<uint8_t>({.input = exr, .output = "o.png"}), ElementsAre(255, kHalfBright, 0, 51));
  const std::string png = write<uint8_t>("in.png", SampleType::kUint8, {255, 0, 0, 51});
  EXPECT_THAT(convert<float>({.input = png, .output = "o.exr", .bit_depth = 32}),
              ElementsAre(0.2F, 0, 0, 0.2F));
  EXPECT_THAT(convert<uint8_t>({.input = png, .output = "o.png"}), ElementsAre(255, 0, 0, 51));

  const FrameSettings to_pfm{.input = png, .output = "o.pfm"};
  Frame frame = read_frame(to_pfm);
  EXPECT_EQ(decode_image(encode_frame(frame, to_pfm)).parts[0].channels.size(), 3);
  EXPECT_THAT(frame.warnings, ElementsAre(HasSubstr("alpha is left out")));
}

TEST_F(Frames, HalfOutputStopsAtItsLargestValue) {
  const std::string file = write<float>("in.exr", SampleType::kFloat, {1e9, -1e9, 1});
  EXPECT_THAT(convert<uint16_t>({.input = file, .output = "o.exr", .bit_depth = 16}),
              ElementsAre(0x7BFF, 0xFBFF, 0x3C00));
}

TEST_F(Frames, ANormalWithNoAlbedoIsDroppedWithAWarning) {
  const std::string file = write<float>("in.pfm", SampleType::kFloat, {1});
  const Frame frame = read_frame({.input = file, .normal = {file}, .output = "o.pfm"});
  EXPECT_FALSE(frame.targets[0].normal);
  EXPECT_THAT(frame.warnings, ElementsAre(HasSubstr("without an albedo")));
}

TEST_F(Frames, AGuideInAnotherPlaceIsRefused) {
  const std::string file = write<float>("in.exr", SampleType::kFloat, {1});
  const std::string shifted = write<float>("shifted.exr", SampleType::kFloat, {1}, 7);
  EXPECT_THAT([&] { read_frame({.input = file, .albedo = {shifted}, .output = "o.exr"}); },
              fails_with("shifted.exr: the albedo's data window starts at (7, 0)"));
}

}  // namespace
}  // namespace midframe::tool
