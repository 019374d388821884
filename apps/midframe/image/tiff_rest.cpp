#include "image/tiff_rest.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "image/reduced_copy.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

// A rip-map has three times the pixels of its first level, and a few more from rounding.
constexpr size_t kMostPixelsInLevels = 4;
constexpr size_t kMostTiffLevels = 300;

Size size_of_page(const TiffFile& file) {
  const auto side = [&](uint32_t tag) {
    return static_cast<int>(std::min<uint32_t>(file.field<uint32_t>(tag), INT32_MAX));
  };
  return {side(TIFFTAG_IMAGEWIDTH), side(TIFFTAG_IMAGELENGTH)};
}

bool is_reduced(const TiffFile& file) {
  return (file.field<uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
}

// Writers round an odd length either way.
bool is_half_of(int half, int whole) { return half == whole / 2 || half == whole - whole / 2; }

// To within a pixel on each axis.
bool is_smaller_copy(Size part, Size whole) {
  return part.width > 0 && part.height > 0 && part.width <= whole.width && part.height <= whole.height &&
         std::abs(int64_t{part.width} * whole.height - int64_t{part.height} * whole.width) <=
             whole.width + whole.height;
}

TiffDirectory read_directory(const TiffFile& file) {
  TiffDirectory directory{.subfile_type = file.field<uint32_t>(TIFFTAG_SUBFILETYPE),
                          .fields = read_fields(file)};
  // The format wants multiples of 16, and a tile is held whole.
  const auto side = [&](uint32_t tag) {
    return static_cast<int>(std::clamp<uint32_t>(file.field<uint32_t>(tag) / 16 * 16, 16, 4096));
  };
  if (TIFFIsTiled(file.get()) != 0) directory.tile = {side(TIFFTAG_TILEWIDTH), side(TIFFTAG_TILELENGTH)};
  return directory;
}

// Photoshop also writes this tag for a file without layers. Its keys follow the file's byte order.
bool has_layers(const TiffFile& file) {
  const std::string_view data = as_text(file.bytes_field(TIFFTAG_IMAGESOURCEDATA));
  const std::string_view keys[] = {"8BIMLayr", "8BIMLr16", "8BIMLr32", "MIB8ryaL", "MIB861rL", "MIB823rL"};
  return std::ranges::any_of(keys, [&](std::string_view key) {
    const size_t found = data.find(key);
    return found != std::string_view::npos &&
           data.substr(found + key.size(), 4) != std::string_view("\0\0\0\0", 4);
  });
}

class RestReader {
 public:
  RestReader(const TiffFile& file, Image& image, const ReadTiffPixels& read_pixels)
      : file_(file),
        image_(image),
        read_pixels_(read_pixels),
        size_(size_of_page(file)),
        pixels_left_(kMostPixelsInLevels * image.parts.front().window.pixel_count() + kMostTiffLevels),
        is_texture_(file.field<const char*>(TIFFTAG_PIXAR_TEXTUREFORMAT) != nullptr) {}

  TiffRest read() && {
    TIFF* tiff = file_.get();
    rest_.is_big = TIFFIsBigTIFF(tiff) != 0;
    rest_.first = read_directory(file_);
    uint16_t count = 0;
    const uint16_t* kinds = nullptr;
    if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) != 0)
      rest_.extra_samples.assign(kinds, kinds + count);
    std::vector<uint64_t> children;
    const uint64_t* offsets = nullptr;
    if (TIFFGetField(tiff, TIFFTAG_SUBIFD, &count, &offsets) != 0) children.assign(offsets, offsets + count);
    const auto exif = file_.field<uint64_t>(TIFFTAG_EXIFIFD);
    const auto gps = file_.field<uint64_t>(TIFFTAG_GPSIFD);

    std::set<uint64_t> seen{TIFFCurrentDirOffset(tiff)};
    for (Size last = size_; TIFFReadDirectory(tiff) != 0;) read_page(last);
    // SubIFDs may be listed, chained or both.
    for (const uint64_t child : children) {
      if (child == 0 || seen.contains(child)) continue;
      for (int is_read = TIFFSetSubDirectory(tiff, child);
           is_read != 0 && seen.insert(TIFFCurrentDirOffset(tiff)).second; is_read = TIFFReadDirectory(tiff))
        add_level(is_reduced(file_) && is_smaller_copy(size_of_page(file_), size_), false);
    }
    if (exif != 0 && TIFFReadEXIFDirectory(tiff, exif) != 0) rest_.exif = read_fields(file_);
    if (gps != 0 && TIFFReadGPSDirectory(tiff, gps) != 0) rest_.gps = read_fields(file_);
    if (has_other_pictures_) image_.losses.emplace_back("its further pictures, such as labels, are left out");
    return std::move(rest_);
  }

 private:
  // `last` is the size of the latest level that halves the one before.
  void read_page(Size& last) {
    const Size size = size_of_page(file_);
    const bool halves =
        size != last && is_half_of(size.width, last.width) && is_half_of(size.height, last.height);
    if (!is_reduced(file_) && !is_texture_ && !(halves && repeats_first_page()))
      fail("the TIFF file has several pages; save each as a file of its own");
    if (halves) last = size;
    add_level(halves || ((size != size_ || is_reduced(file_)) && is_smaller_copy(size, size_)), true);
  }

  // The colours of a level are made anew, so a page that is not marked as one must show the same picture.
  [[nodiscard]] bool repeats_first_page() const {
    const Part& first = image_.parts.front();
    const Size size = size_of_page(file_);
    if (size.width == 0 || size.height == 0 ||
        file_.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) > first.channels.size() + 1)
      return false;
    Image page{.format = FileFormat::kTiff};
    read_pixels_(file_, page);
    const Part& part = page.parts.front();
    if (!std::ranges::equal(part.channels, first.channels, {}, &Channel::name, &Channel::name)) return false;
    for (size_t c = 0; c < color_count_of(first); ++c) {
      if (!is_reduced_copy(part, first, c)) return false;
    }
    return true;
  }

  void add_level(bool repeats_first, bool is_page) {
    const Size size = size_of_page(file_);
    const Window window{0, 0, size.width, size.height};
    if (!repeats_first || window.pixel_count() == 0 || window.pixel_count() > pixels_left_ ||
        rest_.levels.size() == kMostTiffLevels ||
        (file_.field<uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_MASK) != 0) {
      has_other_pictures_ = true;
      return;
    }
    pixels_left_ -= window.pixel_count();
    rest_.levels.push_back({read_directory(file_), {.window = window}, is_page});
    const std::vector<Channel>& channels = image_.parts.front().channels;
    const size_t colors = color_count_of(image_.parts.front());
    if (channels.size() == colors || file_.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) != channels.size())
      return;
    Image level{.format = FileFormat::kTiff};
    try {
      read_pixels_(file_, level);
    } catch (const Failure&) {
      return;  // The first page has all that it showed.
    }
    Part& part = level.parts.front();
    if (!std::ranges::equal(part.channels, channels, {}, &Channel::name, &Channel::name)) return;
    for (size_t c = 0; c < colors; ++c) part.channels[c].samples = Bytes();
    rest_.levels.back().part = std::move(part);
  }

  const TiffFile& file_;
  Image& image_;
  const ReadTiffPixels& read_pixels_;
  Size size_;
  size_t pixels_left_;
  bool is_texture_;
  bool has_other_pictures_ = false;
  TiffRest rest_;
};

}  // namespace

void read_tiff_rest(const TiffFile& file, Image& image, const ReadTiffPixels& read_pixels) {
  if (is_reduced(file))
    fail("the TIFF file begins with a preview, as a camera's raw file does; convert it first");
  if (file.field<uint32_t>(TIFFTAG_IMAGEDEPTH) > 1)
    fail("the TIFF file is a volume; save each slice as a file of its own");
  image.has_photoshop_layers = has_layers(file);
  image.tiff_rest = std::make_shared<TiffRest>(RestReader(file, image, read_pixels).read());
}

}  // namespace midframe::tool
