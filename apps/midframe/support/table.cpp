#include "support/table.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/failure.h"

namespace midframe::tool {
namespace {

constexpr std::pair<std::string_view, std::string_view> kPlainForms[] = {
    {"\uFEFF", ""},  {"\u200B", ""},  {"\u200E", ""},  {"\x1A", ""},   {"\u00A0", " "}, {"\u202F", " "},
    {"\u2009", " "}, {"\u2212", "-"}, {"\u2013", "-"}, {"\r\n", "\n"}, {"\r", "\n"}};

// Room for a note in each of a hundred columns. A cell takes 32 bytes, however short it is.
constexpr size_t kMaxRowBytes = 65536;

// Each half of a surrogate pair is encoded by itself: such characters are only ever in titles.
std::string from_utf16(ByteView file, bool is_big_endian) {
  std::string result;
  const auto put = [&](unsigned byte) { result += static_cast<char>(byte); };
  for (size_t i = 0; i + 1 < file.size(); i += 2) {
    const unsigned code = std::to_integer<unsigned>(file[is_big_endian ? i : i + 1]) << 8 |
                          std::to_integer<unsigned>(file[is_big_endian ? i + 1 : i]);
    if (code >= 0x800) put(0xE0 | code >> 12);
    if (code >= 0x80) put(code >= 0x800 ? 0x80 | (code >> 6 & 0x3F) : 0xC0 | code >> 6);
    put(code >= 0x80 ? 0x80 | (code & 0x3F) : code);
  }
  return result;
}

std::string decode(ByteView file) {
  const std::string_view raw = as_text(file);
  if (raw.starts_with("\xFE\xFF") || raw.starts_with('\0')) return from_utf16(file, true);
  return raw.starts_with("\xFF\xFE") || raw.find('\0') == 1 ? from_utf16(file, false) : std::string(raw);
}

// Takes one row from the front of `rest`. A quoted cell may hold separators and line ends.
std::vector<std::string> take_row(std::string_view& rest, char separator, int& line) {
  std::vector<std::string> cells(1);
  size_t unquoted_bytes = 0;
  while (!rest.empty()) {
    const char letter = rest.front();
    rest.remove_prefix(1);
    if (letter == '\n') break;
    if (++unquoted_bytes > kMaxRowBytes)
      fail("line ", line, " is longer than the limit of ", kMaxRowBytes, " bytes");
    // From the back, so that a run of quotes does not go over the cell again and again.
    const bool opens = letter == '"' && cells.back().find_last_not_of(" \t\r\n") == std::string::npos;
    const size_t close = opens ? rest.find('"') : std::string_view::npos;
    if (close != std::string_view::npos) {
      cells.back() = rest.substr(0, close);
      line += static_cast<int>(std::ranges::count(cells.back(), '\n'));
      rest.remove_prefix(close + 1);
    } else if (letter != separator && (separator != ' ' || letter != '\t')) {
      cells.back() += letter;
    } else if (separator != ' ' || !cells.back().empty()) {
      cells.emplace_back();
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

}  // namespace

std::string plain_text(ByteView file) {
  const std::string decoded = decode(file);
  std::string result;
  for (std::string_view rest = decoded; !rest.empty();) {
    const auto* form =
        std::ranges::find_if(kPlainForms, [&](const auto& each) { return rest.starts_with(each.first); });
    const bool is_plain = form == std::end(kPlainForms);
    result += is_plain ? rest.substr(0, 1) : form->second;
    rest.remove_prefix(is_plain ? 1 : form->first.size());
  }
  return result;
}

std::vector<TableLine> split_table(std::string_view content, char separator) {
  std::vector<TableLine> lines;
  for (int line = 1; !content.empty(); ++line) {
    TableLine row{line, {}};
    row.cells = take_row(content, separator, line);
    if (!row.cells.empty()) lines.push_back(std::move(row));
  }
  return lines;
}

std::optional<double> parse_cell(std::string cell) {
  // A spreadsheet marks a number that is kept as text with an apostrophe.
  if (cell.starts_with('\'')) cell.erase(0, 1);
  if (cell.starts_with('+')) cell.erase(0, 1);
  std::ranges::replace(cell, ',', '.');
  const std::optional<double> number = parse_number<double>(cell);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

}  // namespace midframe::tool
