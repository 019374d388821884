#include "page_codecs.h"

#include "image/codecs.h"
#include "support/failure.h"
#include "support/input_file.h"

namespace midframe::tool {

using emscripten::val;

struct ExrHeader {
  val attributes;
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

[[noreturn]] void refuse_format() { fail("the page has no codec for this format"); }

}  // namespace

void use_codecs(const val& codecs) { page_codecs = codecs; }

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
             .exr_header = std::make_shared<ExrHeader>(given["attributes"], window_from(given["display"])),
             .views = emscripten::vecFromJSArray<std::string>(given["views"]),
             .data_prefixes = emscripten::vecFromJSArray<std::string>(given["dataPrefixes"])});
    for (const val& channel : given["channels"]) {
      constexpr SampleType kTypes[] = {SampleType::kUint32, SampleType::kHalf, SampleType::kFloat};
      part.channels.push_back({.name = channel["name"].as<std::string>(),
                               .type = kTypes[channel["pixelType"].as<int>()],
                               .samples = bytes_from(channel["samples"])});
    }
  }
  return image;
}

Bytes encode_exr(const Image& image, const std::string& /*compression*/) {
  const val parts = val::array();
  for (const Part& part : image.parts) {
    const val channels = val::array();
    for (const Channel& channel : part.channels) {
      val one = val::object();
      one.set("name", channel.name);
      one.set("pixelType", channel.type == SampleType::kUint32 ? 0
                           : channel.type == SampleType::kHalf ? 1
                                                               : 2);
      one.set("samples", view_for_page(channel.samples).call<val>("slice"));
      channels.call<void>("push", one);
    }
    val one = val::object();
    one.set("window", to_page(part.window));
    one.set("channels", channels);
    if (part.exr_header) one.set("attributes", part.exr_header->attributes);
    parts.call<void>("push", one);
  }
  return bytes_from(page_codecs.call<val>("encodeExr", parts));
}

Window display_window(const Part& part) { return part.exr_header ? part.exr_header->display : part.window; }

Image decode_png(ByteView /*file*/) {
  const val given = file_being_read["png"];
  Image image{.format = FileFormat::kPng, .metadata = bytes_from(given["chunks"])};
  Part& part = image.parts.emplace_back(make_flat_part(
      checked_window(given["width"].as<int>(), given["height"].as<int>()), given["channels"].as<size_t>(),
      given["depth"].as<int>() == 16 ? SampleType::kUint16 : SampleType::kUint8));
  const Bytes samples = bytes_from(given["samples"]);
  if (samples.size() != row_bytes(part) * part.window.height) fail("the PNG file is damaged");
  for (int y = 0; y < part.window.height; ++y) set_row(part, y, &samples[y * row_bytes(part)]);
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
  return bytes_from(page_codecs.call<val>("encodePng", png));
}

// The page refuses deep parts, writes nothing lossy, and has checked each header.
bool is_deep(const Part& /*part*/) { return false; }
std::optional<std::string> find_data_spared(const Image& /*image*/, const std::string& /*compression*/) {
  return std::nullopt;
}
void check_exr_header(ByteView /*start*/) {}
void check_png_header(ByteView /*start*/) {}

// The browser decodes JPEG, which then arrives as a PNG does.
void check_jpeg_header(ByteView /*start*/) { refuse_format(); }
Image decode_jpeg(ByteView /*file*/) { refuse_format(); }
Bytes encode_jpeg(const Image& /*image*/) { refuse_format(); }
void check_tiff_header(ByteView /*start*/) { refuse_format(); }
Image decode_tiff(ByteView /*bytes*/) { refuse_format(); }
Bytes encode_tiff(const Image& /*image*/) { refuse_format(); }

}  // namespace midframe::tool
