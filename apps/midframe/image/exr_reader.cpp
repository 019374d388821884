#include <IexBaseExc.h>
#include <ImfChannelList.h>
#include <ImfInputPart.h>
#include <ImfMultiPartInputFile.h>
#include <ImfStandardAttributes.h>
#include <ImfThreading.h>

#ifdef MIDFRAME_HAS_OPENJPH
#include <openjph/ojph_message.h>
#endif

#include <thread>

#include "image/codecs.h"
#include "image/color_tags.h"
#include "image/exr_file.h"

namespace midframe::tool {
namespace {

SampleType sample_type(Imf::PixelType type) {
  return type == Imf::HALF    ? SampleType::kHalf
         : type == Imf::FLOAT ? SampleType::kFloat
                              : SampleType::kUint32;
}

size_t stored_bytes(const Window& window, const Channel& channel) {
  return stored_row_bytes(window, channel) * (window.height / channel.y_sampling);
}

std::string text_attribute(const Imf::Header& header, const char* name) {
  const auto* attribute = header.findTypedAttribute<Imf::StringAttribute>(name);
  return attribute == nullptr ? "" : attribute->value();
}

ExrColorTags color_tags_of(const Imf::Header& header) {
  ExrColorTags tags{text_attribute(header, "colorInteropID"), text_attribute(header, "arnold/color_space")};
  if (tags.ocio_name.empty()) tags.ocio_name = text_attribute(header, "unreal/colorSpace/destination");
  if (Imf::hasChromaticities(header)) {
    const auto& [red, green, blue, white] = Imf::chromaticities(header);
    tags.chromaticities = Primaries{red.x, red.y, green.x, green.y, blue.x, blue.y, white.x, white.y};
  }
  return tags;
}

std::vector<std::string> views_of(const Imf::Header& header) {
  std::vector<std::string> views;
  if (Imf::hasMultiView(header)) views = Imf::multiView(header);
  if (const std::string own = text_attribute(header, "view"); !own.empty()) views.insert(views.begin(), own);
  return views;
}

// Renderers name the Cryptomatte layers in their own part, or in the first.
std::vector<std::string> data_prefixes_of(const Imf::Header& own, const Imf::Header& first) {
  if (text_attribute(own, "colorInteropID") == "data") return {""};
  std::vector<std::string> prefixes;
  for (const Imf::Header* header : {&own, &first}) {
    for (auto entry = header->begin(); entry != header->end(); ++entry) {
      const std::string_view key = entry.name();
      if (!key.starts_with("cryptomatte/") || !key.ends_with("/name")) continue;
      const std::string name = text_attribute(*header, entry.name());
      // Its levels are numbered from 00.
      for (const char* rest : {".", "0", "1"}) prefixes.push_back(name + rest);
      if (own.hasName() && (own.name() == name || own.name().starts_with(name + '0'))) return {""};
    }
  }
  return prefixes;
}

Part describe_part(const Imf::Header& header, const Imf::Header& first) {
  Part part{.name = header.hasName() ? header.name() : "",
            .exr_header = std::make_shared<ExrHeader>(ExrHeader{header})};
  if (is_deep(header)) return part;
  const Imath::Box2i& box = header.dataWindow();
  part.window = checked_window(int64_t{box.max.x} - box.min.x + 1, int64_t{box.max.y} - box.min.y + 1);
  part.window.x = box.min.x;
  part.window.y = box.min.y;
  header.sanityCheck(header.hasTileDescription());  // The sampling must divide the window.
  for (auto entry = header.channels().begin(); entry != header.channels().end(); ++entry) {
    const Imf::Channel& channel = entry.channel();
    part.channels.push_back({entry.name(), sample_type(channel.type), channel.xSampling, channel.ySampling});
  }
  if (!part.channels.empty())
    part.color = exr_color_space(part, color_tags_of(part.exr_header->attributes), color_tags_of(first));
  part.density = checked_density(1, header.pixelAspectRatio(), false);
  if (Imf::hasWhiteLuminance(header)) part.calibration.white_luminance = Imf::whiteLuminance(header);
  part.views = views_of(header);
  part.data_prefixes = data_prefixes_of(header, first);
  return part;
}

Image describe_parts(const Imf::MultiPartInputFile& input) {
  Image image{.format = FileFormat::kExr};
  uint64_t total_bytes = 0;
  for (int i = 0; i < input.parts(); ++i) {
    const Part& part = image.parts.emplace_back(describe_part(input.header(i), input.header(0)));
    for (const Channel& channel : part.channels) {
      total_bytes += stored_bytes(part.window, channel);
      if (total_bytes > kMaxImageBytes) fail("its pixels exceed the limit of ", megabytes(kMaxImageBytes));
    }
  }
  if (std::ranges::all_of(image.parts, [](const Part& part) { return is_deep(part); }))
    fail("deep EXR is not supported; flatten the image first");
  return image;
}

// The HTJ2K codec prints its complaints by itself, some of them among the JSON on standard output.
void silence_htj2k() {
#ifdef MIDFRAME_HAS_OPENJPH
  static std::once_flag once;
  std::call_once(once, [] {
    ojph::set_info_stream(nullptr);
    ojph::set_warning_stream(nullptr);
    ojph::set_error_stream(nullptr);
  });
#endif
}

Image read_parts(Imf::MultiPartInputFile& input, ByteView file) {
  Image image = describe_parts(input);
  for (int i = 0; i < input.parts(); ++i) {
    if (!input.partComplete(i)) fail("the EXR file is truncated, or still being written");
  }
  silence_htj2k();
  std::shared_ptr<const Bytes> kept_file;
  for (int i = 0; i < input.parts(); ++i) {
    Part& part = image.parts[i];
    if (is_deep(input.header(i)) || has_levels(input.header(i))) {
      if (!kept_file) kept_file = std::make_shared<Bytes>(file.begin(), file.end());
      part.exr_header = std::make_shared<ExrHeader>(ExrHeader{input.header(i), kept_file});
    }
    if (is_deep(part)) continue;
    for (Channel& channel : part.channels) channel.samples.resize(stored_bytes(part.window, channel));
    Imf::InputPart reader(input, i);
    reader.setFrameBuffer(frame_buffer_of(part));
    reader.readPixels(part.window.y, part.window.y + part.window.height - 1);
    convert_luminance_chroma(part, file, i);
  }
  return image;
}

}  // namespace

void check_exr_header(ByteView start) {
  ExrSource source(start, ExrSource::Extent::kStart);
  try {
    describe_parts(Imf::MultiPartInputFile("input", source.context()));
  } catch (const Iex::BaseExc& error) {
    // A Cryptomatte manifest can make a sound header longer than that.
    if (!source.ran_out()) source.refuse(error);
  }
}

Image decode_exr(ByteView file) {
  ExrSource source(file, ExrSource::Extent::kWholeFile);
  try {
    Imf::MultiPartInputFile input("input", source.context());
    return read_parts(input, file);
  } catch (const Iex::BaseExc& error) {
    source.refuse(error);
  }
}

bool is_deep(const Part& part) { return part.exr_header && is_deep(part.exr_header->attributes); }

Window display_window(const Part& part) {
  if (!part.exr_header) return part.window;
  // OpenEXR keeps its corners within half the range of an int.
  const Imath::Box2i& box = part.exr_header->attributes.displayWindow();
  return {box.min.x, box.min.y, box.max.x - box.min.x + 1, box.max.y - box.min.y + 1};
}

void set_exr_threads(int count) {
  if (count == 0) count = static_cast<int>(std::thread::hardware_concurrency());
  // OpenEXR counts workers beside the calling thread, which only waits for them.
  Imf::setGlobalThreadCount(count > 1 ? count : 0);
}

}  // namespace midframe::tool
