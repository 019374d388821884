// What a TIFF file holds beside its first picture and the tags of tiff_file.h.
#pragma once

#include <functional>
#include <vector>

#include "image/image.h"
#include "image/tiff_file.h"

namespace midframe::tool {

// The channels that come before the alpha and any others.
inline size_t color_count_of(const Part& part) { return part.channels.front().name == "Y" ? 1 : 3; }

// A tag that is copied without being understood.
struct TiffField {
  uint32_t tag = 0;
  TIFFDataType type = TIFF_NOTYPE;
  uint32_t count = 0;
  Bytes value = {};  // As libtiff hands it out.
};
using TiffFields = std::vector<TiffField>;

// These two are for the current directory, and leave out what describes the samples or points into the file.
TiffFields read_fields(const TiffFile& file);
void write_fields(const TiffFile& file, const TiffFields& fields);

struct TiffDirectory {
  Size tile = {0, 0};  // 0 for strips
  uint32_t subfile_type = 0;
  TiffFields fields = {};
};

// A level of a pyramid or a texture, or a preview.
struct TiffLevel {
  TiffDirectory directory;
  Part
      part;  // With samples only beside the colour. Without channels unless they are those of the first page.
  bool is_page;  // else a SubIFD of the first
};

struct TiffRest {
  bool is_big = false;  // Only BigTIFF has tags of 64 bits.
  TiffDirectory first = {};
  std::vector<uint16_t> extra_samples = {};  // as in the file, where the alpha need not come first
  std::vector<TiffLevel> levels = {};
  TiffFields exif = {};
  TiffFields gps = {};
};

using ReadTiffPixels = std::function<void(const TiffFile& file, Image& image)>;
// `image` has the first page, which is the current one. Fails for a file of several pictures.
void read_tiff_rest(const TiffFile& file, Image& image, const ReadTiffPixels& read_pixels);

}  // namespace midframe::tool
