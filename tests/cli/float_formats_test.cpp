// PFM and Radiance HDR, the two formats that the tool parses itself. The files are spelled out byte by byte.
#include <bit>

#include "fixtures.h"
#include "image/formats.h"

namespace midframe::tool {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

Image decode(const std::string& file) { return decode_image(as_bytes(file)); }

std::vector<float> channel_of(const std::string& file, size_t channel) {
  return samples_of<float>(decode(file).parts.at(0).channels.at(channel));
}

const std::string kLittleOneTwo = "\0\0\x80\x3F\0\0\0\x40"s;

TEST(Pfm, RowsAreStoredFromTheBottomUp) {
  const std::string file = "Pf\n1 2\n-1.0\n" + kLittleOneTwo;
  EXPECT_THAT(channel_of(file, 0), ElementsAre(2, 1));
  EXPECT_EQ(as_text(encode_image(decode(file))), file);
}

TEST(Pfm, ReadsBigEndianColourAndAppliesTheScale) {
  const std::string file = "PF\n1 1\n+2.5\n\x3F\x80\0\0\x40\0\0\0\xC0\x80\0\0"s;
  EXPECT_THAT(channel_of(file, 0), ElementsAre(2.5));
  EXPECT_THAT(channel_of(file, 1), ElementsAre(5));
  EXPECT_THAT(channel_of(file, 2), ElementsAre(-10));
}

TEST(Pfm, HeadersAsPeopleWriteThemGiveTheSamePixels) {
  for (const char* header :
       {"Pf\r\n2 1\r\n-1.0\r\n", "Pf 2 1 -1 ", "Pf\n2\n1\n-1.000000\n", "Pf\n2 1\n-1.0 \n",
        "Pf\n# a comment\n2  1\n-1e0\n", "Pf\n2 1\n-1.0\r\n", "Pf\r2 1\r-1.0\r"}) {
    for (const char* trailer : {"", " \r\n"})
      EXPECT_THAT(channel_of(header + kLittleOneTwo + trailer, 0), ElementsAre(1, 2)) << header;
  }
}

TEST(Pfm, ASampleThatLooksLikeABlankIsASample) {
  const float expected = std::bit_cast<float>(0x3F800A0AU);
  for (const char* header : {"Pf\n1 1\n-1\n", "Pf\r\n1 1\r\n-1\r\n"}) {
    for (const char* trailer : {"", "\n"}) {
      EXPECT_THAT(channel_of(header + "\n\n\x80\x3F"s + trailer, 0), ElementsAre(expected));
    }
  }
}

TEST(Pfm, FaultsAreNamed) {
  EXPECT_THAT([] { decode("Pf\n2 1"); }, fails_with("truncated"));
  EXPECT_THAT([] { decode("Pf\n3 1\n-1\n" + kLittleOneTwo); }, fails_with("8 of 12 bytes"));
  EXPECT_THAT([] { decode("Pf\r\n2 1\r\n-1\r\n" + kLittleOneTwo.substr(1)); }, fails_with("truncated"));
  EXPECT_THAT([] { decode("PF\n20000 20000\n-1\n"); }, fails_with("truncated"));
  EXPECT_THAT([] { decode("PF\n60000 60000\n-1\n"); }, fails_with("the limit"));
  EXPECT_THAT([] { decode("PF\n-2 1\n-1\n"); }, fails_with("no pixels"));
  EXPECT_THAT([] { decode("PF\n99999999999999999999 1\n-1\n"); }, fails_with("width"));
  EXPECT_THAT([] { decode("Pf\n2 1\n-1,0\n" + kLittleOneTwo); }, fails_with("scale"));
  EXPECT_THAT([] { decode("Pf\n2 1\n0\n" + kLittleOneTwo); }, fails_with("scale"));
  EXPECT_THAT([] { decode("PF4\n1 1\n-1\n"); }, fails_with("PF or Pf"));
}

const std::string kRadianceHeader = "#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n";
// (1, 0.5, 0.25) and (2, 4, 6)
const std::string kTwoPixels = "\x80\x40\x20\x81\x40\x80\xC0\x83";
// Red is a run of five and three literals; the rest are runs of eight.
const std::string kRunRow = "\x02\x02\0\x08\x85\x80\x03\x40\x20\x10\x88\x40\x88\0\x88\x81"s;

TEST(Radiance, ReadsFlatPixelsInEachOrientation) {
  EXPECT_THAT(channel_of(kRadianceHeader + "-Y 1 +X 2\n" + kTwoPixels, 2), ElementsAre(0.25, 6));
  EXPECT_THAT(channel_of(kRadianceHeader + "-Y 1 -X 2\n" + kTwoPixels, 1), ElementsAre(4, 0.5));
  EXPECT_THAT(channel_of(kRadianceHeader + "+Y 2 +X 1\n" + kTwoPixels, 0), ElementsAre(2, 1));
  EXPECT_THAT(channel_of("#?RGBE\r\n# made here\r\n\r\n-Y 2 +X 1\r\n" + kTwoPixels, 0), ElementsAre(1, 2));
}

TEST(Radiance, ReadsBothKindsOfRun) {
  const std::string file = kRadianceHeader + "-Y 1 +X 8\n" + kRunRow;
  EXPECT_THAT(channel_of(file, 0), ElementsAre(1, 1, 1, 1, 1, 0.5, 0.25, 0.125));
  EXPECT_THAT(channel_of(file, 1), testing::Each(0.5));
  EXPECT_THAT(channel_of(kRadianceHeader + "-Y 1 +X 4\n" + kTwoPixels + "\x01\x01\x01\x02", 0),
              ElementsAre(1, 2, 2, 2));
}

TEST(Radiance, FaultsAreNamed) {
  const std::string file = kRadianceHeader + "-Y 1 +X 8\n" + kRunRow;
  for (size_t size = 2; size < file.size(); ++size) {
    EXPECT_THAT([&] { decode(file.substr(0, size)); }, fails_with("truncated"));
  }
  const auto with_body = [](const std::string& body) { return [body] { decode(kRadianceHeader + body); }; };
  EXPECT_THAT(with_body("-Y 20000 +X 20000\n" + kTwoPixels), fails_with("truncated"));
  EXPECT_THAT(with_body("-Y 1 +X 9\n" + kRunRow), fails_with("another width"));
  EXPECT_THAT(with_body("-Y 1 +X 8\n\x02\x02\0\x08\x89\x80"s), fails_with("does not fit"));
  EXPECT_THAT(with_body("-Y 1 +X 2\n\x01\x01\x01\x01"), fails_with("does not fit"));
  EXPECT_THAT(with_body("+X 2 -Y 1\n" + kTwoPixels), fails_with("row by row"));
  EXPECT_THAT([] { decode("#?RADIANCE\nFORMAT=32-bit_rle_xyze\n\n"); }, fails_with("xyze"));
  EXPECT_THAT([] { decode("#?RADIANCE\n" + std::string(65537, '#') + "\n\n"); },
              fails_with("limit of 65536"));
}

}  // namespace
}  // namespace midframe::tool
