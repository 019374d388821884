#include <algorithm>
#include <cmath>

#include "image/codecs.h"
#include "image/color.h"
#include "image/icc.h"
#include "image/tiff_rest.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

constexpr uint32_t kKeptTexts[] = {
    TIFFTAG_ARTIST,           TIFFTAG_COPYRIGHT, TIFFTAG_DATETIME, TIFFTAG_DOCUMENTNAME, TIFFTAG_HOSTCOMPUTER,
    TIFFTAG_IMAGEDESCRIPTION, TIFFTAG_MAKE,      TIFFTAG_MODEL,    TIFFTAG_PAGENAME,     TIFFTAG_SOFTWARE};

// The most that classic TIFF can count. A strip or tile is decoded whole.
constexpr uint64_t kMaxTiffBlockBytes = uint64_t{4} << 30;

Window tiff_window(const TiffFile& file) {
  return checked_window(file.field<uint32_t>(TIFFTAG_IMAGEWIDTH), file.field<uint32_t>(TIFFTAG_IMAGELENGTH));
}

// Reads strips and tiles of any depth into channels of the nearest type.
class TiffSamples {
 public:
  explicit TiffSamples(const TiffFile& file)
      : file_(file),
        bits_(file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE)),
        is_float_(file.field<uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP),
        is_planar_(file.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE),
        is_tiled_(TIFFIsTiled(file.get()) != 0),
        part_{.window = tiff_window(file)} {
    part_.channels.resize(file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL), {.type = choose_type()});
    if (part_.window.pixel_count() * part_.channels.size() * size_of(part_.channels.front().type) >
        kMaxImageBytes)
      fail("its pixels exceed the limit of ", megabytes(kMaxImageBytes));
  }

  Part read() && {
    TIFF* tiff = file_.get();
    const auto& [left, top, width, height] = part_.window;
    const Window block =
        is_tiled_
            ? checked_window(file_.field<uint32_t>(TIFFTAG_TILEWIDTH),
                             file_.field<uint32_t>(TIFFTAG_TILELENGTH))
            : checked_window(width, std::min<uint32_t>(file_.field<uint32_t>(TIFFTAG_ROWSPERSTRIP), height));
    const tmsize_t stride = is_tiled_ ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff);
    const size_t interleaved = is_planar_ ? 1 : part_.channels.size();
    file_.expect(stride >= static_cast<tmsize_t>((block.width * interleaved * bits_ + 7) / 8));
    if (static_cast<uint64_t>(stride) * block.height > kMaxTiffBlockBytes)
      fail("a strip or tile of the TIFF file exceeds the limit of ", megabytes(kMaxTiffBlockBytes));
    const auto buffer = std::make_unique_for_overwrite<std::byte[]>(stride * block.height);
    for (size_t first = 0; first < part_.channels.size(); first += interleaved) {
      for (int y = 0; y < height; y += block.height) {
        for (int x = 0; x < width; x += block.width) {
          const Window used{x, y, std::min(block.width, width - x), std::min(block.height, height - y)};
          const tmsize_t size = stride * (is_tiled_ ? block.height : used.height);
          file_.expect(size == (is_tiled_ ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, first),
                                                                buffer.get(), size)
                                          : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, first),
                                                                 buffer.get(), size)));
          for (size_t c = 0; c < interleaved; ++c)
            copy_block(buffer.get(), stride, c, interleaved, used, part_.channels[first + c]);
        }
      }
    }
    return std::move(part_);
  }

 private:
  [[nodiscard]] SampleType choose_type() const {
    const auto format = file_.field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    if (is_float_ && (bits_ == 16 || bits_ == 32 || bits_ == 64))
      return bits_ == 16 ? SampleType::kHalf : bits_ == 32 ? SampleType::kFloat : SampleType::kDouble;
    // Lab has signed and unsigned samples, so writers name either.
    const bool is_lab = !is_float_ && file_.field<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_CIELAB;
    if ((format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID || is_lab) &&
        ((bits_ >= 1 && bits_ <= 16) || bits_ == 32))
      return bits_ <= 8 ? SampleType::kUint8 : bits_ <= 16 ? SampleType::kUint16 : SampleType::kUnorm32;
    fail("a TIFF file of ", bits_, "-bit ",
         is_float_                     ? "floats"
         : format == SAMPLEFORMAT_UINT ? "integers"
                                       : "signed or complex numbers",
         " is not supported");
  }

  // Samples that fill no whole bytes are packed from the highest bit down.
  [[nodiscard]] uint64_t code_at(const std::byte* row, size_t index) const {
    const size_t end = (index + 1) * bits_;
    const size_t bytes = read_big_endian({row + index * bits_ / 8, row + (end + 7) / 8});
    return bytes >> (7 - (end + 7) % 8) & ((size_t{1} << bits_) - 1);
  }

  void copy_block(const std::byte* block, size_t stride, size_t first, size_t step, const Window& used,
                  Channel& channel) const {
    const size_t size = size_of(channel.type);
    // Memory is touched only for rows that have been read, since a short file may claim a large size.
    channel.samples.reserve(part_.window.pixel_count() * size);
    channel.samples.resize(size * part_.window.width * (used.y + used.height));
    const auto copy = [&](const auto& sample_at) {
      for (int y = 0; y < used.height; ++y) {
        std::byte* to =
            &channel.samples[(static_cast<size_t>(used.y + y) * part_.window.width + used.x) * size];
        for (int x = 0; x < used.width; ++x) {
          const auto sample = sample_at(block + y * stride, first + x * step);
          std::memcpy(to + x * sizeof(sample), &sample, sizeof(sample));
        }
      }
    };
    const auto scaled = [&](const std::byte* row, size_t index, uint64_t white) {
      const uint64_t largest = (uint64_t{1} << bits_) - 1;
      return (code_at(row, index) * white + largest / 2) / largest;
    };
    if (bits_ == 8) {
      copy([](const std::byte* row, size_t i) { return row[i]; });
    } else if (bits_ == 16) {
      copy([](const std::byte* row, size_t i) { return read_native<uint16_t>(row + 2 * i); });
    } else if (bits_ == 32) {
      copy([](const std::byte* row, size_t i) { return read_native<uint32_t>(row + 4 * i); });
    } else if (bits_ == 64) {
      copy([](const std::byte* row, size_t i) { return read_native<uint64_t>(row + 8 * i); });
    } else if (size == 1) {
      copy([&](const std::byte* row, size_t i) { return static_cast<uint8_t>(scaled(row, i, 0xFF)); });
    } else {
      copy([&](const std::byte* row, size_t i) { return static_cast<uint16_t>(scaled(row, i, 0xFFFF)); });
    }
  }

  const TiffFile& file_;
  size_t bits_;
  bool is_float_;
  bool is_planar_;
  bool is_tiled_;
  Part part_;
};

// As floats, since no RGB integers hold Lab's gamut.
Part read_lab(const TiffFile& file) {
  const auto bits = file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  if ((bits != 8 && bits != 16) || file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) != 3 ||
      file.field<uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP)
    fail("a TIFF file in Lab is supported only with three integers of 8 or 16 bits");
  const Part stored = TiffSamples(file).read();
  Pixels pixels{stored.window.width, stored.window.height, 3, load_channels(stored, {0, 1, 2})};
  // The largest code stands for a lightness of 100. The others are in two's complement, from -128.
  const float span = bits == 8 ? 255 : 65535.0F / 256;
  for (size_t i = 0; i < pixels.values.size(); ++i) {
    float& value = pixels.values[i];
    value = i % 3 == 0 ? 100 * value : span * value - (value > 0.5F ? 256.0F : 0.0F);
  }
  convert_lab(pixels);
  return flat_part_of(pixels, 3, SampleType::kFloat);
}

// A palette has 16 bits. Most writers hold 8, and put those in the high byte, the low one or both.
Part read_palette(const TiffFile& file) {
  const auto bits = file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  std::array<const uint16_t*, 3> tables{};
  if (bits > 16 || file.field<uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP ||
      TIFFGetField(file.get(), TIFFTAG_COLORMAP, tables.data(), &tables[1], &tables[2]) == 0)
    fail("the TIFF file is damaged: it has no palette for its indices");
  const size_t count = size_t{1} << bits;
  float white = 65535;
  SampleType type = SampleType::kUint16;
  for (const int unit : {1, 256, 257}) {
    const auto is_byte = [&](uint16_t entry) { return entry % unit == 0 && entry / unit <= 255; };
    const auto has_bytes = [&](const uint16_t* table) { return std::all_of(table, table + count, is_byte); };
    if (!std::ranges::all_of(tables, has_bytes)) continue;
    white = static_cast<float>(255 * unit);
    type = SampleType::kUint8;
  }
  const Part stored = TiffSamples(file).read();
  Pixels pixels{stored.window.width, stored.window.height, 3, load_channels(stored, {0, 0, 0})};
  for (size_t i = 0; i < pixels.values.size(); ++i) {
    float& value = pixels.values[i];
    value = static_cast<float>(tables.at(i % 3)[std::lround(value * static_cast<float>(count - 1))]) / white;
  }
  return flat_part_of(pixels, 3, type);
}

// libtiff converts YCbCr itself, and names what is wrong with any other model.
Part read_converted(const TiffFile& file, int orientation) {
  char reason[1024] = {};
  if (TIFFRGBAImageOK(file.get(), reason) == 0) fail("this kind of TIFF file is not supported: ", reason);
  const Window window = tiff_window(file);
  const auto pixels = std::make_unique_for_overwrite<uint32_t[]>(window.pixel_count());
  // Asking for the file's own orientation leaves the rows as they are stored.
  file.expect(
      TIFFReadRGBAImageOriented(file.get(), window.width, window.height, pixels.get(), orientation, 1) != 0);
  Part part = make_flat_part(window, 3, SampleType::kUint8);
  for (size_t c = 0; c < 3; ++c) {
    for (size_t i = 0; i < window.pixel_count(); ++i)
      part.channels[c].samples[i] = static_cast<std::byte>(pixels[i] >> 8 * c & 0xFF);
  }
  return part;
}

// Puts the alpha straight after the colour, and leaves any other channels behind it.
void name_channels(const TiffFile& file, size_t color_count, Image& image) {
  std::vector<Channel>& channels = image.parts.front().channels;
  if (channels.size() < color_count) fail("the TIFF file is damaged: it has too few samples for its colours");
  for (size_t c = 0; c < channels.size(); ++c)
    channels[c].name = c >= color_count   ? text("extra", c)
                       : color_count == 1 ? "Y"
                                          : std::string(1, "RGBK"[c]);
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  if (TIFFGetField(file.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds) == 0) {
    // Simple writers leave that tag out.
    if (channels.size() == color_count + 1) channels.back().name = "A";
    return;
  }
  for (size_t i = 0; i < count; ++i) {
    if (kinds[i] == EXTRASAMPLE_UNSPECIFIED || channels.size() + i < color_count + count) continue;
    const auto alpha = channels.end() - count + i;
    alpha->name = "A";
    std::rotate(channels.begin() + color_count, alpha, alpha + 1);
    image.has_associated_alpha = kinds[i] == EXTRASAMPLE_ASSOCALPHA;
    return;
  }
}

// Simple writers leave the tag out.
uint16_t color_model_of(const TiffFile& file) {
  uint16_t model =
      file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB;
  TIFFGetField(file.get(), TIFFTAG_PHOTOMETRIC, &model);
  return model;
}

std::shared_ptr<const ColorSpace> tiff_color_space(const TiffFile& file, const Part& part) {
  if (auto space = color_space_of_profile(part, file.bytes_field(TIFFTAG_ICCPROFILE))) return space;
  const float* corners = nullptr;
  const float* white = &kRec709[6];
  if (TIFFGetField(file.get(), TIFFTAG_PRIMARYCHROMATICITIES, &corners) == 0) return nullptr;
  TIFFGetField(file.get(), TIFFTAG_WHITEPOINT, &white);
  Primaries primaries;
  std::copy_n(white, 2, std::copy_n(corners, 6, primaries.begin()));
  return color_space_of(part, primaries,
                        is_normalised(part.channels.front().type) ? kSrgbTransfer : kLinearTransfer);
}

void read_tiff_pixels(const TiffFile& file, Image& image) {
  const uint16_t model = color_model_of(file);
  const bool is_cmyk = model == PHOTOMETRIC_SEPARATED && file.field<uint16_t>(TIFFTAG_INKSET) == INKSET_CMYK;
  if (model == PHOTOMETRIC_LOGL || model == PHOTOMETRIC_LOGLUV) fail("LogLuv TIFF is not supported");
  if (is_cmyk || model == PHOTOMETRIC_RGB || model == PHOTOMETRIC_MINISBLACK ||
      model == PHOTOMETRIC_MINISWHITE) {
    image.parts.push_back(TiffSamples(file).read());
    name_channels(file, is_cmyk ? 4 : model == PHOTOMETRIC_RGB ? 3 : 1, image);
  } else if (file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) > (model == PHOTOMETRIC_PALETTE ? 1 : 3)) {
    fail("a TIFF file with more channels than its colours is supported only in grey, RGB and CMYK");
  } else if (model == PHOTOMETRIC_CIELAB) {
    image.parts.push_back(read_lab(file));
    image.losses.emplace_back("its Lab colours become RGB");
    return;
  } else {
    image.parts.push_back(model == PHOTOMETRIC_PALETTE ? read_palette(file)
                                                       : read_converted(file, image.orientation));
  }
  Part& part = image.parts.front();
  if (model == PHOTOMETRIC_MINISWHITE && is_normalised(part.channels.front().type)) {
    for (std::byte& byte : part.channels.front().samples) byte = ~byte;
  }
  if (is_cmyk) {
    convert_cmyk(part, file.bytes_field(TIFFTAG_ICCPROFILE));
    image.losses.emplace_back(kCmykLoss);
  } else {
    part.color = tiff_color_space(file, part);
  }
}

Density tiff_density(const TiffFile& file) {
  const auto unit = file.field<uint16_t>(TIFFTAG_RESOLUTIONUNIT);
  const double inch = unit == RESUNIT_CENTIMETER ? kCentimetresInAnInch : 1;
  return checked_density(file.field<float>(TIFFTAG_XRESOLUTION) * inch,
                         file.field<float>(TIFFTAG_YRESOLUTION) * inch, unit != RESUNIT_NONE);
}

std::shared_ptr<const TiffTags> read_tags(const TiffFile& file) {
  const ByteView xmp = file.bytes_field(TIFFTAG_XMLPACKET);
  TiffTags tags{.xmp = {xmp.begin(), xmp.end()},
                .is_planar = file.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE};
  for (const uint32_t tag : kKeptTexts) {
    if (const auto* value = file.field<const char*>(tag)) tags.texts[tag] = value;
  }
  // OpenImageIO takes two textures with this hash for the same.
  if (const auto found = tags.texts.find(TIFFTAG_IMAGEDESCRIPTION); found != tags.texts.end()) {
    std::string& description = found->second;
    if (const size_t start = description.find("oiio:SHA-1="); start != std::string::npos)
      description.erase(start, description.find(' ', start) - start);
  }
  for (const uint32_t tag : {TIFFTAG_XPOSITION, TIFFTAG_YPOSITION}) {
    if (const auto position = file.field<float>(tag); position > 0) tags.positions[tag] = position;
  }
  return std::make_shared<TiffTags>(std::move(tags));
}

}  // namespace

void check_tiff_header(ByteView start) {
  // The directory may as well be at the end of the file.
  if (const TiffFile file(start); file.get() != nullptr) tiff_window(file);
}

Image decode_tiff(ByteView bytes) {
  const TiffFile file(bytes);
  file.expect(file.get() != nullptr);
  if (const auto compression = file.field<uint16_t>(TIFFTAG_COMPRESSION);
      TIFFIsCODECConfigured(compression) == 0)
    fail("the TIFF compression with the number ", compression, " is not supported");
  Image image{.format = FileFormat::kTiff,
              .tiff_tags = read_tags(file),
              .orientation = file.field<uint16_t>(TIFFTAG_ORIENTATION)};
  read_tiff_pixels(file, image);
  image.parts.front().density = tiff_density(file);
  image.parts.front().calibration.white_luminance = file.field<double>(TIFFTAG_STONITS);
  read_tiff_rest(file, image, read_tiff_pixels);
  file.expect(!file.ran_out());
  return image;
}

}  // namespace midframe::tool
