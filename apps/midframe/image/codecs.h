// One reader and one writer for each format. They work in memory and know no file names.
// Apart from EXR's, the writers take one part as make_flat_part lays it out. Pixels are as they are stored,
// whatever their orientation.
// A check_ function takes the start of a long file, and fails where its header is reason enough.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "image/image.h"

namespace midframe::tool {

constexpr const char* kCmykLoss = "its CMYK inks become RGB";

void check_exr_header(ByteView start);
// Reads the full-size level of every part. Luminance and chroma become red, green and blue. A deep part
// has no channels and is only written back; a file with nothing else is refused.
Image decode_exr(ByteView file);
bool is_deep(const Part& part);
// With no `compression` named, each part keeps its own, unless that would lose bits; then it gets ZIP.
// So does a part whose data passes the named one would change.
Bytes encode_exr(const Image& image, const std::string& compression = {});
// A channel for whose sake a part gets ZIP in place of `compression`.
std::optional<std::string> find_data_spared(const Image& image, const std::string& compression);
// Gives `part`, which is `original` at another size, its place in the display window and those attributes
// that stay true, such as the chromaticities and the time code. With `keeps_names`, its channels are named as
// the original's, so the part's name and views stay too.
void inherit_exr_header(Part& part, const Part& original, bool keeps_names = false);
// The part's own window, unless it came from an EXR.
Window display_window(const Part& part);
std::vector<std::string> exr_compression_names();
// For reading and writing alike; 0 for every core.
void set_exr_threads(int count);

// A file laid out as PFM is, whatever its tag. Rows go from the bottom up.
struct PortableMap {
  Window window;
  float scale;  // Negative where the samples are little-endian.
  ByteView samples;
};
PortableMap find_portable_map(ByteView file, size_t pixel_bytes);

void check_pfm_header(ByteView start);
Image decode_pfm(ByteView file);
Bytes encode_pfm(const Image& image);  // float; Y or RGB

void check_png_header(ByteView start);
Image decode_png(ByteView file);
Bytes encode_png(const Image& image);  // 8 or 16 bits

void check_jpeg_header(ByteView start);
Image decode_jpeg(ByteView file);
Bytes encode_jpeg(const Image& image);  // 8 bits; Y or RGB

void check_tiff_header(ByteView start);
Image decode_tiff(ByteView bytes);
Bytes encode_tiff(const Image& image);  // may have further channels after the alpha

void check_radiance_header(ByteView start);
Image decode_radiance(ByteView file);

}  // namespace midframe::tool
