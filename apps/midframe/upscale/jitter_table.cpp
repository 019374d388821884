#include "upscale/jitter_table.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <span>

#include "support/failure.h"
#include "support/table.h"

namespace midframe::tool {
namespace {

// A comma may be a decimal mark, and a space may be padding, so they come last.
constexpr std::string_view kSeparators = "\t;|, ";
constexpr std::string_view kFrameNames[] = {"frame",   "frames",  "framenumber", "framenum",
                                            "frameno", "framenr", "frameindex",  "frameid",
                                            "index",   "number",  "no",          "f"};
constexpr std::string_view kIgnoredWords[] = {"jitter", "offset", "subpixel", "inpixels", "pixels", "px"};
constexpr double kHalfPixel = 0.5;

struct Columns {
  std::optional<size_t> frame = {};
  size_t x = 0;
  size_t y = 0;
  size_t count = 0;
  size_t first_row = 0;
};

struct Table {
  std::vector<TableLine> lines;
  Columns columns;
};

// "Jitter X (px)" is "x".
std::string column_name(const std::string& cell) {
  std::string name = lower_case(cell.substr(0, cell.find_first_of("([")));
  std::erase_if(name, [](char letter) { return !is_letter_or_digit(letter); });
  for (const std::string_view word : kIgnoredWords) {
    if (const size_t place = name.find(word); place != std::string::npos) name.erase(place, word.size());
  }
  return name.size() == 2 && (name[0] == 'j' || name[0] == 'd') ? name.substr(1) : name;
}

// Accountants write a negative number as (0.25).
bool is_bracketed_number(const std::string& cell) {
  return cell.starts_with('(') && cell.ends_with(')') && parse_cell(cell.substr(1, cell.size() - 2));
}

// A bracketed number counts, so that its row is refused and not skipped as a title.
bool is_number(const std::string& cell) { return parse_cell(cell) || is_bracketed_number(cell); }

std::string cell_at(const TableLine& line, size_t column) {
  return column < line.cells.size() ? line.cells[column] : "";
}

std::optional<Columns> read_header(const TableLine& line, char separator) {
  std::vector<std::string> names;
  std::ranges::transform(line.cells, std::back_inserter(names), column_name);
  if (separator == ' ') std::erase(names, "");  // "jitter x" is two words, but one column.
  const auto place_of = [&](std::string_view name) -> size_t {
    return std::ranges::find(names, name) - names.begin();
  };
  Columns columns{.x = place_of("x"), .y = place_of("y"), .count = names.size()};
  if (std::max(columns.x, columns.y) == names.size()) return std::nullopt;
  if (std::ranges::count(names, "x") + std::ranges::count(names, "y") > 2) {
    fail("line ", line.number, ": more than one column could be jitter_x or jitter_y");
  }
  for (const std::string_view name : kFrameNames) {
    if (!columns.frame && place_of(name) < names.size()) columns.frame = place_of(name);
  }
  return columns;
}

// The header is the last line above the numbers that names both axes, since a title may name them too.
std::optional<Columns> named_columns(const std::vector<TableLine>& lines, char separator) {
  std::optional<Columns> columns;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (std::optional<Columns> header = read_header(lines[i], separator)) {
      header->first_row = i + 1;
      columns = header;
    } else if (columns && is_number(cell_at(lines[i], columns->x))) {
      return columns;
    }
  }
  return std::nullopt;
}

// With no header, the rows are frame, x, y or just x, y.
std::optional<Columns> unnamed_columns(const std::vector<TableLine>& lines, char separator) {
  for (size_t i = 0; i < lines.size(); ++i) {
    const size_t count = lines[i].cells.size();
    if ((count != 2 && count != 3) || !std::ranges::all_of(lines[i].cells, is_number)) continue;
    // Names that are not understood may give another order.
    if (separator != ' ' && i > 0 && lines[i - 1].cells.size() == count &&
        std::ranges::none_of(lines[i - 1].cells, is_number)) {
      fail("line ", lines[i - 1].number, ": name the columns frame, jitter_x and jitter_y");
    }
    return Columns{count == 3 ? std::optional<size_t>(0) : std::nullopt, count - 2, count - 1, count};
  }
  return std::nullopt;
}

Table find_table(const std::string& content) {
  for (const auto find_columns : {named_columns, unnamed_columns}) {
    for (const char separator : kSeparators) {
      std::vector<TableLine> lines = split_table(content, separator);
      if (const std::optional<Columns> columns = find_columns(lines, separator))
        return {std::move(lines), *columns};
    }
  }
  if (content.find('\0') != std::string::npos)
    fail("holds zero bytes; save it as UTF-8, or as UTF-16 with a byte-order mark");
  fail("found no rows of frame, jitter_x and jitter_y");
}

// With no header, "1,0.25," has two numbers. Where the first can only be a frame, it is the y that is
// missing.
bool lacks_last_column(const Table& table, Pair scale) {
  if (table.columns.first_row != 0 || table.columns.frame) return false;
  return std::ranges::any_of(table.lines, [&](const TableLine& line) {
    const std::optional<double> first = parse_cell(line.cells[0]);
    return line.cells.size() == 2 && line.ends_with_empty_cell && first && *first == std::trunc(*first) &&
           std::abs(*first * scale.x) > kHalfPixel;
  });
}

double jitter_at(const TableLine& line, size_t column, double scale, const char* name) {
  const std::optional<double> number = parse_cell(cell_at(line, column));
  if (is_bracketed_number(cell_at(line, column)))
    fail(name, " is ", in_quotes(cell_at(line, column)), "; write a negative number with a minus sign");
  if (!number) fail(name, " is ", in_quotes(cell_at(line, column)), ", which is not a number");
  if (std::abs(*number * scale) > kHalfPixel) {
    fail(name, " is ", *number * scale,
         ", but jitter is in input pixels, from -0.5 to 0.5; see --jitter-scale");
  }
  return *number * scale;
}

// As against a title, a note or a repeated header. A numbered row that is lost is missed afterwards, but with
// no frame column each later row would move to another frame, so either axis is enough there.
bool is_row_of_jitter(const TableLine& line, const Columns& columns, Pair scale) {
  if (columns.frame) return is_number(cell_at(line, *columns.frame));
  const std::optional<double> y = parse_cell(cell_at(line, columns.y));
  return is_number(cell_at(line, columns.x)) || (y && std::abs(*y * scale.y) <= kHalfPixel);
}

int64_t frame_in_column(const TableLine& line, size_t column) {
  const std::optional<double> number = parse_cell(cell_at(line, column));
  if (!number || *number != std::trunc(*number) || std::abs(*number) > std::numeric_limits<int>::max())
    fail("the frame ", in_quotes(cell_at(line, column)), " is not a whole number");
  return static_cast<int64_t>(*number);
}

void read_row(const TableLine& line, const Columns& columns, Pair scale, int64_t next_frame,
              std::map<int64_t, Pair>& rows) {
  if (!is_row_of_jitter(line, columns, scale)) return;
  if (is_number(cell_at(line, columns.count))) {
    fail("there are ", line.cells.size(), " cells, but ", columns.count,
         " columns; decimal commas need quotes or another separator");
  }
  const int64_t frame = columns.frame ? frame_in_column(line, *columns.frame) : next_frame;
  const Pair jitter{jitter_at(line, columns.x, scale.x, "jitter_x"),
                    jitter_at(line, columns.y, scale.y, "jitter_y")};
  if (rows.emplace(frame, jitter).first->second != jitter)
    fail("frame ", frame, " has another jitter further up");
}

}  // namespace

std::vector<Pair> read_jitter_table(ByteView file, const FrameRange& frames, Pair scale) {
  Table table = find_table(plain_text(file));
  if (lacks_last_column(table, scale)) table.columns = {.frame = 0, .x = 1, .y = 2, .count = 3};
  std::map<int64_t, Pair> rows;
  for (const TableLine& line : std::span(table.lines).subspan(table.columns.first_row)) {
    naming_failures(text("line ", line.number),
                    [&] { read_row(line, table.columns, scale, frames.first + std::ssize(rows), rows); });
  }
  if (!table.columns.frame && std::ssize(rows) != frames.count()) {
    fail("has no frame column, so it needs one row for each of the ", frames.count(), " frames, but it has ",
         rows.size());
  }
  std::vector<Pair> jitters;
  for (int64_t i = 0; i < frames.count(); ++i) {
    const auto found = rows.find(frames.frame(i));
    if (found == rows.end()) fail("has no row for frame ", frames.frame(i));
    jitters.push_back(found->second);
  }
  return jitters;
}

}  // namespace midframe::tool
