// One reader and one writer for each format. They work in memory and know no file names.
// Apart from EXR's, the writers take one part as make_flat_part lays it out.
#pragma once

#include <string>
#include <vector>

#include "image/image.h"

namespace midframe::tool {

// Reads the full-size level of every part. Deep files are refused.
Image decode_exr(ByteView file);
// With no `compression` named, each part keeps its own, unless that would lose bits; then it gets ZIP.
Bytes encode_exr(const Image& image, const std::string& compression = {});
std::vector<std::string> exr_compression_names();
bool has_smaller_exr_levels(const Image& image);
// For reading and writing alike; 0 for every core.
void set_exr_threads(int count);

Image decode_pfm(ByteView file);
Bytes encode_pfm(const Image& image);  // float; Y or RGB

Image decode_png(ByteView file);
Bytes encode_png(const Image& image);  // 8 or 16 bits

Image decode_jpeg(ByteView file);
Bytes encode_jpeg(const Image& image);  // 8 bits; Y or RGB

Image decode_radiance(ByteView file);

}  // namespace midframe::tool
