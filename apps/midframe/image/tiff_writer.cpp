#include <algorithm>

#include "image/codecs.h"
#include "image/color.h"
#include "image/tiff_file.h"

namespace midframe::tool {
namespace {

// Classic TIFF has offsets of 32 bits. The margin is for tags, and for noise that deflate cannot shrink.
constexpr uint64_t kMaxClassicTiffBytes = 4'000'000'000;
// Enough for deflate to find its matches.
constexpr size_t kStripBytes = size_t{256} << 10;

void describe_samples(const TiffFile& file, const Image& image) {
  const std::vector<Channel>& channels = image.parts.front().channels;
  const SampleType type = channels.front().type;
  const size_t color_count = channels.front().name == "Y" ? 1 : 3;
  file.set(TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(channels.size()));
  file.set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(type)));
  file.set(TIFFTAG_SAMPLEFORMAT, is_normalised(type) ? SAMPLEFORMAT_UINT : SAMPLEFORMAT_IEEEFP);
  file.set(TIFFTAG_PHOTOMETRIC, color_count == 1 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
  std::vector<uint16_t> extras(channels.size() - color_count, EXTRASAMPLE_UNSPECIFIED);
  if (!extras.empty()) {
    if (channels[color_count].name == "A")
      extras.front() = image.has_associated_alpha ? EXTRASAMPLE_ASSOCALPHA : EXTRASAMPLE_UNASSALPHA;
    file.set(TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
  }
  file.set(TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
  // Many readers lack the predictor for floats.
  if (is_normalised(type)) file.set(TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
}

void write_metadata(const TiffFile& file, const Image& image) {
  const Part& part = image.parts.front();
  const auto set_bytes = [&](uint32_t tag, const Bytes& bytes) {
    if (!bytes.empty()) file.set(tag, static_cast<uint32_t>(bytes.size()), bytes.data());
  };
  file.set(TIFFTAG_ORIENTATION, image.orientation);
  file.set(TIFFTAG_RESOLUTIONUNIT, part.density.is_per_inch ? RESUNIT_INCH : RESUNIT_NONE);
  file.set(TIFFTAG_XRESOLUTION, part.density.x);
  file.set(TIFFTAG_YRESOLUTION, part.density.y);
  if (part.color) set_bytes(TIFFTAG_ICCPROFILE, part.color->profile);
  if (!image.tiff_tags) return;
  set_bytes(TIFFTAG_XMLPACKET, image.tiff_tags->xmp);
  for (const auto& [tag, value] : image.tiff_tags->texts) file.set(tag, value.c_str());
}

void write_strips(const TiffFile& file, const Part& part, bool is_planar) {
  const size_t planes = is_planar ? part.channels.size() : 1;
  const size_t stride = row_bytes(part) / planes;
  const int rows = static_cast<int>(std::clamp<size_t>(kStripBytes / stride, 1, part.window.height));
  file.set(TIFFTAG_PLANARCONFIG, is_planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
  file.set(TIFFTAG_ROWSPERSTRIP, rows);
  Bytes strip(stride * rows);
  uint32_t index = 0;
  for (size_t plane = 0; plane < planes; ++plane) {
    for (int top = 0; top < part.window.height; top += rows) {
      const int count = std::min(rows, part.window.height - top);
      if (is_planar) {
        std::copy_n(&part.channels[plane].samples[top * stride], count * stride, strip.begin());
      } else {
        for (int y = 0; y < count; ++y) get_row(part, top + y, &strip[y * stride]);
      }
      file.expect(TIFFWriteEncodedStrip(file.get(), index++, strip.data(), count * stride) >= 0);
    }
  }
}

}  // namespace

Bytes encode_tiff(const Image& image) {
  const Part& part = image.parts.front();
  Bytes bytes;
  {
    const TiffFile file(bytes, row_bytes(part) * part.window.height > kMaxClassicTiffBytes);
    file.expect(file.get() != nullptr);
    file.set(TIFFTAG_IMAGEWIDTH, part.window.width);
    file.set(TIFFTAG_IMAGELENGTH, part.window.height);
    describe_samples(file, image);
    write_metadata(file, image);
    write_strips(file, part, image.tiff_tags && image.tiff_tags->is_planar);
    file.expect(TIFFFlush(file.get()) != 0);
  }
  return bytes;
}

}  // namespace midframe::tool
