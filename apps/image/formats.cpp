#include "image/formats.h"

#include "image/codecs.h"
#include "support/failure.h"
#include "support/input_file.h"

namespace midframe::tool {

Image decode_image(ByteView file) {
  const std::string_view start = as_text(file);
  if (start.starts_with("\x76\x2F\x31\x01")) return decode_exr(file);
  if (start.starts_with("\x89PNG")) return decode_png(file);
  if (start.starts_with("\xFF\xD8\xFF")) return decode_jpeg(file);
  if (start.starts_with("PF") || start.starts_with("Pf")) return decode_pfm(file);
  if (start.starts_with("#?")) return decode_radiance(file);
  fail("is not an EXR, PFM, PNG, JPEG or Radiance HDR image");
}

Image read_image(const std::filesystem::path& path) {
  const Bytes file = read_file(path, kMaxImageBytes);
  return naming_failures(path.string(), [&] { return decode_image(file); });
}

std::optional<FileFormat> writable_format_of(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".exr") return FileFormat::kExr;
  if (extension == ".pfm") return FileFormat::kPfm;
  if (extension == ".png") return FileFormat::kPng;
  if (extension == ".jpg" || extension == ".jpeg") return FileFormat::kJpeg;
  return std::nullopt;
}

Bytes encode_image(const Image& image, const std::string& exr_compression) {
  switch (image.format) {
    case FileFormat::kExr: return encode_exr(image, exr_compression);
    case FileFormat::kPfm: return encode_pfm(image);
    case FileFormat::kPng: return encode_png(image);
    case FileFormat::kJpeg: return encode_jpeg(image);
    case FileFormat::kRadiance: break;
  }
  fail("Radiance HDR can be read but not written");
}

}  // namespace midframe::tool
