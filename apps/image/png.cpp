#include <png.h>

#include <algorithm>
#include <bit>
#include <csetjmp>
#include <cstdio>
#include <cstring>

#include "image/codecs.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

constexpr size_t kSignatureBytes = 8;
constexpr size_t kChunkFrameBytes = 12;  // length, type and checksum
constexpr size_t kEndOfHeaderChunk = kSignatureBytes + kChunkFrameBytes + 13;
// Deflate cannot pack better than this, which exposes a short file with a large size in its header.
constexpr uint64_t kBestDeflateRatio = 1032;

// Those that stay true when the pixels change and that do not depend on a palette or the bit depth.
constexpr std::string_view kKeptChunks[] = {"cHRM", "cICP", "eXIf", "gAMA", "iCCP", "iTXt",
                                            "oFFs", "pHYs", "sRGB", "tEXt", "zTXt"};

class PngCodec {
 public:
  enum class Direction { kRead, kWrite };

  explicit PngCodec(Direction direction) : direction_(direction) {
    const auto create = direction == Direction::kRead ? png_create_read_struct : png_create_write_struct;
    png_ = create(PNG_LIBPNG_VER_STRING, this, give_up, [](png_structp, const char*) {});
    info_ = png_create_info_struct(png_);
  }
  PngCodec(const PngCodec&) = delete;
  PngCodec& operator=(const PngCodec&) = delete;
  ~PngCodec() {
    if (direction_ == Direction::kRead) {
      png_destroy_read_struct(&png_, &info_, nullptr);
    } else {
      png_destroy_write_struct(&png_, &info_);
    }
  }

  // libpng leaves by longjmp, so `step` may own nothing that has a destructor.
  template <class Step>
  void attempt(const Step& step) {
    if (info_ == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_)) != 0) {
      fail(direction_ == Direction::kRead ? "the PNG file is damaged: " : "cannot encode as PNG: ", message_);
    }
    step(png_, info_);
  }

 private:
  [[noreturn]] static void give_up(png_structp png, const char* message) {
    auto& codec = *static_cast<PngCodec*>(png_get_error_ptr(png));
    std::snprintf(codec.message_, sizeof(codec.message_), "%s", message);
    png_longjmp(png, 1);
  }

  Direction direction_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  char message_[256] = {};
};

void read_from_view(png_structp png, png_bytep destination, size_t count) {
  ByteView& rest = *static_cast<ByteView*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "it ends too soon");
  std::memcpy(destination, rest.data(), count);
  rest = rest.subspan(count);
}

void write_to_bytes(png_structp png, png_bytep source, size_t count) {
  try {
    append(*static_cast<Bytes*>(png_get_io_ptr(png)), std::as_bytes(std::span(source, count)));
    return;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a longjmp must not leave a handler.
  }
  png_error(png, "out of memory");
}

Bytes collect_chunks(ByteView file) {
  Bytes metadata;
  ByteView rest = file.subspan(std::min(kSignatureBytes, file.size()));
  while (rest.size() >= kChunkFrameBytes) {
    const size_t size = kChunkFrameBytes + read_big_endian(rest.first(4));
    if (size > rest.size()) break;
    const std::string_view type = as_text(rest.subspan(4, 4));
    if (type == "IEND") return metadata;
    if (std::ranges::count(kKeptChunks, type) > 0) append(metadata, rest.first(size));
    rest = rest.subspan(size);
  }
  fail("the PNG file is truncated");
}

void use_machine_byte_order(png_structp png) {
  if constexpr (std::endian::native == std::endian::little) png_set_swap(png);
}

}  // namespace

void check_png_header(ByteView start) {
  const ByteView chunk = start.subspan(kSignatureBytes);
  if (as_text(chunk.subspan(4, 4)) != "IHDR") fail("the PNG file is damaged: it has no header");
  checked_window(read_big_endian(chunk.subspan(8, 4)), read_big_endian(chunk.subspan(12, 4)));
}

Image decode_png(ByteView file) {
  Image image{.format = FileFormat::kPng, .metadata = collect_chunks(file)};
  ByteView rest = file;
  PngCodec codec(PngCodec::Direction::kRead);
  Window window;
  size_t channel_count = 0;
  SampleType type = SampleType::kUint8;
  codec.attempt([&](png_structp png, png_infop info) {
    png_set_read_fn(png, &rest, read_from_view);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours apply, with their own message.
    png_read_info(png, info);
    window = checked_window(png_get_image_width(png, info), png_get_image_height(png, info));
    if (png_get_rowbytes(png, info) * window.height / kBestDeflateRatio > file.size()) {
      png_error(png, "it is too short for the size in its header");
    }
    png_set_expand(png);  // palettes, transparent colours and depths below 8 bits
    use_machine_byte_order(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, info);
    channel_count = png_get_channels(png, info);
    if (png_get_bit_depth(png, info) == 16) type = SampleType::kUint16;
  });

  const size_t stride = window.width * channel_count * size_of(type);
  const auto pixels = std::make_unique_for_overwrite<std::byte[]>(stride * window.height);
  std::vector<png_bytep> rows(window.height);
  for (size_t y = 0; y < rows.size(); ++y) rows[y] = reinterpret_cast<png_bytep>(&pixels[y * stride]);
  codec.attempt([&](png_structp png, png_infop /*info*/) {
    png_read_image(png, rows.data());
    png_read_end(png, nullptr);
  });
  Part& part = image.parts.emplace_back(make_flat_part(window, channel_count, type));
  for (int y = 0; y < window.height; ++y) set_row(part, y, &pixels[y * stride]);
  return image;
}

Bytes encode_png(const Image& image) {
  constexpr int kColorTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                 PNG_COLOR_TYPE_RGB_ALPHA};
  const Part& part = image.parts.front();
  Bytes file;
  Bytes row(row_bytes(part));
  PngCodec(PngCodec::Direction::kWrite).attempt([&](png_structp png, png_infop info) {
    png_set_write_fn(png, &file, write_to_bytes, [](png_structp) {});
    png_set_IHDR(png, info, part.window.width, part.window.height,
                 part.channels.front().type == SampleType::kUint16 ? 16 : 8,
                 kColorTypes[part.channels.size() - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    use_machine_byte_order(png);
    for (int y = 0; y < part.window.height; ++y) {
      get_row(part, y, row.data());
      png_write_row(png, reinterpret_cast<png_const_bytep>(row.data()));
    }
    png_write_end(png, nullptr);
  });
  file.insert(file.begin() + kEndOfHeaderChunk, image.metadata.begin(), image.metadata.end());
  return file;
}

}  // namespace midframe::tool
