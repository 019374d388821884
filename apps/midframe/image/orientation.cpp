#include "image/orientation.h"

#include <libexif/exif-data.h>

#include <utility>

namespace midframe::tool {
namespace {

// What showing a picture does, in this order.
struct Turn {
  bool mirrors;
  bool flips;
  bool transposes;
};

// For Exif's orientations 1 to 8.
constexpr Turn kTurns[] = {{false, false, false}, {true, false, false}, {true, true, false},
                           {false, true, false},  {false, false, true}, {false, true, true},
                           {true, true, true},    {true, false, true}};

void apply_turn(Part& part, Turn turn) {
  const size_t width = part.window.width;
  const size_t height = part.window.height;
  for (Channel& channel : part.channels) {
    const size_t size = size_of(channel.type);
    Bytes turned(channel.samples.size());
    for (size_t y = 0; y < height; ++y) {
      for (size_t x = 0; x < width; ++x) {
        const size_t across = turn.mirrors ? width - 1 - x : x;
        const size_t down = turn.flips ? height - 1 - y : y;
        const size_t index = turn.transposes ? across * height + down : down * width + across;
        std::memcpy(&turned[index * size], &channel.samples[(y * width + x) * size], size);
      }
    }
    channel.samples = std::move(turned);
  }
  if (turn.transposes) {
    std::swap(part.window.width, part.window.height);
    std::swap(part.density.x, part.density.y);
  }
}

using ExifTags = std::unique_ptr<ExifData, decltype(&exif_data_unref)>;

ExifTags read_exif(ByteView exif) {
  Bytes segment;
  if (!as_text(exif).starts_with(kExifSignature)) append(segment, as_bytes(kExifSignature));
  append(segment, exif);
  ExifTags data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(segment.data()), segment.size()),
      exif_data_unref);
  if (!data) throw std::bad_alloc();
  return data;
}

// 0 where there is none.
size_t exif_number(ExifData* data, ExifIfd directory, ExifTag tag) {
  const ExifEntry* entry = exif_content_get_entry(data->ifd[directory], tag);
  if (entry == nullptr || entry->components == 0) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(data);
  return entry->format == EXIF_FORMAT_SHORT  ? exif_get_short(entry->data, order)
         : entry->format == EXIF_FORMAT_LONG ? exif_get_long(entry->data, order)
                                             : 0;
}

}  // namespace

int exif_orientation(ByteView exif) {
  const size_t value = exif_number(read_exif(exif).get(), EXIF_IFD_0, EXIF_TAG_ORIENTATION);
  return value >= 1 && value <= std::size(kTurns) ? static_cast<int>(value) : kUpright;
}

bool exif_says_adobe_rgb(ByteView exif) {
  constexpr size_t kUncalibrated = 0xFFFF;
  constexpr size_t kAdobeOutsideTheStandard = 2;
  const ExifTags data = read_exif(exif);
  const size_t space = exif_number(data.get(), EXIF_IFD_EXIF, EXIF_TAG_COLOR_SPACE);
  const ExifEntry* index =
      exif_content_get_entry(data->ifd[EXIF_IFD_INTEROPERABILITY], EXIF_TAG_INTEROPERABILITY_INDEX);
  const bool is_dcf_option =
      index != nullptr && as_text(std::as_bytes(std::span(index->data, index->size))).starts_with("R03");
  return space == kAdobeOutsideTheStandard || (space == kUncalibrated && is_dcf_option);
}

void turn_upright(Part& part, int orientation) {
  if (orientation != kUpright) apply_turn(part, kTurns[orientation - 1]);
}

void turn_back(Part& part, int orientation) {
  Turn turn = kTurns[orientation - 1];
  if (turn.transposes) std::swap(turn.mirrors, turn.flips);
  if (orientation != kUpright) apply_turn(part, turn);
}

}  // namespace midframe::tool
