#include "support/table.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <boost/tokenizer.hpp>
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

// RapidJSON's stream takes the encoding from the byte-order mark. UTF-8 is copied unchecked, so that a
// title in another 8-bit encoding does no harm.
std::string decode(ByteView file) {
  rapidjson::MemoryStream bytes(reinterpret_cast<const char*>(file.data()), file.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> encoded(bytes);
  rapidjson::StringBuffer decoded;
  while (encoded.Peek() != 0 || bytes.Tell() < file.size()) {
    if (encoded.GetType() == rapidjson::kUTF8) {
      decoded.Put(static_cast<char>(encoded.Take()));
    } else {
      rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>::Transcode(encoded, decoded);
    }
  }
  return {decoded.GetString(), decoded.GetSize()};
}

// A row is one line, or several where a quoted cell holds line ends. A quote inside a cell is an inch mark.
size_t row_length(std::string_view rest, char separator) {
  for (size_t start = 0;;) {
    const size_t end = std::min(rest.find('\n', start), rest.size());
    if (std::ranges::count(rest.substr(start, end - start), '"') % 2 == 0) return end;
    const size_t open = rest.rfind('"', end);
    const size_t close = rest.find('"', end);
    const bool opens_cell = open == 0 || rest[open - 1] == separator || rest[open - 1] == ' ';
    if (!opens_cell || close == std::string_view::npos) return end;
    start = close + 1;
  }
}

TableLine split_row(int number, std::string_view row, char separator) {
  const boost::escaped_list_separator<char> dialect("", separator == ' ' ? " \t" : std::string(1, separator),
                                                    "\"");
  TableLine line{.number = number};
  for (const std::string& cell :
       boost::tokenizer<boost::escaped_list_separator<char>, std::string_view::const_iterator>(
           row.begin(), row.end(), dialect))
    line.cells.emplace_back(trimmed(cell));
  if (separator == ' ') std::erase(line.cells, "");
  while (!line.cells.empty() && line.cells.back().empty()) {
    line.cells.pop_back();
    line.ends_with_empty_cell = true;
  }
  return line;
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
  for (int line = 1; !content.empty();) {
    const std::string_view row = content.substr(0, row_length(content, separator));
    if (row.size() > kMaxRowBytes)
      fail("line ", line, " is longer than the limit of ", kMaxRowBytes, " bytes");
    if (TableLine cells = split_row(line, row, separator); !cells.cells.empty())
      lines.push_back(std::move(cells));
    line += 1 + static_cast<int>(std::ranges::count(row, '\n'));
    content.remove_prefix(std::min(row.size() + 1, content.size()));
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
