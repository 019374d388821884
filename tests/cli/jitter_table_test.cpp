#include "upscale/jitter_table.h"

#include "fixtures.h"

namespace midframe::tool {
namespace {

std::vector<Pair> read(const std::string& table) { return read_jitter_table(as_bytes(table), {9, 10}); }

std::string as_utf16(const std::string& ascii) {
  std::string wide = "\xFF\xFE";
  for (const char letter : ascii) wide += {letter, '\0'};
  return wide;
}

TEST(JitterTable, IsReadAsPeopleSaveIt) {
  const std::string tables[] = {
      "frame,jitter_x,jitter_y\n9,0.25,-0.125\n10,0,0.5\n",
      "\uFEFFFrame;Jitter X;JITTER-Y (px)\r\n9;0,25;-0,125\r\n10;0;0,5",
      "Shot, x, y,,\n\n,,\nframe,x,y,\n,,\n9,\"0,25\",\"-0,125\",\n\n10,0,\"0,5\",\nTotal,0.25,0.375\n",
      "sep=;\n;dy;note;frame;dx\n;5E-1;\"two\nlines\";0010;0\n;\u22120.125;a;9.0;+.25\n;0.1;;11;0.1\n",
      "# made by hand\nframe  jitter x  jitter y\n  9   0,25  -0,125\n 10 \t 0 0,5\n",
      "| frame | jx | jy |\n|---|---|---|\n| 9 | 0.25 | -0.125 |\n| 10 | 0 | 0.5 |\n",
      "9, 0.25, -0.125\r10, 0, 0.5\r9, 0.25, -0.125\r",
      "Take,2\n0.25,-0.125\n0,0.5\n",
      "Caf\xE9\nframe,x,y,note\n9,0.25,-0.125,24\" screen\n10,0,0.5,\"a \"\"b\"\", C:\\\"\n",
      "0.25,-0.125,\n0,0.5,\n",
      "A title\n0,25;-0,125\n0;0,5\n",
      as_utf16("frame\tjitter_x\tjitter_y\r\n9\t0.25\t-0.125\r\n10\t0\t0.5\r\n")};
  for (const std::string& table : tables) {
    EXPECT_TRUE(read(table) == (std::vector<Pair>{{0.25, -0.125}, {0, 0.5}})) << table;
  }
}

TEST(JitterTable, IsRefusedWhereItIsUnclear) {
  const std::pair<std::string, std::string> cases[] = {
      {"frame,x,y\n9,0,25,-0,125\n10,0,0,5\n", "line 2: there are 5 cells, but 3 columns; decimal commas"},
      {"frame,x,y\n9,0.25,0\n\n10,n/a,0\n", "line 4: jitter_x is \"n/a\", which is not a number"},
      {"frame,x,y\n9,0.25\n10,0,0\n", "line 2: jitter_y is \"\""},
      {"frame,x,y\n9,0.25,nan\n10,0,0\n", "not a number"},
      {"frame,x,y\n9,0.75,0\n10,0,0\n", "from -0.5 to 0.5"},
      {"frame,x,y\n9,0,0\n9,0,0.1\n10,0,0\n", "line 3: frame 9 has another jitter"},
      {"frame,x,y\n9.5,0,0\n", "not a whole number"},
      {"frame,x,y\n9,0,0\n11,0,0\n", "no row for frame 10"},
      {"x,y\n0,0\n0,0\n0,0\n", "one row for each of the 2 frames, but it has 3"},
      {"x,y\n#DIV/0!,0.25\n0,0\n0,0\n", "line 2: jitter_x is \"#DIV/0!\""},
      {"0,0\n,0.25\n0,0\n", "line 2: jitter_x is \"\""},
      {"9,0.25,\n10,0,\n", "line 1: jitter_y is \"\", which is not a number"},
      {"(0.25),(0.125)\n0,0.5\n", "line 1: jitter_x is \"(0.25)\"; write a negative number with a minus"},
      {std::string("\xA0\0\x12\x22x\0,\0y\0", 10), "UTF-16 with a byte-order mark"},
      {"shot,up,across\n9,0,0\n10,0,0\n", "line 1: name the columns"},
      {"frame,x,y,jitter_x\n9,0,0,0\n", "more than one column"},
      {"frame,x,y\n" + std::string(65537, ','), "line 2 is longer than the limit of 65536"},
      {"frame,x,y\n", "found no rows"}};
  for (const auto& [table, words] : cases) {
    EXPECT_THAT([&] { read(table); }, fails_with(words)) << table;
  }
}

}  // namespace
}  // namespace midframe::tool
