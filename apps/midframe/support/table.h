// Tables of text as people and spreadsheets save them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/bytes.h"

namespace midframe::tool {

struct TableLine {
  int number;                      // from 1
  std::vector<std::string> cells;  // unquoted and trimmed, without the empty ones at the end
  bool ends_with_empty_cell = false;
};

// From UTF-8, or what a byte-order mark names. Drops invisible marks, and puts plain spaces, minus signs and
// line ends for others.
std::string plain_text(ByteView file);

// Leaves out blank lines. A space as the separator stands for any run of spaces and tabs.
std::vector<TableLine> split_table(std::string_view content, char separator);

// A finite number with a decimal point or a decimal comma.
std::optional<double> parse_cell(std::string cell);

}  // namespace midframe::tool
