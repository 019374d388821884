// Radiance pictures (Ward, "Real Pixels", Graphics Gems II): three mantissas and a shared exponent a pixel.
#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "image/codecs.h"
#include "image/color.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

using Rgbe = std::array<uint8_t, 4>;

// A header keeps the commands that made the picture, which can name hundreds of files.
constexpr size_t kMaxLineBytes = 65536;

class Reader {
 public:
  explicit Reader(ByteView file) : rest_(as_text(file)) {}

  std::string_view line() {
    const size_t end = rest_.substr(0, kMaxLineBytes + 1).find('\n');
    if (end == std::string_view::npos && rest_.size() > kMaxLineBytes)
      fail("a line of the Radiance header is longer than the limit of ", kMaxLineBytes, " bytes");
    if (end == std::string_view::npos) fail("the Radiance file is truncated in its header");
    const std::string_view whole = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return whole.substr(0, whole.find_last_not_of(" \t\r") + 1);
  }
  uint8_t byte() {
    if (rest_.empty()) fail("the Radiance file is truncated");
    const auto value = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return value;
  }
  Rgbe pixel() { return {byte(), byte(), byte(), byte()}; }

 private:
  std::string_view rest_;
};

struct Layout {
  Window window;
  bool bottom_up;
  bool right_to_left;
  std::optional<Primaries> primaries;
  double pixel_height;  // for a width of 1
  Calibration calibration;
};

// Passes over nonsense, such as the 0 that some writers give for no exposure, or a product beyond a float.
void multiply_by_next(double& product, std::istream& values) {
  if (double factor = 1; values >> factor && factor > 0 && std::abs(std::log10(product * factor)) < 30)
    product *= factor;
}

Calibration calibration_of(double exposure, const std::array<double, 3>& correction) {
  constexpr double kLumensInAWatt = 179;  // Radiance's own figure for white light
  Calibration calibration;
  if (exposure != 1) calibration.white_luminance = kLumensInAWatt / exposure;
  if (correction != std::array{1.0, 1.0, 1.0})
    calibration.color_correction = text("COLORCORR=", correction[0], ' ', correction[1], ' ', correction[2]);
  return calibration;
}

// EXPOSURE and COLORCORR are factors that the pixels already have. As in Radiance's own converters, the
// pixels keep them, and so look as they were meant to.
Layout read_header(Reader& reader) {
  double exposure = 1;
  std::array correction{1.0, 1.0, 1.0};
  std::optional<Primaries> primaries;
  double pixel_height = 1;
  for (std::string_view line = reader.line(); !line.empty(); line = reader.line()) {
    if (line.starts_with("FORMAT=") && !line.ends_with("32-bit_rle_rgbe")) {
      fail("only RGB Radiance files are supported, not ", line);
    }
    std::istringstream values{std::string(line.substr(line.find('=') + 1))};
    if (line.starts_with("PIXASPECT=")) multiply_by_next(pixel_height, values);
    if (line.starts_with("EXPOSURE=")) multiply_by_next(exposure, values);
    if (line.starts_with("COLORCORR=")) {
      for (double& factor : correction) multiply_by_next(factor, values);
    }
    if (line.starts_with("PRIMARIES=")) {
      for (float& value : primaries.emplace()) values >> value;
    }
  }
  std::istringstream resolution{std::string(reader.line())};
  std::string rows;
  std::string columns;
  int64_t height = 0;
  int64_t width = 0;
  if (!(resolution >> rows >> height >> columns >> width)) fail("the Radiance header has no valid size");
  if ((rows != "-Y" && rows != "+Y") || (columns != "+X" && columns != "-X")) {
    fail("only Radiance files stored row by row are supported, not ", rows, ' ', columns);
  }
  return {checked_window(width, height),       rows == "+Y", columns == "-X", primaries, pixel_height,
          calibration_of(exposure, correction)};
}

// Each component on its own, as runs and literal stretches.
void read_component_runs(Reader& reader, std::span<Rgbe> row) {
  constexpr size_t kRunFlag = 128;
  for (size_t component = 0; component < 4; ++component) {
    for (size_t x = 0; x < row.size();) {
      const size_t code = reader.byte();
      const bool is_run = code > kRunFlag;
      const size_t count = is_run ? code - kRunFlag : code;
      if (count == 0 || count > row.size() - x)
        fail("the Radiance file is damaged: a run does not fit its row");
      const uint8_t repeated = is_run ? reader.byte() : 0;
      for (Rgbe& pixel : row.subspan(x, count)) pixel[component] = is_run ? repeated : reader.byte();
      x += count;
    }
  }
}

// Whole pixels. (1, 1, 1, n) repeats the one before, and a second such mark counts in 256s.
void read_whole_pixels(Reader& reader, Rgbe pixel, std::span<Rgbe> row) {
  int shift = 0;
  for (size_t x = 0;; pixel = reader.pixel()) {
    if (pixel[0] == 1 && pixel[1] == 1 && pixel[2] == 1) {
      const size_t count = size_t{pixel[3]} << shift;
      if (x == 0 || shift > 8 || count > row.size() - x) {
        fail("the Radiance file is damaged: a run does not fit its row");
      }
      std::ranges::fill(row.subspan(x, count), row[x - 1]);
      x += count;
      shift += 8;
    } else {
      row[x++] = pixel;
      shift = 0;
    }
    if (x == row.size()) return;
  }
}

void read_row(Reader& reader, std::span<Rgbe> row) {
  const Rgbe first = reader.pixel();
  const bool width_allows_runs = row.size() >= 8 && row.size() < 0x8000;
  if (width_allows_runs && first[0] == 2 && first[1] == 2 && first[2] < 0x80) {
    if (size_t{first[2]} * 256 + first[3] != row.size()) {
      fail("the Radiance file is damaged: a row has another width than the image");
    }
    read_component_runs(reader, row);
  } else {
    read_whole_pixels(reader, first, row);
  }
}

}  // namespace

void check_radiance_header(ByteView start) {
  Reader reader(start);
  read_header(reader);
}

Image decode_radiance(ByteView file) {
  Reader reader(file);
  const Layout layout = read_header(reader);
  std::vector<Rgbe> row(layout.window.width);
  // A dry run first, so that a short file with a large size in its header allocates nothing.
  Reader rehearsal = reader;
  for (int y = 0; y < layout.window.height; ++y) read_row(rehearsal, row);

  Image image{.format = FileFormat::kRadiance};
  Part& part = image.parts.emplace_back(make_flat_part(layout.window, 3, SampleType::kFloat));
  if (layout.primaries) part.color = color_space_of(part, *layout.primaries, kLinearTransfer);
  part.density = checked_density(layout.pixel_height, 1, false);
  part.calibration = layout.calibration;
  std::vector<float> values(row.size() * 3);
  for (int y = 0; y < layout.window.height; ++y) {
    read_row(reader, row);
    if (layout.right_to_left) std::ranges::reverse(row);
    for (size_t x = 0; x < row.size(); ++x) {
      // The exponent has a bias of 128, and a mantissa counts 256ths.
      const float unit = row[x][3] == 0 ? 0 : std::ldexp(1.0F, row[x][3] - 136);
      for (size_t c = 0; c < 3; ++c) values[x * 3 + c] = row[x][c] * unit;
    }
    set_row(part, layout.bottom_up ? layout.window.height - 1 - y : y,
            reinterpret_cast<const std::byte*>(values.data()));
  }
  return image;
}

}  // namespace midframe::tool
