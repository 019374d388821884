#include "image/jpeg_segments.h"

#include "image/orientation.h"

namespace midframe::tool {
namespace {

constexpr int kFirstRestart = 0xD0;
constexpr int kStartOfImage = 0xD8;
constexpr int kEndOfImage = 0xD9;
constexpr int kApp0 = 0xE0;
constexpr int kApp15 = 0xEF;
constexpr int kCommentMarker = 0xFE;

struct JpegSegment {
  int marker;
  std::string_view whole;

  [[nodiscard]] std::string_view body() const { return whole.substr(4); }
  [[nodiscard]] bool is(int application, std::string_view signature) const {
    return marker == kApp0 + application && body().starts_with(signature);
  }
};

struct JpegContents {
  std::vector<JpegSegment> segments;  // of applications, and comments
  std::string_view trailer;
};

// libjpeg stops at the last pixel, so it meets neither the later segments nor the end of the image.
JpegContents split_jpeg(std::string_view file) {
  JpegContents contents;
  size_t at = 2;
  while ((at = file.find('\xFF', at)) < file.size() - 1) {
    const int marker = static_cast<unsigned char>(file[at + 1]);
    if (marker == kEndOfImage || marker == kStartOfImage) {
      contents.trailer = file.substr(at + 2);
      break;
    }
    // A stuffed byte, a fill byte, or a marker without a length.
    if (marker <= 1 || marker == 0xFF || (marker >= kFirstRestart && marker < kStartOfImage)) {
      ++at;
      continue;
    }
    const size_t size = 2 + read_big_endian(as_bytes(file.substr(at + 2, 2)));
    if (size > file.size() - at) break;
    if (size >= 4 && ((marker >= kApp0 && marker <= kApp15) || marker == kCommentMarker))
      contents.segments.push_back({marker, file.substr(at, size)});
    at += size;
  }
  return contents;
}

bool is_left_to_the_encoder(const JpegSegment& segment) {
  return segment.is(0, "JFIF") || segment.is(2, "ICC_PROFILE") || segment.is(8, "SPIFF") ||
         segment.is(14, "Adobe");
}

// XMP may announce one too, but stays: it also holds the credits, and readers look for what it announces.
bool announces_attachment(const JpegSegment& segment) {
  return segment.is(2, "MPF") || segment.is(2, "urn:iso:std:iso:ts:21496");
}

}  // namespace

ByteView read_jpeg_segments(ByteView file, Image& image) {
  const JpegContents contents = split_jpeg(as_text(file));
  constexpr std::string_view kPadding("\0\xFF\r\n ", 5);
  const bool has_attachment = contents.trailer.find_first_not_of(kPadding) != std::string_view::npos;
  bool has_boxes = false;
  ByteView exif;
  for (const JpegSegment& segment : contents.segments) {
    if (segment.is(1, kExifSignature) && exif.empty()) exif = as_bytes(segment.body());
    if (segment.is(1, kExifSignature) && image.orientation == kUpright)
      image.orientation = exif_orientation(as_bytes(segment.body()));
    if (segment.is(11, "")) {
      has_boxes = true;
    } else if (!is_left_to_the_encoder(segment) && !announces_attachment(segment)) {
      append(image.metadata, as_bytes(segment.whole));
    }
  }
  if (has_attachment)
    image.losses.emplace_back("the data after its picture, such as a gain map or a video, is left out");
  if (has_boxes)
    image.losses.emplace_back(
        "its content credentials or JPEG XT layers, which fit only the old pixels, are left out");
  return exif;
}

}  // namespace midframe::tool
