// MIDFRAME_CHECK and MIDFRAME_DECODE name the reader: PFM's, Radiance's or TIFF's.
#include <algorithm>

#include "fuzzer.h"
#include "image/codecs.h"
#include "image/color.h"
#include "support/failure.h"

void fuzz::try_file(std::span<const std::byte> file) {
  using namespace midframe::tool;
  Image image;
  try {
    image = MIDFRAME_DECODE(file);
  } catch (const Failure&) {
    return;
  }
  MIDFRAME_CHECK(file);
  const Part& part = image.parts.at(0);
  for (const Channel& channel : part.channels)
    expect(channel.samples.size() == part.window.pixel_count() * size_of(channel.type),
           "a channel fills its window");
  // The file's own numbers make the curves and the matrix.
  Pixels pixels = load_pixels(image, list_layers(image).at(0), IntegerCoding::kSrgb, true);
  convert_to_rec709(pixels, part);
  const Part again =
      (image.format == FileFormat::kTiff ? decode_tiff(encode_tiff(image)) : decode_pfm(encode_pfm(image)))
          .parts.at(0);
  expect(again.window == part.window &&
             std::ranges::equal(again.channels, part.channels, {}, &Channel::samples, &Channel::samples),
         "what is written reads the same");
}
