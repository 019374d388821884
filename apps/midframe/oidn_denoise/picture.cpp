#include "oidn_denoise/picture.h"

#include <Imath/half.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "image/codecs.h"
#include "image/color.h"
#include "image/flat_image.h"
#include "image/formats.h"
#include "support/failure.h"
#include "support/input_file.h"

namespace midframe::tool {
namespace {

// The letter after "P" for one, two and three floats, then for as many halves.
constexpr std::string_view kMapTags = "f=Fh:H";

size_t sample_bytes(const LoadedImage& picture) {
  return picture.has_halves ? sizeof(uint16_t) : sizeof(float);
}

std::string extension_of(const std::string& path) {
  return lower_case(std::filesystem::path(path).extension().string());
}

// Portable maps store the bottom row first.
void flip(Pixels& pixels) {
  const auto row = [&](int y) { return pixels.values.begin() + int64_t{y} * pixels.width * pixels.channels; };
  for (int y = 0; y < pixels.height / 2; ++y)
    std::swap_ranges(row(y), row(y + 1), row(pixels.height - 1 - y));
}

// Open Image Denoise's own variants of PFM: two channels, and halves.
bool is_map_variant(ByteView file) {
  const std::string_view start = as_text(file);
  return start.size() > 2 && start[0] == 'P' && kMapTags.find(start[1]) != std::string_view::npos &&
         trimmed(start.substr(2, 1)).empty() && !is_image(file);
}

LoadedImage decode_map_variant(ByteView file) {
  const auto kind = static_cast<int>(kMapTags.find(as_text(file)[1]));
  LoadedImage picture{{.channels = kind % 3 + 1}, kind >= 3};
  const auto [window, scale, samples] =
      find_portable_map(file, picture.pixels.channels * sample_bytes(picture));
  if (scale > 0) fail("the scale must be negative, which means little-endian");
  picture.pixels.width = window.width;
  picture.pixels.height = window.height;
  picture.set_samples(samples);
  for (float& value : picture.pixels.values) value *= -scale;
  flip(picture.pixels);
  return picture;
}

LoadedImage first_layer(const Image& image, IntegerCoding coding) {
  const std::vector<Layer> layers = list_layers(image);
  if (layers.empty()) fail("has no colour or grey layer; ", describe_layers(image));
  const Layer& layer = layers.front();
  LoadedImage picture{load_pixels(image, layer, coding, false),
                      sample_type_of(image, layer) == SampleType::kHalf, outline_of(image, layer)};
  if (layer.components.size() == 1) {
    std::vector<float>& values = picture.pixels.values;
    for (size_t i = 0; i < values.size() / 3; ++i) values[i] = values[3 * i];
    values.resize(values.size() / 3);
    picture.pixels.channels = 1;
  }
  return picture;
}

// For the portable formats, which cannot state a colour space.
LoadedImage in_rec709(LoadedImage picture, IntegerCoding coding) {
  Part& source = picture.source.parts.front();
  if (coding == IntegerCoding::kSrgb && picture.pixels.channels == 3)
    convert_to_rec709(picture.pixels, source);
  source.color.reset();
  return picture;
}

Bytes encode_map(LoadedImage picture, bool as_halves) {
  picture.has_halves = as_halves;
  flip(picture.pixels);
  const char tag = kMapTags[picture.pixels.channels - 1 + (as_halves ? 3 : 0)];
  Bytes file;
  append(file, as_bytes(text('P', tag, '\n', picture.pixels.width, ' ', picture.pixels.height, "\n-1.0\n")));
  append(file, picture.samples());
  return file;
}

Image flat_image(const LoadedImage& picture, FileFormat format, SampleType type, IntegerCoding coding) {
  const Pixels& pixels = picture.pixels;
  if (pixels.channels == 2) fail("two channels can be written only as PFM or PHM");
  Pixels colour{pixels.width, pixels.height};
  for (const float value : pixels.values)
    colour.values.insert(colour.values.end(), 3 / pixels.channels, value);
  return make_flat_image(std::move(colour), picture.source,
                         {format, static_cast<size_t>(pixels.channels), type, coding});
}

Bytes encode_ppm(const LoadedImage& picture, IntegerCoding coding) {
  const Pixels& pixels = picture.pixels;
  const Part part = flat_image(picture, FileFormat::kPng, SampleType::kUint8, coding).parts.front();
  const std::string header =
      text(pixels.channels == 1 ? "P5\n" : "P6\n", pixels.width, ' ', pixels.height, "\n255\n");
  Bytes file(header.size() + pixels.values.size());
  std::ranges::copy(as_bytes(header), file.begin());
  for (int y = 0; y < pixels.height; ++y) get_row(part, y, &file[header.size() + y * row_bytes(part)]);
  return file;
}

}  // namespace

Bytes LoadedImage::samples() const {
  Bytes bytes(pixels.values.size() * sample_bytes(*this));
  if (!has_halves) std::memcpy(bytes.data(), pixels.values.data(), bytes.size());
  for (size_t i = 0; has_halves && i < pixels.values.size(); ++i) {
    const uint16_t bits = imath_float_to_half(pixels.values[i]);
    std::memcpy(&bytes[i * sizeof(bits)], &bits, sizeof(bits));
  }
  return bytes;
}

void LoadedImage::set_samples(ByteView bytes) {
  const size_t size = sample_bytes(*this);
  pixels.values.resize(bytes.size() / size);
  for (size_t i = 0; i < pixels.values.size(); ++i) {
    const std::byte* sample = &bytes[i * size];
    pixels.values[i] =
        has_halves ? imath_half_to_float(read_native<uint16_t>(sample)) : read_native<float>(sample);
  }
}

LoadedImage read_picture(const std::string& path, IntegerCoding coding) {
  const Bytes file = read_file(path, kMaxImageBytes, [](ByteView start) {
    if (!is_map_variant(start)) check_image_header(start);
  });
  return naming_failures(path, [&] {
    return is_map_variant(file) ? decode_map_variant(file) : first_layer(decode_image(file), coding);
  });
}

void check_picture_extension(const std::string& path) {
  if (extension_of(path) != ".phm" && extension_of(path) != ".ppm" && !writable_format_of(path))
    fail(path, ": the output must end in .pfm, .phm, .ppm, .exr, .png, .jpg, .jpeg, .tif or .tiff");
}

Bytes encode_picture(const LoadedImage& picture, const std::string& path, IntegerCoding coding) {
  return naming_failures(path, [&] {
    const std::string extension = extension_of(path);
    if (extension == ".pfm" || extension == ".phm")
      return encode_map(in_rec709(picture, coding), extension == ".phm");
    if (extension == ".ppm") return encode_ppm(in_rec709(picture, coding), coding);
    const FileFormat format = writable_format_of(path).value();
    const SampleType computed = picture.has_halves ? SampleType::kHalf : SampleType::kFloat;
    const SampleType stored = picture.source.parts.front().channels.front().type;
    const SampleType type = output_type(format, format == FileFormat::kExr ? computed : stored, 0);
    return encode_image(flat_image(picture, format, type, coding));
  });
}

}  // namespace midframe::tool
