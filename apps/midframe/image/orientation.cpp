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

}  // namespace

int exif_orientation(ByteView exif) {
  Bytes segment;
  if (!as_text(exif).starts_with(kExifSignature)) append(segment, as_bytes(kExifSignature));
  append(segment, exif);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(segment.data()), segment.size()),
      exif_data_unref);
  if (!data) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->components == 0) return kUpright;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  const size_t value = entry->format == EXIF_FORMAT_SHORT  ? exif_get_short(entry->data, order)
                       : entry->format == EXIF_FORMAT_LONG ? exif_get_long(entry->data, order)
                                                           : 0;
  return value >= 1 && value <= std::size(kTurns) ? static_cast<int>(value) : kUpright;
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
