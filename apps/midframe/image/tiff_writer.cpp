#include <algorithm>

#include "image/codecs.h"
#include "image/color.h"
#include "image/resize.h"
#include "image/tiff_rest.h"

namespace midframe::tool {
namespace {

// Classic TIFF has offsets of 32 bits. The margin is for tags, and for noise that deflate cannot shrink.
constexpr uint64_t kMaxClassicTiffBytes = 4'000'000'000;
// Enough for deflate to find its matches.
constexpr size_t kStripBytes = size_t{256} << 10;

// What each channel beside the colours is, in the order of the file.
std::vector<uint16_t> extra_samples(const Image& image) {
  const Part& part = image.parts.front();
  std::vector<uint16_t> kinds(part.channels.size() - color_count_of(part), EXTRASAMPLE_UNSPECIFIED);
  if (kinds.empty() || part.channels[color_count_of(part)].name != "A") return kinds;
  if (image.tiff_rest && image.tiff_rest->extra_samples.size() == kinds.size())
    kinds = image.tiff_rest->extra_samples;
  const auto alpha = std::ranges::find_if(kinds, [](int kind) { return kind != EXTRASAMPLE_UNSPECIFIED; });
  *(alpha != kinds.end() ? alpha : kinds.begin()) =
      image.has_associated_alpha ? EXTRASAMPLE_ASSOCALPHA : EXTRASAMPLE_UNASSALPHA;
  return kinds;
}

// The reader has moved the alpha straight after the colours.
std::vector<const Channel*> in_file_order(const Part& part, const std::vector<uint16_t>& extras) {
  std::vector<const Channel*> channels;
  channels.reserve(part.channels.size());
  for (const Channel& channel : part.channels) channels.push_back(&channel);
  const auto alpha = std::ranges::find_if(extras, [](int kind) { return kind != EXTRASAMPLE_UNSPECIFIED; });
  const auto first = channels.end() - std::ssize(extras);
  if (alpha != extras.end()) std::rotate(first, first + 1, first + 1 + (alpha - extras.begin()));
  return channels;
}

void describe_samples(const TiffFile& file, const Part& part, const std::vector<uint16_t>& extras) {
  const SampleType type = part.channels.front().type;
  file.set(TIFFTAG_IMAGEWIDTH, part.window.width);
  file.set(TIFFTAG_IMAGELENGTH, part.window.height);
  file.set(TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(part.channels.size()));
  file.set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(type)));
  file.set(TIFFTAG_SAMPLEFORMAT, is_normalised(type) ? SAMPLEFORMAT_UINT : SAMPLEFORMAT_IEEEFP);
  file.set(TIFFTAG_PHOTOMETRIC, color_count_of(part) == 1 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
  if (!extras.empty()) file.set(TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
  file.set(TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
  // Many readers lack the predictor for floats.
  if (is_normalised(type)) file.set(TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
}

void write_metadata(const TiffFile& file, const Image& image) {
  const Part& part = image.parts.front();
  const auto set_bytes = [&](uint32_t tag, const Bytes& bytes) {
    if (!bytes.empty()) file.set(tag, static_cast<uint32_t>(bytes.size()), bytes.data());
  };
  file.set(TIFFTAG_RESOLUTIONUNIT, part.density.is_per_inch ? RESUNIT_INCH : RESUNIT_NONE);
  file.set(TIFFTAG_XRESOLUTION, part.density.x);
  file.set(TIFFTAG_YRESOLUTION, part.density.y);
  if (part.color) set_bytes(TIFFTAG_ICCPROFILE, part.color->profile);
  const auto& [white_luminance, color_correction] = part.calibration;
  if (white_luminance > 0) file.set(TIFFTAG_STONITS, white_luminance);
  if (!color_correction.empty()) file.set(TIFFTAG_IMAGEDESCRIPTION, color_correction.c_str());
  if (!image.tiff_tags) return;
  set_bytes(TIFFTAG_XMLPACKET, image.tiff_tags->xmp);
  for (const auto& [tag, value] : image.tiff_tags->texts) file.set(tag, value.c_str());
  for (const auto& [tag, position] : image.tiff_tags->positions) file.set(tag, position);
}

// Interleaves a rectangle of the channels, which may reach beyond the picture.
void fill_block(std::span<const Channel* const> channels, const Window& picture, const Window& block,
                Bytes& bytes) {
  const size_t size = size_of(channels.front()->type);
  Part row{.window = {0, 0, std::min(block.width, picture.width - block.x), 1}};
  row.channels.resize(channels.size(), {.type = channels.front()->type});
  const size_t stride = block.width * channels.size() * size;
  bytes.assign(stride * block.height, {});
  for (int y = 0; y < std::min(block.height, picture.height - block.y); ++y) {
    for (size_t c = 0; c < channels.size(); ++c) {
      const std::byte* first =
          &channels[c]->samples[(static_cast<size_t>(block.y + y) * picture.width + block.x) * size];
      row.channels[c].samples.assign(first, first + row.window.width * size);
    }
    get_row(row, 0, &bytes[y * stride]);
  }
}

void write_blocks(const TiffFile& file, const Window& picture, std::span<const Channel* const> channels,
                  Size tile, bool is_planar) {
  const size_t together = is_planar ? 1 : channels.size();
  const bool is_tiled = tile.width != 0;
  const size_t stride = picture.width * together * size_of(channels.front()->type);
  const Size block =
      is_tiled ? tile
               : Size{picture.width,
                      static_cast<int>(std::clamp<size_t>(kStripBytes / stride, 1, picture.height))};
  file.set(TIFFTAG_PLANARCONFIG, is_planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
  if (is_tiled) file.set(TIFFTAG_TILEWIDTH, block.width);
  file.set(is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, block.height);
  const auto write = is_tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip;
  Bytes bytes;
  uint32_t index = 0;
  for (size_t first = 0; first < channels.size(); first += together) {
    for (int y = 0; y < picture.height; y += block.height) {
      for (int x = 0; x < picture.width; x += block.width) {
        const int rows = is_tiled ? block.height : std::min(block.height, picture.height - y);
        fill_block(channels.subspan(first, together), picture, {x, y, block.width, rows}, bytes);
        file.expect(write(file.get(), index++, bytes.data(), std::ssize(bytes)) >= 0);
      }
    }
  }
}

// `part` is the image's own, or one of its levels.
void write_page(const TiffFile& file, const Image& image, const Part& part, const TiffDirectory& directory) {
  const std::vector<uint16_t> extras = extra_samples(image);
  describe_samples(file, part, extras);
  file.set(TIFFTAG_ORIENTATION, image.orientation);
  if (directory.subfile_type != 0) file.set(TIFFTAG_SUBFILETYPE, directory.subfile_type);
  write_fields(file, directory.fields);
  write_blocks(file, part.window, in_file_order(part, extras), directory.tile,
               image.tiff_tags && image.tiff_tags->is_planar);
  file.expect(TIFFWriteDirectory(file.get()) != 0);
}

// Keeps the samples that `level` has of its own, and reduces the other channels of `whole`.
Part filled_level(Part level, const Part& whole) {
  level.channels.resize(whole.channels.size());
  for (size_t c = 0; c < whole.channels.size(); ++c) {
    Channel& channel = level.channels[c];
    if (channel.samples.empty() || channel.type != whole.channels[c].type)
      channel = reduced_channel(whole, c, level.window);
  }
  return level;
}

// Returns its offset, or 0 if it would be empty.
uint64_t write_side_directory(const TiffFile& file, int (*create)(TIFF*), const TiffFields& fields) {
  if (fields.empty()) return 0;
  uint64_t offset = 0;
  TIFFFreeDirectory(file.get());
  file.expect(create(file.get()) == 0);
  write_fields(file, fields);
  file.expect(TIFFWriteCustomDirectory(file.get(), &offset) != 0);
  TIFFFreeDirectory(file.get());
  TIFFCreateDirectory(file.get());
  return offset;
}

}  // namespace

Bytes encode_tiff(const Image& image) {
  const Part& part = image.parts.front();
  const TiffRest none;
  const TiffRest& rest = image.tiff_rest ? *image.tiff_rest : none;
  uint64_t pixels = part.window.pixel_count();
  for (const TiffLevel& level : rest.levels) pixels += level.part.window.pixel_count();
  Bytes bytes;
  {
    const TiffFile file(bytes,
                        pixels * (row_bytes(part) / part.window.width) > kMaxClassicTiffBytes || rest.is_big);
    file.expect(file.get() != nullptr);
    const uint64_t exif = write_side_directory(file, TIFFCreateEXIFDirectory, rest.exif);
    const uint64_t gps = write_side_directory(file, TIFFCreateGPSDirectory, rest.gps);
    if (exif != 0) file.set(TIFFTAG_EXIFIFD, exif);
    if (gps != 0) file.set(TIFFTAG_GPSIFD, gps);
    // libtiff takes the next directories for these, and fills in their offsets.
    const std::vector<uint64_t> children(std::ranges::count(rest.levels, false, &TiffLevel::is_page));
    if (!children.empty()) file.set(TIFFTAG_SUBIFD, static_cast<int>(children.size()), children.data());
    write_metadata(file, image);
    write_page(file, image, part, rest.first);
    for (const bool are_pages : {false, true}) {
      for (const TiffLevel& level : rest.levels) {
        if (level.is_page == are_pages)
          write_page(file, image, filled_level(level.part, part), level.directory);
      }
    }
  }
  return bytes;
}

}  // namespace midframe::tool
