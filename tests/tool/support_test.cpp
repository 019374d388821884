#include "fixtures.h"
#include "support/input_file.h"
#include "support/output_file.h"

namespace midframe::tool {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

std::string content_of(const std::string& path) { return std::string(as_text(read_file(path, 100))); }

TEST(Printable, EscapesWhatATerminalWouldActOn) {
  EXPECT_EQ(printable("caf\xC3\xA9 \xE6\x97\xA5 \xF0\x9F\x8E\xA5"),
            "caf\xC3\xA9 \xE6\x97\xA5 \xF0\x9F\x8E\xA5");
  EXPECT_EQ(printable("a\n\x1B[2J\0"s), R"(a\x0a\x1b[2J\x00)");
  EXPECT_EQ(printable("\xC2\x9B"), R"(\xc2\x9b)");
  EXPECT_EQ(printable(std::string{'\xE2', '\x80', '\xAE'}), R"(\xe2\x80\xae)");
  EXPECT_EQ(printable("\xC0\x9B \xFF \xE6\x97"), R"(\xc0\x9b \xff \xe6\x97)");
}

TEST(OutputFile, LeavesTheOldFileAndNothingElseUntilItCommits) {
  const TemporaryFolder folder;
  OutputFile(folder / "out").commit(as_bytes("old"));
  {
    const OutputFile abandoned(folder / "out");
    EXPECT_EQ(content_of(folder / "out"), "old");
  }
  EXPECT_EQ(content_of(folder / "out"), "old");
  EXPECT_THAT(folder.names(), testing::ElementsAre("out"));
}

TEST(OutputFile, OfTwoWritersTheLaterOneWinsWhole) {
  const TemporaryFolder folder;
  OutputFile first(folder / "out");
  OutputFile second(folder / "out");
  second.commit(as_bytes("a long second"));
  first.commit(as_bytes("first"));
  EXPECT_EQ(content_of(folder / "out"), "first");
  EXPECT_THAT(folder.names(), testing::ElementsAre("out"));
}

TEST(OutputFile, WritesThroughALinkAndKeepsPermissions) {
  const TemporaryFolder folder;
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  OutputFile(folder / "real").commit(as_bytes("old"));
  fs::permissions(folder / "real", kPrivate);
  fs::create_symlink("real", folder / "link");
  OutputFile(folder / "link").commit(as_bytes("new"));
  EXPECT_EQ(content_of(folder / "real"), "new");
  EXPECT_EQ(fs::status(folder / "real").permissions(), kPrivate);
}

TEST(OutputFile, AnUnwritablePathFailsAtOnce) {
  const TemporaryFolder folder;
  EXPECT_THAT([&] { const OutputFile file(folder / "absent/out"); },
              fails_with("absent/out: cannot write: No such"));
  EXPECT_THAT([&] { const OutputFile file(folder / "."); }, fails_with("it is a folder"));
  EXPECT_THAT([&] { const OutputFile file(folder / std::string(300, 'x')); }, fails_with("too long"));
}

TEST(InputFile, ASizeBeyondTheLimitIsRefused) {
  const TemporaryFolder folder;
  OutputFile(folder / "large").commit(Bytes(101));
  EXPECT_THAT([&] { content_of(folder / "large"); }, fails_with("the limit"));
}

}  // namespace
}  // namespace midframe::tool
