#include <turbojpeg.h>

#include "image/codecs.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

// High, and with full chroma, so that the file does not add artefacts to what was just cleaned.
constexpr int kQuality = 95;
// Encoders write about ten scans. Each costs a pass over the image, however short it is.
constexpr int kMaxProgressiveScans = 500;

constexpr size_t kMarkerBytes = 2;
constexpr size_t kStartOfScan = 0xFFDA;
constexpr size_t kExifOrXmp = 0xFFE1;
constexpr size_t kProfileOrOther = 0xFFE2;
constexpr size_t kComment = 0xFFFE;

constexpr const char* kDamaged = "the JPEG file is truncated or damaged: ";

class JpegCodec {
 public:
  JpegCodec(TJINIT direction, const char* failure) : handle_(tj3Init(direction)), failure_(failure) {
    if (handle_ == nullptr) throw std::bad_alloc();
  }
  JpegCodec(const JpegCodec&) = delete;
  JpegCodec& operator=(const JpegCodec&) = delete;
  ~JpegCodec() { tj3Destroy(handle_); }

  [[nodiscard]] int get(TJPARAM parameter) const { return tj3Get(handle_, parameter); }

  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) {
    if (function(handle_, arguments...) != 0) fail(failure_, tj3GetErrorStr(handle_));
  }

 private:
  tjhandle handle_;
  const char* failure_;
};

// The length of the segment that `rest` begins with; 0 where the header ends.
size_t segment_size(ByteView rest) {
  if (rest.size() < 2 * kMarkerBytes || rest[0] != std::byte{0xFF}) return 0;
  const size_t size = kMarkerBytes + read_big_endian(rest.subspan(kMarkerBytes, 2));
  const bool valid = size >= 2 * kMarkerBytes && size <= rest.size();
  return valid && read_big_endian(rest.first(kMarkerBytes)) != kStartOfScan ? size : 0;
}

// Exif holds the orientation, and the profile the meaning of the colours.
Bytes collect_segments(ByteView file) {
  Bytes metadata;
  ByteView rest = file.subspan(kMarkerBytes);
  while (const size_t size = segment_size(rest)) {
    const size_t marker = read_big_endian(rest.first(kMarkerBytes));
    const bool is_profile =
        marker == kProfileOrOther && as_text(rest.subspan(2 * kMarkerBytes)).starts_with("ICC_PROFILE");
    if (marker == kExifOrXmp || marker == kComment || is_profile) append(metadata, rest.first(size));
    rest = rest.subspan(size);
  }
  return metadata;
}

const unsigned char* source_of(ByteView file) { return reinterpret_cast<const unsigned char*>(file.data()); }

Window read_header(JpegCodec& codec, ByteView file) {
  // libjpeg only warns about missing data, and fills the rest with grey.
  codec.call(tj3Set, TJPARAM_STOPONWARNING, 1);
  codec.call(tj3Set, TJPARAM_SCANLIMIT, kMaxProgressiveScans);
  codec.call(tj3DecompressHeader, source_of(file), file.size());
  const int color_space = codec.get(TJPARAM_COLORSPACE);
  if (color_space == TJCS_CMYK || color_space == TJCS_YCCK) fail("CMYK JPEG is not supported");
  if (codec.get(TJPARAM_PRECISION) != 8) fail(codec.get(TJPARAM_PRECISION), "-bit JPEG is not supported");
  return checked_window(codec.get(TJPARAM_JPEGWIDTH), codec.get(TJPARAM_JPEGHEIGHT));
}

}  // namespace

void check_jpeg_header(ByteView start) {
  JpegCodec codec(TJINIT_DECOMPRESS, kDamaged);
  read_header(codec, start);
}

Image decode_jpeg(ByteView file) {
  JpegCodec codec(TJINIT_DECOMPRESS, kDamaged);
  const Window window = read_header(codec, file);
  const size_t channel_count = codec.get(TJPARAM_COLORSPACE) == TJCS_GRAY ? 1 : 3;
  const size_t stride = window.width * channel_count;
  const auto pixels = std::make_unique_for_overwrite<std::byte[]>(stride * window.height);
  codec.call(tj3Decompress8, source_of(file), file.size(), reinterpret_cast<unsigned char*>(pixels.get()), 0,
             channel_count == 1 ? TJPF_GRAY : TJPF_RGB);
  Image image{.format = FileFormat::kJpeg, .metadata = collect_segments(file)};
  Part& part = image.parts.emplace_back(make_flat_part(window, channel_count, SampleType::kUint8));
  for (int y = 0; y < window.height; ++y) set_row(part, y, &pixels[y * stride]);
  return image;
}

Bytes encode_jpeg(const Image& image) {
  const Part& part = image.parts.front();
  const bool grey = part.channels.size() == 1;
  Bytes pixels(row_bytes(part) * part.window.height);
  for (int y = 0; y < part.window.height; ++y) get_row(part, y, &pixels[y * row_bytes(part)]);

  JpegCodec codec(TJINIT_COMPRESS, "cannot encode as JPEG: ");
  const int sampling = grey ? TJSAMP_GRAY : TJSAMP_444;
  codec.call(tj3Set, TJPARAM_QUALITY, kQuality);
  codec.call(tj3Set, TJPARAM_SUBSAMP, sampling);
  codec.call(tj3Set, TJPARAM_NOREALLOC, 1);
  size_t size = tj3JPEGBufSize(part.window.width, part.window.height, sampling);
  Bytes file(size);
  auto* destination = reinterpret_cast<unsigned char*>(file.data());
  codec.call(tj3Compress8, reinterpret_cast<const unsigned char*>(pixels.data()), part.window.width, 0,
             part.window.height, grey ? TJPF_GRAY : TJPF_RGB, &destination, &size);
  file.resize(size);
  // The JFIF segment has to stay first.
  const size_t end_of_jfif = kMarkerBytes + segment_size(ByteView(file).subspan(kMarkerBytes));
  file.insert(file.begin() + end_of_jfif, image.metadata.begin(), image.metadata.end());
  return file;
}

}  // namespace midframe::tool
