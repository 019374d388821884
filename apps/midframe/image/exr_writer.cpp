#include <IexBaseExc.h>
#include <ImfChannelList.h>
#include <ImfCompression.h>
#include <ImfDeepScanLineInputPart.h>
#include <ImfDeepScanLineOutputPart.h>
#include <ImfDeepTiledInputPart.h>
#include <ImfDeepTiledOutputPart.h>
#include <ImfIO.h>
#include <ImfMultiPartInputFile.h>
#include <ImfMultiPartOutputFile.h>
#include <ImfOutputPart.h>
#include <ImfStandardAttributes.h>
#include <ImfTiledOutputPart.h>

#include "image/codecs.h"
#include "image/color.h"
#include "image/exr_file.h"
#include "image/passes.h"

namespace midframe::tool {
namespace {

constexpr std::string_view kAttributesOfTheOldPixels[] = {
    "channels", "idManifest", "lineOrder", "originalDataWindow", "preview", "tiles", "type"};
constexpr std::string_view kAttributesOfTheOldNames[] = {"BlenderMultiChannel", "multiView", "name"};

// DWA takes these for colours by their names, and packs other channels without loss.
constexpr std::string_view kLossyInDwa[] = {"r",   "red",  "g", "grn", "green", "b",
                                            "blu", "blue", "y", "by",  "ry"};

class MemorySink : public Imf::OStream {
 public:
  explicit MemorySink(Bytes& file) : Imf::OStream("output"), file_(file) {}

  void write(const char* characters, int count) override {
    file_.resize(std::max<size_t>(file_.size(), position_ + count));
    std::copy_n(reinterpret_cast<const std::byte*>(characters), count, file_.data() + position_);
    position_ += count;
  }
  uint64_t tellp() override { return position_; }
  void seekp(uint64_t position) override { position_ = position; }

 private:
  Bytes& file_;
  uint64_t position_ = 0;
};

bool loses_bits(Imf::Compression compression, const Channel& channel) {
  if (!Imf::isLossyCompression(compression) || channel.type == SampleType::kUint32) return false;
  switch (compression) {
    case Imf::PXR24_COMPRESSION: return channel.type == SampleType::kFloat;
    case Imf::B44_COMPRESSION:
    case Imf::B44A_COMPRESSION: return channel.type == SampleType::kHalf;
    case Imf::DWAA_COMPRESSION:
    case Imf::DWAB_COMPRESSION:
      return std::ranges::count(kLossyInDwa, lower_case(channel.name.substr(channel.name.rfind('.') + 1))) >
             0;
    default: return true;
  }
}

// For each part, the first channel of data that this compression would change, or else null.
std::vector<const Channel*> data_at_risk(const Image& image, const std::string& name) {
  std::vector<const Channel*> found(image.parts.size());
  if (name.empty()) return found;
  Imf::Compression compression = Imf::ZIP_COMPRESSION;
  Imf::getCompressionIdFromName(name, compression);
  const Passes passes(image);
  for (size_t p = 0; p < found.size(); ++p) {
    const std::vector<Channel>& channels = image.parts[p].channels;
    for (size_t c = 0; c < channels.size() && found[p] == nullptr; ++c) {
      if (loses_bits(compression, channels[c]) && passes.is_data(p, c)) found[p] = &channels[c];
    }
  }
  return found;
}

Imf::Header new_header(const Part& part) {
  Imf::Header header(box_of(part.window), box_of(part.window),
                     static_cast<float>(part.density.pixel_aspect()));
  if (part.color && part.color->primaries) {
    const Primaries& xy = *part.color->primaries;
    Imf::addChromaticities(header, {{xy[0], xy[1]}, {xy[2], xy[3]}, {xy[4], xy[5]}, {xy[6], xy[7]}});
  }
  const auto& [white_luminance, color_correction] = part.calibration;
  if (white_luminance > 0) Imf::addWhiteLuminance(header, static_cast<float>(white_luminance));
  if (!color_correction.empty()) Imf::addComments(header, color_correction);
  return header;
}

Imf::Header header_for(const Part& part, const std::string& compression) {
  Imf::Header header = part.exr_header ? part.exr_header->attributes : new_header(part);
  if (is_deep(header)) return header;
  Imf::ChannelList channels;
  for (const Channel& channel : part.channels) {
    const Imf::Channel* original = header.channels().findChannel(channel.name);
    channels.insert(channel.name, {pixel_type(channel.type), channel.x_sampling, channel.y_sampling,
                                   original != nullptr && original->pLinear});
  }
  header.channels() = channels;
  if (!compression.empty()) {
    Imf::getCompressionIdFromName(compression, header.compression());
  } else if (Imf::isLossyCompression(header.compression())) {
    header.compression() = Imf::ZIP_COMPRESSION;
  }
  header.setType(is_tiled(header) ? Imf::TILEDIMAGE : Imf::SCANLINEIMAGE);
  header.erase("chunkCount");  // It depends on the compression.
  return header;
}

void copy_deep_part(Imf::MultiPartOutputFile& output, int index, ByteView file) {
  ExrSource source(file, ExrSource::Extent::kWholeFile);
  Imf::MultiPartInputFile input("input", source.context());
  if (output.header(index).type() == Imf::DEEPTILE) {
    Imf::DeepTiledInputPart reader(input, index);
    Imf::DeepTiledOutputPart(output, index).copyPixels(reader);
  } else {
    Imf::DeepScanLineInputPart reader(input, index);
    Imf::DeepScanLineOutputPart(output, index).copyPixels(reader);
  }
}

void write_part(Imf::MultiPartOutputFile& output, int index, const Part& part) {
  if (is_deep(output.header(index))) {
    copy_deep_part(output, index, *part.exr_header->file);
  } else if (is_tiled(output.header(index))) {
    Imf::TiledOutputPart writer(output, index);
    writer.setFrameBuffer(frame_buffer_of(part));
    writer.writeTiles(0, writer.numXTiles() - 1, 0, writer.numYTiles() - 1);
    if (has_levels(output.header(index))) write_smaller_levels(writer, part, index);
  } else {
    Imf::OutputPart writer(output, index);
    writer.setFrameBuffer(frame_buffer_of(part));
    writer.writePixels(part.window.height);
  }
}

}  // namespace

Bytes encode_exr(const Image& image, const std::string& compression) {
  Bytes file;
  try {
    std::vector<Imf::Header> headers;
    headers.reserve(image.parts.size());
    const std::vector<const Channel*> at_risk = data_at_risk(image, compression);
    for (size_t i = 0; i < image.parts.size(); ++i)
      headers.push_back(header_for(image.parts[i], at_risk[i] == nullptr ? compression : "zip"));
    // Parts that were resized may have rounded it differently.
    for (Imf::Header& header : headers) header.displayWindow() = headers.front().displayWindow();
    MemorySink sink(file);
    const auto count = static_cast<int>(headers.size());
    Imf::MultiPartOutputFile output(sink, headers.data(), count);  // Its destructor completes the file.
    for (int i = 0; i < count; ++i) write_part(output, i, image.parts[i]);
  } catch (const Iex::BaseExc& error) {
    fail("cannot encode as EXR: ", error.what());
  }
  return file;
}

std::optional<std::string> find_data_spared(const Image& image, const std::string& compression) {
  for (const Channel* channel : data_at_risk(image, compression)) {
    if (channel != nullptr) return channel->name;
  }
  return std::nullopt;
}

void inherit_exr_header(Part& part, const Part& original, bool keeps_names) {
  if (!original.exr_header) return;
  const Imf::Header& source = original.exr_header->attributes;
  const auto scaled = [&](const Imath::V2i& corner) {
    return Imath::V2i(static_cast<int>(int64_t{corner.x} * part.window.width / original.window.width),
                      static_cast<int>(int64_t{corner.y} * part.window.height / original.window.height));
  };
  const Imath::V2i origin = scaled(source.dataWindow().min);
  part.window.x = origin.x;
  part.window.y = origin.y;
  const Imath::V2i one(1);
  Imf::Header header;
  for (auto entry = source.begin(); entry != source.end(); ++entry) {
    const std::string_view name = entry.name();
    if (!keeps_names && std::ranges::count(kAttributesOfTheOldNames, name) != 0) continue;
    if (std::ranges::count(kAttributesOfTheOldPixels, name) == 0 && !name.starts_with("cryptomatte/"))
      header.insert(entry.name(), entry.attribute());
  }
  header.dataWindow() = box_of(part.window);
  header.displayWindow() = {scaled(source.displayWindow().min),
                            scaled(source.displayWindow().max + one) - one};
  part.exr_header = std::make_shared<ExrHeader>(ExrHeader{header});
}

std::vector<std::string> exr_compression_names() {
  std::vector<std::string> names(Imf::NUM_COMPRESSION_METHODS);
  for (size_t i = 0; i < names.size(); ++i) {
    Imf::getCompressionNameFromId(static_cast<Imf::Compression>(i), names[i]);
  }
  return names;
}

}  // namespace midframe::tool
