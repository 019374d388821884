// Portable float maps: "PF" or "Pf", width, height, a scale whose sign gives the byte order, then rows from
// the bottom up.
#include <algorithm>
#include <bit>
#include <cmath>

#include "image/codecs.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";
constexpr bool kMachineIsLittleEndian = std::endian::native == std::endian::little;

// Leaves `rest` at the blank that ends the word.
std::string_view take_word(std::string_view& rest) {
  size_t start = rest.find_first_not_of(kBlanks);
  while (start != std::string_view::npos && rest[start] == '#') {
    start = rest.find_first_not_of(kBlanks, rest.find('\n', start));
  }
  const size_t end = rest.find_first_of(kBlanks, start);
  if (end == std::string_view::npos) fail("the PFM file is truncated in its header");
  const std::string_view word = rest.substr(start, end - start);
  rest.remove_prefix(end);
  return word;
}

template <class Number>
Number take_number(std::string_view& rest, const char* meaning) {
  std::string_view word = take_word(rest);
  if (word.starts_with('+')) word.remove_prefix(1);
  const std::optional<Number> number = parse_number<Number>(word);
  if (!number) fail("the PFM header has no valid ", meaning);
  return *number;
}

// One blank should end the header, but some writers leave a space or a CRLF. Samples may look like blanks,
// so a longer gap needs a file with room for it. Failing that, the first line shows which line end is in use.
ByteView find_samples(std::string_view rest, size_t size, bool uses_crlf) {
  size_t gap = uses_crlf && rest.starts_with("\r\n") ? 2 : 1;
  if (rest.size() < gap + size) {
    fail("the PFM file is truncated: it has ", rest.size() - gap, " of ", size, " bytes of pixels");
  }
  const size_t line_length = rest.find_first_not_of(" \t\r") + 1;
  if (line_length != 0 && line_length <= rest.size() - size && rest[line_length - 1] == '\n')
    gap = line_length;
  return as_bytes(rest.substr(gap, size));
}

struct Header {
  Window window;
  float scale;
  bool uses_crlf;
};

size_t count_channels(std::string_view file) {
  const std::string_view tag = take_word(file);
  if (tag != "PF" && tag != "Pf") fail("the PFM header does not begin with PF or Pf");
  return tag == "PF" ? 3 : 1;
}

Header take_header(std::string_view& rest) {
  take_word(rest);
  const bool uses_crlf = rest.starts_with("\r\n");
  const auto width = take_number<int64_t>(rest, "width");
  const auto height = take_number<int64_t>(rest, "height");
  const auto scale = take_number<float>(rest, "scale");
  if (scale == 0 || !std::isfinite(scale)) fail("the PFM header has no valid scale");
  return {checked_window(width, height), scale, uses_crlf};
}

}  // namespace

PortableMap find_portable_map(ByteView file, size_t pixel_bytes) {
  std::string_view rest = as_text(file);
  const auto [window, scale, uses_crlf] = take_header(rest);
  return {window, scale, find_samples(rest, window.pixel_count() * pixel_bytes, uses_crlf)};
}

void check_pfm_header(ByteView start) {
  std::string_view rest = as_text(start);
  count_channels(rest);
  take_header(rest);
}

Image decode_pfm(ByteView file) {
  const size_t channel_count = count_channels(as_text(file));
  const auto [window, scale, samples] = find_portable_map(file, channel_count * sizeof(float));

  Image image{.format = FileFormat::kPfm};
  Part& part = image.parts.emplace_back(make_flat_part(window, channel_count, SampleType::kFloat));
  std::vector<float> row(window.width * channel_count);
  const std::span<std::byte> raw = std::as_writable_bytes(std::span(row));
  for (int y = 0; y < window.height; ++y) {
    std::ranges::copy(samples.subspan(y * raw.size(), raw.size()), raw.begin());
    if ((scale < 0) != kMachineIsLittleEndian) {
      for (size_t i = 0; i < raw.size(); i += sizeof(float))
        std::ranges::reverse(raw.subspan(i, sizeof(float)));
    }
    if (std::abs(scale) != 1) {
      for (float& sample : row) sample *= std::abs(scale);
    }
    set_row(part, window.height - 1 - y, raw.data());
  }
  return image;
}

Bytes encode_pfm(const Image& image) {
  const Part& part = image.parts.front();
  const std::string header = text(part.channels.size() == 3 ? "PF\n" : "Pf\n", part.window.width, ' ',
                                  part.window.height, kMachineIsLittleEndian ? "\n-1.0\n" : "\n1.0\n");
  Bytes file(header.size() + row_bytes(part) * part.window.height);
  std::ranges::copy(as_bytes(header), file.begin());
  for (int y = 0; y < part.window.height; ++y) {
    get_row(part, part.window.height - 1 - y, file.data() + header.size() + y * row_bytes(part));
  }
  return file;
}

}  // namespace midframe::tool
