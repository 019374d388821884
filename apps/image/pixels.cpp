#include "image/pixels.h"

#include <Imath/half.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace midframe::tool {
namespace {

constexpr float kLargestHalf = 65504;

float decode(float v, IntegerCoding coding) {
  if (coding == IntegerCoding::kPlain) return v;
  if (coding == IntegerCoding::kSigned) return 2 * v - 1;
  return v <= 0.04045F ? v / 12.92F : std::pow((v + 0.055F) / 1.055F, 2.4F);
}

float encode(float value, IntegerCoding coding) {
  if (coding == IntegerCoding::kPlain) return value;
  if (coding == IntegerCoding::kSigned) return (value + 1) / 2;
  return value <= 0.0031308F ? 12.92F * value : 1.055F * std::pow(value, 1 / 2.4F) - 0.055F;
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
void load_integers(const Channel& channel, IntegerCoding coding, Pixels& pixels, size_t slot) {
  constexpr size_t kLargest = std::numeric_limits<Sample>::max();
  std::vector<float> table(kLargest + 1);
  for (size_t i = 0; i <= kLargest; ++i) table[i] = decode(static_cast<float>(i) / kLargest, coding);
  load_samples<Sample>(channel, pixels, slot, [&](Sample sample) { return table[sample]; });
}

void load_channel(const Channel& channel, IntegerCoding coding, Pixels& pixels, size_t slot) {
  if (channel.type == SampleType::kUint8) {
    load_integers<uint8_t>(channel, coding, pixels, slot);
  } else if (channel.type == SampleType::kUint16) {
    load_integers<uint16_t>(channel, coding, pixels, slot);
  } else if (channel.type == SampleType::kHalf) {
    load_samples<uint16_t>(channel, pixels, slot, [](uint16_t bits) { return imath_half_to_float(bits); });
  } else {
    load_samples<float>(channel, pixels, slot, [](float value) { return value; });
  }
}

template <class Sample>
Sample quantise(float v) {
  const float clipped = v > 0 ? std::min(v, 1.0F) : 0;  // NaN becomes 0.
  return static_cast<Sample>(std::lrint(clipped * std::numeric_limits<Sample>::max()));
}

// `value_at` takes a pixel's index.
template <class ValueAt>
void store_channel(const ValueAt& value_at, IntegerCoding coding, Channel& channel) {
  const auto store_samples = [&](const auto& convert) {
    constexpr size_t kSize = sizeof(convert(0.0F));
    for (size_t i = 0; i < channel.samples.size() / kSize; ++i) {
      const auto sample = convert(value_at(i));
      std::memcpy(&channel.samples[i * kSize], &sample, kSize);
    }
  };
  if (channel.type == SampleType::kUint8) {
    store_samples([&](float value) { return quantise<uint8_t>(encode(value, coding)); });
  } else if (channel.type == SampleType::kUint16) {
    store_samples([&](float value) { return quantise<uint16_t>(encode(value, coding)); });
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
  Pixels pixels{part.window.width, part.window.height, with_alpha && layer.alpha ? 4 : 3};
  pixels.values.resize(part.window.pixel_count() * pixels.channels);
  for (size_t slot = 0; slot < 3; ++slot) {
    load_channel(part.channels[layer.components[slot % layer.components.size()]], coding, pixels, slot);
  }
  if (pixels.channels == 4) load_channel(part.channels[*layer.alpha], IntegerCoding::kPlain, pixels, 3);
  return pixels;
}

std::vector<float> load_channels(const Part& part, const std::vector<size_t>& channels) {
  Pixels pixels{part.window.width, part.window.height, static_cast<int>(channels.size())};
  pixels.values.resize(part.window.pixel_count() * channels.size());
  for (size_t slot = 0; slot < channels.size(); ++slot)
    load_channel(part.channels[channels[slot]], IntegerCoding::kPlain, pixels, slot);
  return std::move(pixels.values);
}

void store_pixels(const Pixels& pixels, IntegerCoding coding, const Layer& layer, Image& image) {
  std::vector<Channel>& channels = image.parts[layer.part].channels;
  const auto slot = [&](size_t index) {
    return [&pixels, index](size_t i) { return pixels.values[i * pixels.channels + index]; };
  };
  if (layer.components.size() == 1) {
    const auto mean = [&](size_t i) {
      const float* pixel = &pixels.values[i * pixels.channels];
      return static_cast<float>((double{pixel[0]} + pixel[1] + pixel[2]) / 3);
    };
    store_channel(mean, coding, channels[layer.components[0]]);
  } else {
    for (size_t c = 0; c < 3; ++c) store_channel(slot(c), coding, channels[layer.components[c]]);
  }
  if (pixels.channels == 4 && layer.alpha)
    store_channel(slot(3), IntegerCoding::kPlain, channels[*layer.alpha]);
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

void encode_as_srgb(Pixels& pixels) {
  for (size_t i = 0; i < pixels.values.size(); i += pixels.channels) {
    for (float& value : std::span(pixels.values).subspan(i, 3)) {
      value = encode(value > 0 ? std::min(value, 1.0F) : 0, IntegerCoding::kSrgb);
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
