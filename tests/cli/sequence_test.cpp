#include "sequence/frame_range.h"

#include <ImfChannelList.h>
#include <ImfDeepFrameBuffer.h>
#include <ImfDeepScanLineOutputPart.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfMultiPartOutputFile.h>
#include <ImfOutputPart.h>
#include <ImfPartType.h>

#include "denoise/up_to_date.h"
#include "fixtures.h"
#include "image/formats.h"
#include "sequence/frame_pattern.h"
#include "sequence/sequence.h"
#include "support/output_file.h"

namespace midframe::tool {
namespace {

void make_files(const TemporaryFolder& folder, const std::vector<std::string>& names) {
  for (const std::string& name : names) OutputFile(folder / name).commit({});
}

void expect_only_the_whole_file_is_up_to_date(const std::string& path) {
  ASSERT_TRUE(is_up_to_date(path, {})) << path;
  for (uintmax_t size = std::filesystem::file_size(path); size-- > 0;) {
    std::filesystem::resize_file(path, size);
    ASSERT_FALSE(is_up_to_date(path, {})) << path << " with " << size << " bytes";
  }
}

TEST(UpToDate, IsNoFileThatIsCutShortAnywhere) {
  const TemporaryFolder folder;
  for (const char* name : {"a.exr", "a.pfm", "a.png", "a.jpg", "a.tif"}) {
    Image image{.format = require_writable_format(name)};
    image.parts.push_back(make_flat_part({0, 0, 4, 4}, 3, output_type(image.format, SampleType::kFloat, 0)));
    OutputFile(folder / name).commit(encode_image(image));
    expect_only_the_whole_file_is_up_to_date(folder / name);
  }
}

TEST(UpToDate, IsNoExrThatIsCutShortInADeepPart) {
  std::vector<Imf::Header> headers(2, Imf::Header(1, 1));
  for (size_t i = 0; i < headers.size(); ++i) {
    headers[i].setType(i == 0 ? Imf::SCANLINEIMAGE : Imf::DEEPSCANLINE);
    headers[i].setName(headers[i].type());
    headers[i].compression() = Imf::NO_COMPRESSION;
    headers[i].channels().insert("Y", Imf::Channel(Imf::FLOAT));
  }
  float value = 1;
  float* samples = &value;
  unsigned count = 1;
  const TemporaryFolder folder;
  {
    Imf::MultiPartOutputFile file((folder / "a.exr").c_str(), headers.data(), 2);
    Imf::FrameBuffer flat_pixel;
    flat_pixel.insert("Y", Imf::Slice::Make(Imf::FLOAT, &value, headers[0].dataWindow()));
    Imf::OutputPart flat(file, 0);
    flat.setFrameBuffer(flat_pixel);
    flat.writePixels(1);
    Imf::DeepFrameBuffer deep_pixel;
    deep_pixel.insertSampleCountSlice(Imf::Slice::Make(Imf::UINT, &count, headers[1].dataWindow()));
    deep_pixel.insert("Y", {Imf::FLOAT, reinterpret_cast<char*>(&samples), 0, 0, sizeof(float)});
    Imf::DeepScanLineOutputPart deep(file, 1);
    deep.setFrameBuffer(deep_pixel);
    deep.writePixels(1);
  }
  expect_only_the_whole_file_is_up_to_date(folder / "a.exr");
}

TEST(Sequence, RangesHaveAnEndAndAStep) {
  EXPECT_EQ(parse_frame_range("7").count(), 1);
  EXPECT_EQ(parse_frame_range("-5--2").count(), 4);
  const FrameRange odd = parse_frame_range("1-10x2");
  EXPECT_EQ(odd.frame(odd.count() - 1), 9);
  for (const char* wrong : {"", "a-b", "5-1", "1-", "1-5x0", "1-5 ", "1-99999999999"}) {
    EXPECT_THROW(parse_frame_range(wrong), WrongCall) << wrong;
  }
}

TEST(Sequence, AListRises) {
  const std::vector<FrameRange> list = parse_frame_list("-1,1-6x2,6-7");
  EXPECT_EQ(count_frames(list), 6);
  EXPECT_THAT((std::vector{frame_at(list, 0), frame_at(list, 3), frame_at(list, 4)}),
              testing::ElementsAre(-1, 5, 6));
  for (const char* wrong : {"1,", ",1", "1-5,5", "3,1"})
    EXPECT_THROW(parse_frame_list(wrong), WrongCall) << wrong;
}

TEST(FramePattern, TakesEachProgramsPlaceholder) {
  for (const char* placeholder : {"####", "@@@@", "%04d", "$F4", "${F4}", "<f4>", "<F4>", "<frame04>"}) {
    const FramePattern pattern(text("a.", placeholder, "_b.exr"));
    EXPECT_EQ(pattern.at(12), "a.0012_b.exr") << placeholder;
    EXPECT_EQ(pattern.at(-3), "a.-003_b.exr") << placeholder;
    EXPECT_EQ(pattern.at(12345), "a.12345_b.exr") << placeholder;
  }
  for (const char* placeholder : {"#", "@", "%d", "$F", "${F}", "<f>", "<frame>", "<Frame>"})
    EXPECT_EQ(FramePattern(text("a.", placeholder, ".exr")).at(7), "a.7.exr") << placeholder;
}

TEST(FramePattern, LeavesOrdinaryTextAlone) {
  for (const char* name :
       {"", "100%.exr", "50%s.exr", "a%0.exr", "take #2.exr", "logo@2x.png", "me@studio/a.exr", "$FPS.exr",
        "$FF.exr", "${FOO}.exr", "<file>.exr", "<frame.exr", "$", "<"})
    EXPECT_FALSE(FramePattern(name).has_placeholder()) << name;
  EXPECT_EQ(FramePattern("a.####@2x.png").at(5), "a.0005@2x.png");
  EXPECT_EQ(FramePattern("a##b.###.exr").at(5), "a##b.005.exr");
  EXPECT_EQ(FramePattern("take#2/C#/100%done/a.#.exr").at(5), "take#2/C#/100%done/a.5.exr");
}

TEST(FramePattern, NumbersFoldersUnlessTheyExistAsTyped) {
  EXPECT_EQ(FramePattern("f$F4/#/a.##.exr").at(5), "f0005/5/a.05.exr");
  EXPECT_EQ(FramePattern("f#/a.exr").at(5), "f5/a.exr");
  const TemporaryFolder folder;
  make_files(folder, {"v##/a.exr"});
  EXPECT_FALSE(FramePattern(folder / "v##/a.exr").has_placeholder());
  EXPECT_EQ(FramePattern(folder / "v##/a.#.exr").at(5), folder / "v##/a.5.exr");
}

TEST(FramePattern, MatchesOnlyItsOwnFiles) {
  const TemporaryFolder folder;
  make_files(folder, {"a.010.exr", "a.009.exr", "a.-02.exr", "a.1000.exr", "a.7.exr", "a.008.exr.tmp",
                      "a..exr", "a.00x.exr", "a.+01.exr", "ba.001.exr", "a.99999999999.exr", "a.exr"});
  const FramePattern::Matches matches = FramePattern(folder / "a.###.exr").match_files();
  EXPECT_THAT(matches.frames, testing::ElementsAre(-2, 9, 10, 1000));
  EXPECT_THAT(matches.others, testing::ElementsAre(folder / "a.7.exr"));
}

TEST(FramePattern, MatchesNumberedFolders) {
  const TemporaryFolder folder;
  make_files(folder, {"f01/a.001.exr", "f02/b.002.exr", "f03/a.003.exr"});
  EXPECT_THAT(FramePattern(folder / "f##/a.<frame>.exr").match_files().frames, testing::ElementsAre(1, 3));
}

TEST(FrameGaps, AreTheFramesMissingAtTheSequencesOwnStep) {
  const auto gaps = [](const std::vector<int>& frames) { return describe_gaps(ranges_of(frames)); };
  EXPECT_EQ(gaps({}), "");
  EXPECT_EQ(gaps({-1, 0, 1}), "");
  EXPECT_EQ(gaps({1, 3, 5}), "");
  EXPECT_EQ(gaps({1, 3}), "frame 2 is missing between 1 and 3");
  EXPECT_EQ(gaps({1, 3, 7}), "frame 5 is missing between 1 and 7");
  EXPECT_EQ(gaps({1, 2, 5, 7}), "frame 3 and 2 more are missing between 1 and 7");
}

}  // namespace
}  // namespace midframe::tool
