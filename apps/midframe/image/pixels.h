// Moves a layer between a file's samples and the floats that the library works on.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "image/layers.h"

namespace midframe::tool {

// What 8- and 16-bit samples v in [0, 1] stand for. Alpha is always taken as it is, and so are floats
// unless their part has a curve.
enum class IntegerCoding {
  kSrgb,    // linear light, through the part's own curve or else sRGB's
  kSigned,  // 2v - 1
  kPlain    // v
};

struct Pixels {
  int width = 0;
  int height = 0;
  int channels = 3;  // or 4, with alpha
  std::vector<float> values = {};
};

// Grey is repeated three times. Alpha is loaded only on request, and only where the layer has it.
Pixels load_pixels(const Image& image, const Layer& layer, IntegerCoding coding, bool with_alpha);

// The samples of these channels as they are, side by side.
std::vector<float> load_channels(const Part& part, const std::vector<size_t>& channels);

// Writes the layer's channels in their own types, and its alpha if both sides have one. Grey takes the mean,
// integers are rounded and clipped, and halves stop at 65504.
void store_pixels(const Pixels& pixels, IntegerCoding coding, const Layer& layer, Image& image);

// A part as make_flat_part lays it out, which holds the values as they are.
Part flat_part_of(const Pixels& pixels, size_t channel_count, SampleType type);

// The reverse of load_channels, for one channel.
Channel channel_of(std::string name, SampleType type, std::span<const float> values);

bool exceeds_half(const Pixels& pixels);
constexpr const char* kHalfLoss = "values beyond 65504 are clamped, since --bit-depth 16 holds no more";

// Makes pixels that cover one window cover another: cut off where it is smaller, and 0 where it is larger.
void reframe(Pixels& pixels, const Window& from, const Window& to);

bool is_opaque(const Pixels& pixels);

// Normals are often stored as v / 2 + 1 / 2 in float files too. Undoes that where their lengths show it.
void unpack_normals(Pixels& pixels);

// Clips linear colour to [0, 1] and applies the sRGB curve.
void encode_as_srgb(Pixels& pixels);

// EXR colour is multiplied by its alpha and PNG colour is not. Both need linear values and four channels.
void multiply_by_alpha(Pixels& pixels);
void divide_by_alpha(Pixels& pixels);

}  // namespace midframe::tool
