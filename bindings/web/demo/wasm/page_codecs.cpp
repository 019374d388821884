#include "page_codecs.h"

#include "image/codecs.h"
#include "image/color_tags.h"
#include "image/orientation.h"
#include "image/resize.h"
#include "support/failure.h"
#include "support/input_file.h"

namespace midframe::tool {

using emscripten::val;

struct ExrHeader {
  val decoded;  // the page's `DecodedPart`
  Window display;
};

namespace {

val page_codecs;
val file_being_read;

Bytes bytes_from(const val& array) {
  Bytes bytes(array["length"].as<size_t>());
  view_for_page(bytes).call<void>("set", array);
  return bytes;
}

Window window_from(const val& given) {
  Window window = checked_window(given["width"].as<int>(), given["height"].as<int>());
  window.x = given["x"].as<int>();
  window.y = given["y"].as<int>();
  return window;
}

Bytes bytes_if_any(const val& array) { return array.isUndefined() ? Bytes() : bytes_from(array); }

ExrColorTags color_tags_from(const val& part) {
  const val numbers = part["colorTags"]["chromaticities"];
  ExrColorTags tags{part["colorTags"]["interopId"].as<std::string>(),
                    part["colorTags"]["ocioName"].as<std::string>()};
  if (!numbers.isUndefined())
    std::ranges::copy(emscripten::vecFromJSArray<float>(numbers), tags.chromaticities.emplace().begin());
  return tags;
}

Bytes profile_being_read() {
  return icc_being_read().isUndefined() ? Bytes() : bytes_from(icc_being_read()["bytes"]);
}

Image decode_raster(FileFormat format) {
  const val given = file_being_read["raster"];
  Image image{.format = format, .orientation = given["orientation"].as<int>()};
  Part& part = image.parts.emplace_back(make_flat_part(
      checked_window(given["width"].as<int>(), given["height"].as<int>()), given["channels"].as<size_t>(),
      given["depth"].as<int>() == 16 ? SampleType::kUint16 : SampleType::kUint8));
  const Bytes samples = bytes_from(given["samples"]);
  if (samples.size() != row_bytes(part) * part.window.height) fail("the file is damaged");
  for (int y = 0; y < part.window.height; ++y) set_row(part, y, &samples[y * row_bytes(part)]);
  return image;
}

Density density_being_read() {
  const val given = file_being_read["raster"]["density"];
  if (given.isUndefined()) return {};
  const auto inches = given["inches"].as<double>();
  const double unit = inches > 0 ? inches : 1;
  return checked_density(given["x"].as<double>() / unit, given["y"].as<double>() / unit, inches > 0);
}

val channel_for_page(const Channel& channel) {
  val result = val::object();
  result.set("name", channel.name);
  result.set("pixelType", channel.type == SampleType::kUint32 ? 0
                          : channel.type == SampleType::kHalf ? 1
                                                              : 2);
  result.set("samples", view_for_page(channel.samples).call<val>("slice"));
  return result;
}

// As write_smaller_levels: only a channel that has changed is reduced anew.
val levels_for_page(const Part& part) {
  if (!part.exr_header) return val::array();
  const val& decoded = part.exr_header->decoded;
  val levels = val::global("structuredClone")(decoded["levels"]);
  for (size_t c = 0; c < part.channels.size() && levels["length"].as<size_t>() > 0; ++c) {
    if (part.channels[c].samples == bytes_from(decoded["channels"][c]["samples"])) continue;
    for (const val& level : levels)
      level["channels"].set(c, channel_for_page(reduced_channel(part, c, window_from(level["window"]))));
  }
  return levels;
}

[[noreturn]] void refuse_format() { fail("the page has no codec for this format"); }

}  // namespace

void use_codecs(const val& codecs) { page_codecs = codecs; }

val icc_being_read() { return file_being_read["raster"]["icc"]; }

val to_page(const Window& window) {
  val result = val::object();
  result.set("x", window.x);
  result.set("y", window.y);
  result.set("width", window.width);
  result.set("height", window.height);
  return result;
}

Bytes read_file(const std::filesystem::path& path, uint64_t /*max_bytes*/,
                const std::function<void(ByteView)>& /*check_header*/) {
  file_being_read = page_codecs.call<val>("read", path.string());
  return bytes_from(file_being_read["bytes"]);
}

Image decode_exr(ByteView /*file*/) {
  Image image;
  for (const val& given : file_being_read["parts"]) {
    Part& part = image.parts.emplace_back(
        Part{.name = given["name"].as<std::string>(),
             .window = window_from(given["window"]),
             .exr_header = std::make_shared<ExrHeader>(given, window_from(given["display"])),
             .density = checked_density(1, given["pixelAspect"].as<double>(), false),
             .views = emscripten::vecFromJSArray<std::string>(given["views"]),
             .data_prefixes = emscripten::vecFromJSArray<std::string>(given["dataPrefixes"])});
    for (const val& channel : given["channels"]) {
      constexpr SampleType kTypes[] = {SampleType::kUint32, SampleType::kHalf, SampleType::kFloat};
      part.channels.push_back({.name = channel["name"].as<std::string>(),
                               .type = kTypes[channel["pixelType"].as<int>()],
                               .samples = bytes_from(channel["samples"])});
    }
    if (!part.channels.empty())
      part.color =
          exr_color_space(part, color_tags_from(given), color_tags_from(file_being_read["parts"][0]));
  }
  return image;
}

Bytes encode_exr(const Image& image, const std::string& /*compression*/) {
  const val parts = val::array();
  for (const Part& part : image.parts) {
    const val channels = val::array();
    for (const Channel& channel : part.channels) channels.call<void>("push", channel_for_page(channel));
    val one = val::object();
    one.set("window", to_page(part.window));
    one.set("channels", channels);
    if (part.exr_header) one.set("attributes", part.exr_header->decoded["attributes"]);
    one.set("levels", levels_for_page(part));
    one.set("pixelAspect", part.density.pixel_aspect());
    one.set("whiteLuminance", part.calibration.white_luminance);
    one.set("comments", part.calibration.color_correction);
    parts.call<void>("push", one);
  }
  return bytes_from(page_codecs.call<val>("encodeExr", parts));
}

Window display_window(const Part& part) { return part.exr_header ? part.exr_header->display : part.window; }

Image decode_png(ByteView /*file*/) {
  Image image = decode_raster(FileFormat::kPng);
  image.metadata = bytes_from(file_being_read["raster"]["chunks"]);
  const val bodies = file_being_read["raster"]["bodies"];
  Part& part = image.parts.front();
  part.density = density_being_read();
  part.color = png_color_space(part, {.codes = bytes_if_any(bodies["cICP"]),
                                      .profile = profile_being_read(),
                                      .says_srgb = !bodies["sRGB"].isUndefined(),
                                      .chromaticities = bytes_if_any(bodies["cHRM"]),
                                      .gamma = bytes_if_any(bodies["gAMA"])});
  return image;
}

Image decode_jpeg(ByteView /*file*/) {
  Image image = decode_raster(FileFormat::kJpeg);
  Part& part = image.parts.front();
  // The browser has turned it upright, and a decoder gives what is stored.
  turn_back(part, image.orientation);
  part.density = density_being_read();
  part.color = color_space_of_profile(part, profile_being_read());
  return image;
}

Bytes encode_png(const Image& image) {
  const Part& part = image.parts.front();
  Bytes samples(row_bytes(part) * part.window.height);
  for (int y = 0; y < part.window.height; ++y) get_row(part, y, &samples[y * row_bytes(part)]);
  val png = to_page(part.window);
  png.set("channels", part.channels.size());
  png.set("depth", 8 * size_of(part.channels.front().type));
  png.set("samples", view_for_page(samples).call<val>("slice"));
  png.set("chunks", view_for_page(image.metadata).call<val>("slice"));
  if (image.metadata.empty() && part.density != Density()) {
    constexpr double kInchesInAMetre = 100 / kCentimetresInAnInch;
    const Density whole = in_whole_numbers(part.density, kInchesInAMetre, INT32_MAX);
    val density = val::object();
    density.set("x", whole.x);
    density.set("y", whole.y);
    density.set("inches", whole.is_per_inch ? kInchesInAMetre : 0);
    png.set("density", density);
  }
  const bool needs_profile = image.metadata.empty() && part.color && !part.color->profile.empty();
  const val profile =
      needs_profile ? view_for_page(part.color->profile).call<val>("slice") : val::undefined();
  return bytes_from(page_codecs.call<val>("encodePng", png, profile));
}

// The page refuses deep parts, writes nothing lossy, and has checked each header.
bool is_deep(const Part& /*part*/) { return false; }
std::optional<std::string> find_data_spared(const Image& /*image*/, const std::string& /*compression*/) {
  return std::nullopt;
}
void check_exr_header(ByteView /*start*/) {}
void check_png_header(ByteView /*start*/) {}
void check_jpeg_header(ByteView /*start*/) {}

Bytes encode_jpeg(const Image& /*image*/) { refuse_format(); }
void check_tiff_header(ByteView /*start*/) { refuse_format(); }
Image decode_tiff(ByteView /*bytes*/) { refuse_format(); }
Bytes encode_tiff(const Image& /*image*/) { refuse_format(); }

}  // namespace midframe::tool
