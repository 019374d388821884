// Inputs are written with OpenEXR's own classes rather than the code under test.
#include <ImfChannelList.h>
#include <ImfDeepFrameBuffer.h>
#include <ImfDeepScanLineInputPart.h>
#include <ImfDeepScanLineOutputFile.h>
#include <ImfDeepScanLineOutputPart.h>
#include <ImfDeepTiledInputPart.h>
#include <ImfDeepTiledOutputPart.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfMultiPartInputFile.h>
#include <ImfMultiPartOutputFile.h>
#include <ImfOutputPart.h>
#include <ImfPartType.h>
#include <ImfRgbaFile.h>
#include <ImfStringAttribute.h>
#include <ImfTiledInputPart.h>
#include <ImfTiledOutputPart.h>

#include <map>
#include <numeric>

#include "denoise/frame.h"
#include "fixtures.h"
#include "image/codecs.h"
#include "image/formats.h"
#include "image/pixels.h"
#include "image/roles.h"
#include "support/input_file.h"
#include "support/output_file.h"

namespace midframe::tool {
namespace {

const Imath::Box2i kDisplay({0, 0}, {31, 15});
const Imath::Box2i kOverscan({-4, -2}, {35, 19});

Imf::Header header_of(const std::string& name, const Imath::Box2i& window, Imf::Compression compression) {
  Imf::Header header(kDisplay, window);
  header.setName(name);
  header.setType(Imf::SCANLINEIMAGE);
  header.compression() = compression;
  header.insert("owner", Imf::StringAttribute("studio"));
  header.channels().insert("R", Imf::Channel(Imf::HALF));
  header.channels().insert("Z", Imf::Channel(Imf::FLOAT));
  header.channels().insert("id", Imf::Channel(Imf::UINT));
  return header;
}

Imf::Header tiled(Imf::Header header, Imf::LevelMode levels) {
  header.setType(Imf::TILEDIMAGE);
  header.setTileDescription({16, 8, levels});
  return header;
}

class Exr : public testing::Test {
 protected:
  // Random bits, so NaNs and denormals too.
  void write(const std::vector<Imf::Header>& headers) {
    std::mt19937 random(1);
    written.assign(headers.size(), {});
    Imf::MultiPartOutputFile file(path.c_str(), headers.data(), static_cast<int>(headers.size()));
    for (int p = 0; p < file.parts(); ++p) {
      const Imath::Box2i window = headers[p].dataWindow();
      Imf::FrameBuffer frame_buffer;
      for (auto entry = headers[p].channels().begin(); entry != headers[p].channels().end(); ++entry) {
        const Imf::Channel& channel = entry.channel();
        const size_t size = channel.type == Imf::HALF ? 2 : 4;
        const size_t row = size * (window.size().x + 1) / channel.xSampling;
        Bytes& samples = written[p][entry.name()];
        samples.resize(row * (window.size().y + 1) / channel.ySampling);
        for (std::byte& byte : samples) byte = static_cast<std::byte>(random());
        frame_buffer.insert(entry.name(), Imf::Slice::Make(channel.type, samples.data(), window, size, row,
                                                           channel.xSampling, channel.ySampling));
      }
      if (headers[p].hasTileDescription()) {
        Imf::TiledOutputPart part(file, p);
        part.setFrameBuffer(frame_buffer);
        for (int down = 0; down < part.numYLevels(); ++down) {
          for (int across = 0; across < part.numXLevels(); ++across) {
            if (part.isValidLevel(across, down))
              part.writeTiles(0, part.numXTiles(across) - 1, 0, part.numYTiles(down) - 1, across, down);
          }
        }
      } else {
        Imf::OutputPart part(file, p);
        part.setFrameBuffer(frame_buffer);
        part.writePixels(window.size().y + 1);
      }
    }
  }

  void rewrite(const std::string& compression = {}) const {
    OutputFile(path).commit(encode_exr(read_image(path), compression));
  }

  [[nodiscard]] std::vector<std::map<std::string, Bytes>> samples() const {
    std::vector<std::map<std::string, Bytes>> parts;
    for (const Part& part : read_image(path).parts) {
      parts.emplace_back();
      for (const Channel& channel : part.channels) parts.back()[channel.name] = channel.samples;
    }
    return parts;
  }

  [[nodiscard]] Imf::Header header(int part) const {
    return Imf::MultiPartInputFile(path.c_str()).header(part);
  }

  TemporaryFolder folder;
  std::string path = folder / "image.exr";
  std::vector<std::map<std::string, Bytes>> written;
};

TEST_F(Exr, KeepsPartsWindowsTilesMetadataAndEveryBit) {
  Imf::Header first = header_of("first", kOverscan, Imf::PIZ_COMPRESSION);
  first.lineOrder() = Imf::DECREASING_Y;
  first.channels().insert("coarse", Imf::Channel(Imf::HALF, 2, 2, true));
  write({first, tiled(header_of("second", {{3, 5}, {27, 14}}, Imf::RLE_COMPRESSION), Imf::ONE_LEVEL)});
  EXPECT_EQ(samples(), written);
  EXPECT_EQ(read_image(path).parts[0].window, (Window{-4, -2, 40, 22}));

  rewrite();
  EXPECT_EQ(samples(), written);
  EXPECT_EQ(header(0).channels(), first.channels());
  EXPECT_EQ(header(0).dataWindow(), kOverscan);
  EXPECT_EQ(header(0).displayWindow(), kDisplay);
  EXPECT_EQ(header(0).lineOrder(), Imf::DECREASING_Y);
  EXPECT_EQ(header(0).compression(), Imf::PIZ_COMPRESSION);
  EXPECT_EQ(header(1).name(), "second");
  EXPECT_EQ(header(1).compression(), Imf::RLE_COMPRESSION);
  EXPECT_EQ(header(1).tileDescription(), Imf::TileDescription(16, 8));
  EXPECT_EQ(header(1).typedAttribute<Imf::StringAttribute>("owner").value(), "studio");
}

TEST_F(Exr, LossyInputIsWrittenAsZipUnlessToldOtherwise) {
  for (const Imf::Compression lossy : {Imf::DWAA_COMPRESSION, Imf::DWAB_COMPRESSION, Imf::B44_COMPRESSION,
                                       Imf::B44A_COMPRESSION, Imf::PXR24_COMPRESSION}) {
    write({header_of("a", kOverscan, lossy), header_of("b", kDisplay, lossy)});
    const auto decoded = samples();
    rewrite();
    EXPECT_EQ(header(1).compression(), Imf::ZIP_COMPRESSION);
    EXPECT_EQ(samples(), decoded);
  }
  rewrite("dwaa");
  EXPECT_EQ(header(1).compression(), Imf::DWAA_COMPRESSION);
}

TEST_F(Exr, SmallerLevelsAreKeptOrFollowAChannelThatChanged) {
  const auto level_of = [&](int across, int down) {
    Imf::MultiPartInputFile file(path.c_str());
    Imf::TiledInputPart reader(file, 0);
    const Imath::Box2i window = reader.dataWindowForLevel(across, down);
    std::map<std::string, std::vector<float>> level;
    Imf::FrameBuffer frame_buffer;
    for (const auto& [name, samples] : written[0]) {
      level[name].resize(static_cast<size_t>(window.size().x + 1) * (window.size().y + 1));
      frame_buffer.insert(name, Imf::Slice::Make(Imf::FLOAT, level[name].data(), window));
    }
    reader.setFrameBuffer(frame_buffer);
    reader.readTiles(0, reader.numXTiles(across) - 1, 0, reader.numYTiles(down) - 1, across, down);
    return level;
  };
  for (const auto& [mode, down] : {std::pair{Imf::MIPMAP_LEVELS, 2}, {Imf::RIPMAP_LEVELS, 1}}) {
    write({tiled(header_of("a", kOverscan, Imf::ZIP_COMPRESSION), mode)});
    const auto before = level_of(2, down);
    Image image = read_image(path);
    Part& part = image.parts[0];
    Channel& changed = *std::ranges::find(part.channels, SampleType::kHalf, &Channel::type);
    const std::vector<Imath::half> flat(part.window.pixel_count(), Imath::half(0.75F));
    std::ranges::copy(std::as_bytes(std::span(flat)), changed.samples.begin());
    OutputFile(path).commit(encode_exr(image));
    EXPECT_EQ(header(0).tileDescription().mode, mode);
    for (const auto& [name, values] : level_of(2, down)) {
      const std::vector<float> expected =
          name == changed.name ? std::vector(values.size(), 0.75F) : before.at(name);
      EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(values)), std::as_bytes(std::span(expected))))
          << name;
    }
  }
}

TEST_F(Exr, EveryTruncationFailsSilently) {
  const Imf::Header scan_lines = header_of("a", kOverscan, Imf::ZIP_COMPRESSION);
  for (const Imf::Header& kind : {scan_lines, tiled(scan_lines, Imf::ONE_LEVEL)}) {
    write({kind});
    const Bytes file = read_file(path, kMaxImageBytes);
    testing::internal::CaptureStderr();
    for (size_t missing = 1; missing < file.size() - 4; missing += 37) {
      EXPECT_THAT([&] { decode_exr(ByteView(file).first(file.size() - missing)); }, fails_with("truncated"));
    }
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  }
}

TEST_F(Exr, DamagedPixelsFailSilentlyInEveryCompression) {
  for (const std::string& name : exr_compression_names()) {
    const Part flat = make_flat_part(checked_window(64, 32), 3, SampleType::kHalf);
    const Bytes whole = encode_exr({.parts = {flat}}, name);
    testing::internal::CaptureStderr();
    testing::internal::CaptureStdout();
    int failures = 0;
    for (size_t back = 1; back < 160; ++back) {
      Bytes file = whole;
      file[file.size() - back] ^= std::byte{0xFF};
      try {
        decode_exr(file);
      } catch (const Failure&) {
        ++failures;
      }
    }
    const std::string printed =
        testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr();
    EXPECT_EQ(printed, "") << name;
    EXPECT_TRUE(failures > 0 || !name.starts_with("htj2k")) << name;
  }
}

TEST_F(Exr, AHeaderMayBeLongerThanTheStartThatIsChecked) {
  Imf::Header long_header = header_of("a", kDisplay, Imf::ZIP_COMPRESSION);
  long_header.insert("cryptomatte/0/manifest", Imf::StringAttribute(std::string(size_t{17} << 20, 'x')));
  write({long_header});
  EXPECT_EQ(samples(), written);
}

TEST_F(Exr, AResizedPartKeepsItsPlaceAndItsMetadata) {
  write({tiled(header_of("a", kOverscan, Imf::PIZ_COMPRESSION), Imf::MIPMAP_LEVELS)});
  Part part = make_flat_part(checked_window(60, 33), 3, SampleType::kHalf);
  inherit_exr_header(part, read_image(path).parts[0]);
  OutputFile(path).commit(encode_exr({.parts = {part}}));
  const Imf::Header result = header(0);
  EXPECT_EQ(result.dataWindow(), Imath::Box2i({-6, -3}, {53, 29}));
  EXPECT_EQ(result.displayWindow(), Imath::Box2i({0, 0}, {47, 23}));
  EXPECT_EQ(result.compression(), Imf::PIZ_COMPRESSION);
  EXPECT_EQ(result.typedAttribute<Imf::StringAttribute>("owner").value(), "studio");
  EXPECT_EQ(result.channels().findChannel("Z"), nullptr);
}

TEST_F(Exr, FileThatARendererNeverFinishedIsRefused) {
  const Imf::Header unfinished = header_of("a", {{0, 0}, {19999, 19999}}, Imf::ZIP_COMPRESSION);
  std::ignore = Imf::MultiPartOutputFile(path.c_str(), &unfinished, 1).parts();
  EXPECT_THAT([&] { read_image(path); }, fails_with("truncated"));
}

TEST_F(Exr, SizeBeyondTheLimitIsRefused) {
  write({header_of("a", {{0, 0}, {65536, 0}}, Imf::ZIP_COMPRESSION)});
  EXPECT_THAT([&] { read_image(path); }, fails_with("65537x1; the limit"));
}

TEST_F(Exr, OnlyDeepIsRefusedByName) {
  Imf::Header deep = header_of("a", kDisplay, Imf::ZIPS_COMPRESSION);
  deep.setType(Imf::DEEPSCANLINE);
  std::ignore = Imf::DeepScanLineOutputFile(path.c_str(), deep).currentScanLine();
  EXPECT_THAT([&] { read_image(path); }, fails_with("deep EXR"));
}

TEST_F(Exr, DeepPartsAreCopiedBesideFlatOnes) {
  std::vector<Imf::Header> headers(3, Imf::Header(kDisplay, kDisplay));
  for (const auto& [header, type] : {std::pair{&headers[0], Imf::DEEPSCANLINE},
                                     {&headers[1], Imf::SCANLINEIMAGE},
                                     {&headers[2], Imf::DEEPTILE}}) {
    header->setName(type);
    header->setType(type);
    header->compression() = Imf::ZIPS_COMPRESSION;
    header->channels().insert("Y", Imf::Channel(Imf::FLOAT));
  }
  headers[2].setTileDescription({16, 8});
  constexpr size_t kWidth = 32;
  constexpr size_t kPixels = kWidth * 16;
  std::vector<unsigned> counts(kPixels, 2);
  std::vector<float> values(2 * kPixels);
  std::iota(values.begin(), values.end(), 1.0F);
  const std::vector<float> original = values;
  std::vector<float*> starts(kPixels);
  for (size_t i = 0; i < kPixels; ++i) starts[i] = &values[2 * i];
  Imf::DeepFrameBuffer deep;
  deep.insertSampleCountSlice(Imf::Slice::Make(Imf::UINT, counts.data(), kDisplay));
  deep.insert("Y", {Imf::FLOAT, reinterpret_cast<char*>(starts.data()), sizeof(float*),
                    kWidth * sizeof(float*), sizeof(float)});
  {
    Imf::MultiPartOutputFile file(path.c_str(), headers.data(), 3);
    Imf::DeepScanLineOutputPart lines(file, 0);
    lines.setFrameBuffer(deep);
    lines.writePixels(16);
    Imf::FrameBuffer buffer;
    buffer.insert("Y", Imf::Slice::Make(Imf::FLOAT, values.data(), kDisplay));
    Imf::OutputPart flat(file, 1);
    flat.setFrameBuffer(buffer);
    flat.writePixels(16);
    Imf::DeepTiledOutputPart tiles(file, 2);
    tiles.setFrameBuffer(deep);
    tiles.writeTiles(0, 1, 0, 1);
  }
  rewrite("piz");

  const Frame frame = read_frame({.input = path, .output = "out.exr"});
  const Image& image = frame.image;
  EXPECT_EQ(frame.targets.at(0).layer.part, 1);
  EXPECT_THAT(frame.warnings, testing::ElementsAre(testing::HasSubstr("deep parts are not denoised")));
  EXPECT_EQ(samples_of<float>(image.parts[1].channels[0]),
            std::vector(original.begin(), original.begin() + kPixels));
  Imf::MultiPartInputFile file(path.c_str());
  std::ranges::fill(values, 0.0F);
  Imf::DeepScanLineInputPart lines(file, 0);
  lines.setFrameBuffer(deep);
  lines.readPixelSampleCounts(0, 15);
  lines.readPixels(0, 15);
  EXPECT_EQ(values, original);
  std::ranges::fill(values, 0.0F);
  Imf::DeepTiledInputPart tiles(file, 2);
  tiles.setFrameBuffer(deep);
  tiles.readPixelSampleCounts(0, 1, 0, 1);
  tiles.readTiles(0, 1, 0, 1);
  EXPECT_EQ(values, original);
}

TEST_F(Exr, LuminanceIsGreyAndWithChromaIsColour) {
  const auto first_pixel_of = [&](Imf::RgbaChannels channels) {
    {
      const std::vector<Imf::Rgba> pixels(size_t{40} * 22, Imf::Rgba(1, 0.5, 0.25, 0.75));
      Imf::RgbaOutputFile file(path.c_str(), kDisplay, kOverscan, channels);
      file.setFrameBuffer(Imf::ComputeBasePointer(pixels.data(), kOverscan), 1, 40);
      file.writePixels(22);
    }
    rewrite();
    const Image image = read_image(path);
    const Pixels pixels = load_pixels(image, find_layer(image, Role::kBeauty), IntegerCoding::kSrgb, true);
    return std::vector(pixels.values.begin(), pixels.values.begin() + pixels.channels);
  };
  EXPECT_THAT(first_pixel_of(Imf::WRITE_Y),
              testing::Each(testing::FloatNear(0.2126F + 0.7152F / 2 + 0.0722F / 4, 1e-3F)));
  // The writer rounds chroma to five bits.
  EXPECT_THAT(first_pixel_of(Imf::WRITE_YCA),
              testing::Pointwise(testing::FloatNear(0.01F), {1.0F, 0.5F, 0.25F, 0.75F}));
}

TEST_F(Exr, OnlyPartsWhoseDataALossyCompressionWouldChangeAreSpared) {
  const auto part_with = [](const char* name, const char* channel, Imf::PixelType type) {
    Imf::Header header(kDisplay, kDisplay);
    header.setName(name);
    header.setType(Imf::SCANLINEIMAGE);
    header.channels().insert(channel, Imf::Channel(type));
    return header;
  };
  for (const std::string lossy : {"dwaa", "dwab", "b44", "b44a", "pxr24"}) {
    write({part_with("rgba", "R", Imf::HALF), part_with("a", "Z", Imf::FLOAT),
           part_with("b", "Vector.Y", Imf::HALF), part_with("position", "R", Imf::FLOAT),
           part_with("c", "CryptoObject00.g", Imf::FLOAT)});
    rewrite(lossy);
    std::string name;
    Imf::getCompressionNameFromId(header(0).compression(), name);
    EXPECT_EQ(name, lossy);
    EXPECT_EQ(header(1).compression(), lossy == "pxr24" ? Imf::ZIP_COMPRESSION : header(0).compression());
    for (size_t part = 1; part < written.size(); ++part)
      EXPECT_TRUE(samples()[part] == written[part]) << lossy << part;
  }
}

}  // namespace
}  // namespace midframe::tool
