// clang-format off
#include <cstdio>  // libjpeg's headers need it first.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>
#include <csetjmp>
#include <cstdlib>

#include "image/codecs.h"
#include "image/color.h"
#include "image/jpeg_segments.h"
#include "image/orientation.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

// High, and with full chroma, so that the file does not add artefacts to what was just cleaned.
constexpr int kQuality = 95;
// Encoders write about ten scans. Each costs a pass over the image, however short it is.
constexpr int kMaxProgressiveScans = 500;

constexpr int kProfileOrOther = JPEG_APP0 + 2;
constexpr size_t kSegmentHeadBytes = 4;  // the marker and the length

// After these, libjpeg makes up pixels. Its other warnings are about oddities that cost nothing.
constexpr int kWarningsOfLoss[] = {JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_ARITH_BAD_CODE,
                                   JWRN_MUST_RESYNC};

using MallocBuffer = std::unique_ptr<unsigned char, decltype([](unsigned char* bytes) { std::free(bytes); })>;

// `State` is libjpeg's struct for one direction.
template <class State>
class JpegCodec {
 public:
  explicit JpegCodec(const char* failure) : failure_(failure) {
    state.err = jpeg_std_error(&errors_);
    state.client_data = this;
    errors_.error_exit = give_up;
    errors_.emit_message = judge_message;
  }
  JpegCodec(const JpegCodec&) = delete;
  JpegCodec& operator=(const JpegCodec&) = delete;
  ~JpegCodec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&state)); }

  // libjpeg leaves by longjmp, so `step` may own nothing that has a destructor.
  template <class Step>
  void attempt(const Step& step) {
    if (setjmp(exit_) != 0) {
      char message[JMSG_LENGTH_MAX];
      errors_.format_message(reinterpret_cast<j_common_ptr>(&state), message);
      fail(failure_, message);
    }
    step(&state);
  }

  State state = {};
  bool ran_out = false;

 private:
  [[noreturn]] static void give_up(j_common_ptr common) {
    std::longjmp(static_cast<JpegCodec*>(common->client_data)->exit_, 1);
  }
  static void judge_message(j_common_ptr common, int /*level*/) {
    if (common->err->msg_code == JWRN_JPEG_EOF) static_cast<JpegCodec*>(common->client_data)->ran_out = true;
    if (std::ranges::count(kWarningsOfLoss, common->err->msg_code) > 0) give_up(common);
  }

  const char* failure_;
  jpeg_error_mgr errors_ = {};
  std::jmp_buf exit_ = {};
};

using JpegReader = JpegCodec<jpeg_decompress_struct>;

constexpr const char* kDamagedJpeg = "the JPEG file is truncated or damaged: ";

Window read_jpeg_header(JpegReader& reader, ByteView file) {
  reader.attempt([&](j_decompress_ptr state) {
    jpeg_create_decompress(state);
    jpeg_mem_src(state, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(state, kProfileOrOther, 0xFFFF);
    jpeg_read_header(state, TRUE);
  });
  if (reader.state.jpeg_color_space == JCS_UNKNOWN)
    fail("a JPEG file of ", reader.state.num_components, " components is not supported");
  return checked_window(reader.state.image_width, reader.state.image_height);
}

// Blender 5.0 numbers the segments of a profile from 0. Other readers take that, but libjpeg does not.
void number_profile_from_one(const jpeg_decompress_struct& state) {
  constexpr std::string_view kSignature("ICC_PROFILE\0", 12);
  std::vector<JOCTET*> numbers;
  for (jpeg_saved_marker_ptr segment = state.marker_list; segment != nullptr; segment = segment->next) {
    const std::string_view body = as_text(std::as_bytes(std::span(segment->data, segment->data_length)));
    if (segment->marker == kProfileOrOther && body.starts_with(kSignature) && body != kSignature)
      numbers.push_back(segment->data + kSignature.size());
  }
  if (numbers.empty() || *numbers.front() != 0) return;
  for (JOCTET* number : numbers) ++*number;
}

Bytes read_profile(JpegReader& reader) {
  number_profile_from_one(reader.state);
  JOCTET* data = nullptr;
  unsigned size = 0;
  reader.attempt([&](j_decompress_ptr state) { jpeg_read_icc_profile(state, &data, &size); });
  const MallocBuffer owner(data);
  const ByteView profile = std::as_bytes(std::span(data, size));
  return {profile.begin(), profile.end()};
}

// Reads every scan of a file that has several. Only its end marker may be missing.
void read_scans(JpegReader& reader) {
  const jpeg_decompress_struct& state = reader.state;
  for (int status = JPEG_REACHED_SOS; status != JPEG_REACHED_EOI;) {
    if (state.input_scan_number > kMaxProgressiveScans)
      fail("the JPEG file has more scans than the limit of ", kMaxProgressiveScans);
    reader.attempt([&](j_decompress_ptr input) { status = jpeg_consume_input(input); });
  }
  const auto is_exact = [](const auto& missing_bits) {
    return std::ranges::count(missing_bits, 0) == DCTSIZE2;
  };
  if (reader.ran_out && (state.coef_bits == nullptr ||
                         !std::all_of(state.coef_bits, state.coef_bits + state.num_components, is_exact)))
    fail(kDamagedJpeg, "it ends before its last scan");
}

// Codes of any precision are scaled to the whole range of `Code`.
template <class Code, class Sample>
Part read_rows(JpegReader& reader, const Window& window,
               JDIMENSION (*read_scanlines)(j_decompress_ptr, Sample**, JDIMENSION)) {
  const size_t channel_count = reader.state.output_components;
  const size_t stride = window.width * channel_count;
  // Its pages stay untouched where a short file claims a large size.
  const auto codes = std::make_unique_for_overwrite<Code[]>(stride * window.height);
  reader.attempt([&](j_decompress_ptr state) {
    while (state->output_scanline < state->output_height) {
      auto* row = reinterpret_cast<Sample*>(&codes[state->output_scanline * stride]);
      read_scanlines(state, &row, 1);
    }
  });
  constexpr uint32_t kWhite = std::numeric_limits<Code>::max();
  const uint32_t largest = (1U << reader.state.data_precision) - 1;
  const std::span<Code> all(codes.get(), stride * window.height);
  if (largest != kWhite) {
    for (Code& code : all) code = static_cast<Code>((code * kWhite + largest / 2) / largest);
  }
  // Photoshop stores 0 for full ink, and every reader follows it.
  if (channel_count == 4) {
    for (Code& code : all) code = static_cast<Code>(kWhite - code);
  }
  Part part =
      make_flat_part(window, channel_count, sizeof(Code) == 1 ? SampleType::kUint8 : SampleType::kUint16);
  for (int y = 0; y < window.height; ++y)
    set_row(part, y, reinterpret_cast<const std::byte*>(&codes[y * stride]));
  return part;
}

Part read_jpeg_pixels(JpegReader& reader, const Window& window) {
  bool has_several_scans = false;
  reader.attempt([&](j_decompress_ptr state) {
    has_several_scans = jpeg_has_multiple_scans(state) != 0;
    state->buffered_image = has_several_scans ? TRUE : FALSE;
    jpeg_start_decompress(state);
  });
  if (has_several_scans) {
    read_scans(reader);
    reader.attempt([](j_decompress_ptr state) { jpeg_start_output(state, state->input_scan_number); });
  }
  const int bits = reader.state.data_precision;
  Part part = bits <= 8    ? read_rows<uint8_t>(reader, window, jpeg_read_scanlines)
              : bits <= 12 ? read_rows<uint16_t>(reader, window, jpeg12_read_scanlines)
                           : read_rows<uint16_t>(reader, window, jpeg16_read_scanlines);
  // Arithmetic coding takes an early end for zeros, without a warning.
  if (reader.ran_out && reader.state.arith_code != 0) fail(kDamagedJpeg, "it ends too soon");
  return part;
}

Density jfif_density(const jpeg_decompress_struct& state) {
  const double inch = state.density_unit == 2 ? kCentimetresInAnInch : 1;
  return checked_density(state.X_density * inch, state.Y_density * inch, state.density_unit != 0);
}

void write_segments(j_compress_ptr state, ByteView segments) {
  while (!segments.empty()) {
    const size_t size = 2 + read_big_endian(segments.subspan(2, 2));
    jpeg_write_marker(state, std::to_integer<int>(segments[1]),
                      reinterpret_cast<const JOCTET*>(segments.data() + kSegmentHeadBytes),
                      size - kSegmentHeadBytes);
    segments = segments.subspan(size);
  }
}

}  // namespace

void check_jpeg_header(ByteView start) {
  JpegReader reader(kDamagedJpeg);
  read_jpeg_header(reader, start);
}

Image decode_jpeg(ByteView file) {
  JpegReader reader(kDamagedJpeg);
  const Window window = read_jpeg_header(reader, file);
  Image image{.format = FileFormat::kJpeg};
  const ByteView exif = read_jpeg_segments(file, image);
  const Bytes profile = read_profile(reader);
  Part& part = image.parts.emplace_back(read_jpeg_pixels(reader, window));
  part.density = jfif_density(reader.state);
  if (part.channels.size() == 4) {
    convert_cmyk(part, profile);
    image.losses.emplace_back(kCmykLoss);
  } else {
    part.color = color_space_of_profile(part, profile);
    if (!part.color && part.channels.size() == 3 && exif_says_adobe_rgb(exif))
      part.color = color_space_of(part, kAdobeRgb, {.exponent = 563.0F / 256});
  }
  return image;
}

Bytes encode_jpeg(const Image& image) {
  const Part& part = image.parts.front();
  const Density density = in_whole_numbers(part.density, 1, 0xFFFF);
  Bytes row(row_bytes(part));
  // libjpeg moves on to a buffer of its own when this one is full.
  unsigned char first_buffer[1024];
  unsigned char* buffer = first_buffer;
  unsigned long size = sizeof(first_buffer);
  JpegCodec<jpeg_compress_struct>("cannot encode as JPEG: ").attempt([&](j_compress_ptr state) {
    jpeg_create_compress(state);
    jpeg_mem_dest(state, &buffer, &size);
    state->image_width = part.window.width;
    state->image_height = part.window.height;
    state->input_components = static_cast<int>(part.channels.size());
    state->in_color_space = part.channels.size() == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(state);
    jpeg_set_quality(state, kQuality, TRUE);
    state->comp_info[0].h_samp_factor = state->comp_info[0].v_samp_factor = 1;
    state->density_unit = density.is_per_inch ? 1 : 0;
    state->X_density = static_cast<UINT16>(density.x);
    state->Y_density = static_cast<UINT16>(density.y);
    jpeg_start_compress(state, TRUE);
    write_segments(state, image.metadata);
    if (part.color && !part.color->profile.empty()) {
      jpeg_write_icc_profile(state, reinterpret_cast<const JOCTET*>(part.color->profile.data()),
                             part.color->profile.size());
    }
    for (int y = 0; y < part.window.height; ++y) {
      get_row(part, y, row.data());
      auto* samples = reinterpret_cast<JSAMPROW>(row.data());
      jpeg_write_scanlines(state, &samples, 1);
    }
    jpeg_finish_compress(state);
  });
  const MallocBuffer owner(buffer == first_buffer ? nullptr : buffer);
  const ByteView file = std::as_bytes(std::span(buffer, size));
  return {file.begin(), file.end()};
}

}  // namespace midframe::tool
