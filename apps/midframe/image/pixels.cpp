#include "image/pixels.h"

#include <Imath/half.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "image/color.h"

namespace midframe::tool {
namespace {

constexpr float kLargestHalf = 65504;

// How one channel's samples stand for values.
struct Coder {
  IntegerCoding coding = IntegerCoding::kPlain;
  const Curve* curve = nullptr;  // in place of the coding, and for floats too

  [[nodiscard]] float decode(float v) const {
    if (curve != nullptr) return curve->decode(v);
    return coding == IntegerCoding::kPlain    ? v
           : coding == IntegerCoding::kSigned ? 2 * v - 1
                                              : decode_srgb(v);
  }
  [[nodiscard]] float encode(float value) const {
    if (curve != nullptr) return curve->encode(value);
    return coding == IntegerCoding::kPlain    ? value
           : coding == IntegerCoding::kSigned ? (value + 1) / 2
                                              : encode_srgb(value);
  }
};

Coder coder_for(const Part& part, size_t slot, IntegerCoding coding) {
  const bool has_curve = coding == IntegerCoding::kSrgb && part.color && !part.color->curves.empty();
  return {coding, has_curve ? &part.color->curves[slot] : nullptr};
}

// Whether the curve needs a pass of its own. For floats and for associated alpha, no table of codes holds it.
bool has_separate_curve(const Image& image, const Layer& layer, IntegerCoding coding) {
  if (!is_normalised(sample_type_of(image, layer)))
    return coder_for(image.parts[layer.part], 0, coding).curve != nullptr;
  return coding == IntegerCoding::kSrgb && image.has_associated_alpha && layer.alpha;
}

// An associated alpha multiplies the samples after their curve, but the light before it.
void apply_curves(Pixels& pixels, const Image& image, const Part& part,
                  float (Coder::*convert)(float) const) {
  const bool is_associated = pixels.channels == 4 && image.has_associated_alpha;
  for (size_t slot = 0; slot < 3; ++slot) {
    const Coder coder = coder_for(part, slot, IntegerCoding::kSrgb);
    for (size_t i = 0; i < pixels.values.size(); i += pixels.channels) {
      const float alpha = is_associated && pixels.values[i + 3] > 0 ? pixels.values[i + 3] : 1;
      pixels.values[i + slot] = (coder.*convert)(pixels.values[i + slot] / alpha) * alpha;
    }
  }
}

void drop_alpha(Pixels& pixels) {
  const size_t count = pixels.values.size() / 4;
  for (size_t i = 0; i < 3 * count; ++i) pixels.values[i] = pixels.values[i / 3 * 4 + i % 3];
  pixels.values.resize(3 * count);
  pixels.channels = 3;
}

template <class Sample, class Convert>
void load_samples(const Channel& channel, Pixels& pixels, size_t slot, const Convert& convert) {
  const size_t count = channel.samples.size() / sizeof(Sample);
  for (size_t i = 0; i < count; ++i) {
    pixels.values[i * pixels.channels + slot] =
        convert(read_native<Sample>(&channel.samples[i * sizeof(Sample)]));
  }
}

template <class Sample>
void load_integers(const Channel& channel, const Coder& coder, Pixels& pixels, size_t slot) {
  constexpr size_t kLargest = std::numeric_limits<Sample>::max();
  std::vector<float> table(kLargest + 1);
  for (size_t i = 0; i <= kLargest; ++i) table[i] = coder.decode(static_cast<float>(i) / kLargest);
  load_samples<Sample>(channel, pixels, slot, [&](Sample sample) { return table[sample]; });
}

void load_channel(const Channel& channel, const Coder& coder, Pixels& pixels, size_t slot) {
  if (channel.type == SampleType::kUint8) {
    load_integers<uint8_t>(channel, coder, pixels, slot);
  } else if (channel.type == SampleType::kUint16) {
    load_integers<uint16_t>(channel, coder, pixels, slot);
  } else if (channel.type == SampleType::kUnorm32) {
    load_samples<uint32_t>(channel, pixels, slot, [&](uint32_t code) {
      return coder.decode(static_cast<float>(static_cast<double>(code) / UINT32_MAX));
    });
  } else if (channel.type == SampleType::kDouble) {
    load_samples<double>(channel, pixels, slot, [](double value) { return static_cast<float>(value); });
  } else if (channel.type == SampleType::kHalf) {
    load_samples<uint16_t>(channel, pixels, slot, [](uint16_t bits) { return imath_half_to_float(bits); });
  } else {
    load_samples<float>(channel, pixels, slot, [](float value) { return value; });
  }
}

template <class Sample>
Sample quantise(float v) {
  const float clipped = v > 0 ? std::min(v, 1.0F) : 0;  // NaN becomes 0.
  using Real = std::conditional_t<sizeof(Sample) < sizeof(float), float, double>;
  return static_cast<Sample>(std::llrint(Real{clipped} * std::numeric_limits<Sample>::max()));
}

// `value_at` takes a pixel's index.
template <class ValueAt>
void store_channel(const ValueAt& value_at, const Coder& coder, Channel& channel) {
  const auto store_samples = [&](const auto& convert) {
    constexpr size_t kSize = sizeof(convert(0.0F));
    for (size_t i = 0; i < channel.samples.size() / kSize; ++i) {
      const auto sample = convert(value_at(i));
      std::memcpy(&channel.samples[i * kSize], &sample, kSize);
    }
  };
  if (channel.type == SampleType::kUint8) {
    store_samples([&](float value) { return quantise<uint8_t>(coder.encode(value)); });
  } else if (channel.type == SampleType::kUint16) {
    store_samples([&](float value) { return quantise<uint16_t>(coder.encode(value)); });
  } else if (channel.type == SampleType::kUnorm32) {
    store_samples([&](float value) { return quantise<uint32_t>(coder.encode(value)); });
  } else if (channel.type == SampleType::kDouble) {
    store_samples([](float value) { return double{value}; });
  } else if (channel.type == SampleType::kHalf) {
    store_samples(
        [](float value) { return imath_float_to_half(std::clamp(value, -kLargestHalf, kLargestHalf)); });
  } else {
    store_samples([](float value) { return value; });
  }
}

}  // namespace

Pixels load_pixels(const Image& image, const Layer& layer, IntegerCoding coding, bool with_alpha) {
  const Part& part = image.parts[layer.part];
  if (has_separate_curve(image, layer, coding)) {
    Pixels pixels = load_pixels(image, layer, IntegerCoding::kPlain, true);
    apply_curves(pixels, image, part, &Coder::decode);
    if (!with_alpha && pixels.channels == 4) drop_alpha(pixels);
    return pixels;
  }
  Pixels pixels{part.window.width, part.window.height, with_alpha && layer.alpha ? 4 : 3};
  pixels.values.resize(part.window.pixel_count() * pixels.channels);
  for (size_t slot = 0; slot < 3; ++slot) {
    load_channel(part.channels[layer.components[slot % layer.components.size()]],
                 coder_for(part, slot, coding), pixels, slot);
  }
  if (pixels.channels == 4) load_channel(part.channels[*layer.alpha], {}, pixels, 3);
  return pixels;
}

std::vector<float> load_channels(const Part& part, const std::vector<size_t>& channels) {
  Pixels pixels{part.window.width, part.window.height, static_cast<int>(channels.size())};
  pixels.values.resize(part.window.pixel_count() * channels.size());
  for (size_t slot = 0; slot < channels.size(); ++slot)
    load_channel(part.channels[channels[slot]], {}, pixels, slot);
  return std::move(pixels.values);
}

void store_pixels(const Pixels& pixels, IntegerCoding coding, const Layer& layer, Image& image) {
  Part& part = image.parts[layer.part];
  if (has_separate_curve(image, layer, coding)) {
    Pixels encoded = pixels;
    apply_curves(encoded, image, part, &Coder::encode);
    store_pixels(encoded, IntegerCoding::kPlain, layer, image);
    return;
  }
  std::vector<Channel>& channels = part.channels;
  const auto slot = [&](size_t index) {
    return [&pixels, index](size_t i) { return pixels.values[i * pixels.channels + index]; };
  };
  if (layer.components.size() == 1) {
    const auto mean = [&](size_t i) {
      const float* pixel = &pixels.values[i * pixels.channels];
      return static_cast<float>((double{pixel[0]} + pixel[1] + pixel[2]) / 3);
    };
    store_channel(mean, coder_for(part, 0, coding), channels[layer.components[0]]);
  } else {
    for (size_t c = 0; c < 3; ++c)
      store_channel(slot(c), coder_for(part, c, coding), channels[layer.components[c]]);
  }
  if (pixels.channels == 4 && layer.alpha) store_channel(slot(3), {}, channels[*layer.alpha]);
}

Part flat_part_of(const Pixels& pixels, size_t channel_count, SampleType type) {
  Image image;
  image.parts.push_back(make_flat_part({0, 0, pixels.width, pixels.height}, channel_count, type));
  store_pixels(pixels, IntegerCoding::kPlain, list_layers(image).front(), image);
  return std::move(image.parts.front());
}

Channel channel_of(std::string name, SampleType type, std::span<const float> values) {
  Channel channel{.name = std::move(name), .type = type, .samples = Bytes(values.size() * size_of(type))};
  store_channel([&](size_t i) { return values[i]; }, {}, channel);
  return channel;
}

bool exceeds_half(const Pixels& pixels) {
  // Less than this rounds to the largest half.
  constexpr float kFirstBeyond = 65520;
  return std::ranges::any_of(
      pixels.values, [](float value) { return std::abs(value) >= kFirstBeyond && std::isfinite(value); });
}

void reframe(Pixels& pixels, const Window& from, const Window& to) {
  if (from == to) return;
  std::vector<float> values(checked_window(to.width, to.height).pixel_count() * pixels.channels);
  const auto start = [&](const Window& window, int x, int y) {
    return (int64_t{y - window.y} * window.width + x - window.x) * pixels.channels;
  };
  const int left = std::max(from.x, to.x);
  const int right = std::min(from.x + from.width, to.x + to.width);
  const int bottom = std::min(from.y + from.height, to.y + to.height);
  for (int y = std::max(from.y, to.y); y < bottom && left < right; ++y)
    std::copy_n(&pixels.values[start(from, left, y)], (right - left) * pixels.channels,
                &values[start(to, left, y)]);
  pixels = {to.width, to.height, pixels.channels, std::move(values)};
}

bool is_opaque(const Pixels& pixels) {
  for (size_t i = 3; pixels.channels == 4 && i < pixels.values.size(); i += 4) {
    if (pixels.values[i] < 1) return false;
  }
  return true;
}

void unpack_normals(Pixels& pixels) {
  const auto is_unit = [](float x, float y, float z) { return std::abs(x * x + y * y + z * z - 1) < 0.1F; };
  int64_t hits = 0;  // The background is black, or else the packed vector 0.
  int64_t units_as_stored = 0;
  int64_t units_unpacked = 0;
  for (size_t i = 0; i < pixels.values.size(); i += pixels.channels) {
    const float* v = &pixels.values[i];
    if (std::min({v[0], v[1], v[2]}) < -0.01F) return;
    hits += v[0] + v[1] + v[2] > 0 &&
                    std::abs(v[0] - 0.5F) + std::abs(v[1] - 0.5F) + std::abs(v[2] - 0.5F) > 0.02F
                ? 1
                : 0;
    units_as_stored += is_unit(v[0], v[1], v[2]) ? 1 : 0;
    units_unpacked += is_unit(2 * v[0] - 1, 2 * v[1] - 1, 2 * v[2] - 1) ? 1 : 0;
  }
  if (2 * units_unpacked <= hits || units_unpacked <= units_as_stored) return;
  for (size_t i = 0; i < pixels.values.size(); i += pixels.channels) {
    const std::span<float> normal(&pixels.values[i], 3);
    if (normal[0] + normal[1] + normal[2] == 0) continue;  // Nothing was hit.
    for (float& value : normal) value = 2 * value - 1;
  }
}

void encode_as_srgb(Pixels& pixels) {
  for (size_t i = 0; i < pixels.values.size(); i += pixels.channels) {
    for (float& value : std::span(pixels.values).subspan(i, 3)) {
      value = encode_srgb(value > 0 ? std::min(value, 1.0F) : 0);
    }
  }
}

void multiply_by_alpha(Pixels& pixels) {
  for (size_t i = 0; i < pixels.values.size(); i += 4) {
    for (size_t c = 0; c < 3; ++c) pixels.values[i + c] *= pixels.values[i + 3];
  }
}

void divide_by_alpha(Pixels& pixels) {
  for (size_t i = 0; i < pixels.values.size(); i += 4) {
    const float alpha = pixels.values[i + 3];
    if (alpha > 0 && alpha < 1) {
      for (size_t c = 0; c < 3; ++c) pixels.values[i + c] /= alpha;
    }
  }
}

}  // namespace midframe::tool
