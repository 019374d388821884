#include "reference/nss_stages.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <valarray>

#include "base/half.h"
#include "reference/image_stages.h"

namespace mf::reference {
namespace {

using namespace nss;
using Vector = std::valarray<double>;

double saturate(double value) { return std::clamp(value, 0.0, 1.0); }
int floor_to_int(double value) { return static_cast<int>(std::floor(value)); }
Vector mix(const Vector& a, const Vector& b, double t) { return a + (b - a) * t; }
Vector limited(const Vector& color, double largest = kLargestColor) {
  return {std::clamp(color[0], -largest, largest), std::clamp(color[1], -largest, largest),
          std::clamp(color[2], -largest, largest)};
}
double top_of(const Vector& color) { return std::max(color.max(), 0.0); }
Vector compressed(const Vector& color) { return color / (1 + top_of(color)); }
// As the network sees a colour.
Vector tone_mapped(const Vector& color) { return compressed(limited(color)).apply(saturate); }

int32_t word_of(double value) { return std::bit_cast<int32_t>(static_cast<float>(value)); }
double float_of(int64_t word) { return std::bit_cast<float>(static_cast<int32_t>(word)); }
int byte_of(int64_t word, int index) { return static_cast<int>(word >> 8 * index & 255); }
double dequantized(int64_t byte) { return (static_cast<int8_t>(byte) + 127) * kOutputStep; }

// `texel(x, y)` is only asked for pixels inside.
template <class Texel>
Vector bilinear(double x, double y, int width, int height, const Texel& texel) {
  const int left = floor_to_int(x - 0.5);
  const int top = floor_to_int(y - 0.5);
  const auto row = [&](int down) {
    const int at = std::clamp(top + down, 0, height - 1);
    return mix(texel(std::clamp(left, 0, width - 1), at), texel(std::clamp(left + 1, 0, width - 1), at),
               x - 0.5 - left);
  };
  return mix(row(0), row(1), y - 0.5 - top);
}

// What both stages read.
class Stage {
 protected:
  Stage(const Frame& frame, ElementType history, const std::vector<const Array*>& inputs, Array& next_state)
      : frame_(frame),
        x_(frame.axes[0]),
        y_(frame.axes[1]),
        inputs_(inputs),
        state_(inputs[kState]->integers),
        next_(next_state.integers),
        old_layout_(frame.previous, history),
        layout_(frame.axes, history),
        exposure_(frame.exposure != 0 ? frame.exposure : exposure::usable(inputs[kExposure]->elements[0])) {}

  [[nodiscard]] double read(Input input, int x, int y, int channel) const {
    const Array& image = *inputs_[input];
    const int64_t channels = image.shape[2];
    return image.elements[(y_.source(y) * image.shape[1] + x_.source(x)) * channels +
                          std::min<int64_t>(channel, channels - 1)];
  }
  [[nodiscard]] Vector color(int x, int y) const {
    const repair::Pixel pixel =
        replacement(*inputs_[kColor], y_.source(y), x_.source(x))
            .value_or(repair::Pixel{read(kColor, x, y, 0), read(kColor, x, y, 1), read(kColor, x, y, 2)});
    return limited(exposure_ * Vector(pixel.data(), pixel.size()));
  }
  [[nodiscard]] Vector motion(int x, int y) const {
    const Vector pixels{read(kMotion, x, y, 0) * frame_.motion_scale[0],
                        read(kMotion, x, y, 1) * frame_.motion_scale[1]};
    return pixels.apply([](double value) {
      return std::isfinite(value) ? std::clamp(value, -kLongestMotion, kLongestMotion) : 0;
    });
  }
  [[nodiscard]] Vector ratios() const {
    return {static_cast<double>(x_.output) / x_.render, static_cast<double>(y_.output) / y_.render};
  }

  [[nodiscard]] Vector history(double x, double y) const {
    if (frame_.is_reset) return {0, 0, 0};
    const int width = frame_.previous[0].history();
    return bilinear(x, y, width, frame_.previous[1].history(), [&](int column, int row) -> Vector {
      const int64_t* words = &state_[(int64_t{row} * width + column) * layout_.history_words];
      if (layout_.history_words == 3) return {float_of(words[0]), float_of(words[1]), float_of(words[2])};
      return float_of(words[1] & ~0xFFFF) * Vector{half_to_float(static_cast<uint16_t>(words[0])),
                                                   half_to_float(static_cast<uint16_t>(words[0] >> 16)),
                                                   half_to_float(static_cast<uint16_t>(words[1]))};
    });
  }

  int64_t& next(int64_t plane, int x, int y) { return next_[plane + int64_t{y} * x_.padded() + x]; }

  const Frame& frame_;
  const Axis& x_;
  const Axis& y_;
  const std::vector<const Array*>& inputs_;
  const std::vector<int64_t>& state_;
  std::vector<int64_t>& next_;
  StateLayout old_layout_;
  StateLayout layout_;
  double exposure_;
};

class Preparer : Stage {
 public:
  Preparer(const op::NssPrepare& stage, const Frame& frame, const std::vector<const Array*>& inputs,
           Array& next_state)
      : Stage(frame, stage.history, inputs, next_state),
        old_width_(frame.previous[0].padded()),
        old_height_(frame.previous[1].padded()) {}

  Vector channels(int x, int y) {
    const auto [across, down] = nearest_offset(x, y);
    Vector moved = motion(x + across, y + down);
    const double length = (moved * moved).sum();
    if (length <= kStillMotion) moved = 0;
    const Vector origin = Vector{x + 0.5, y + 0.5} - moved;
    const Vector before = origin * Vector{static_cast<double>(frame_.previous[0].render) / x_.render,
                                          static_cast<double>(frame_.previous[1].render) / y_.render};
    const double hidden = disocclusion(before, 1 / closeness(x + across, y + down)) *
                          (length <= kSlowMotion ? kSlowDisocclusion : 1);

    const Vector kept = tone_mapped(exposure_ * history(origin[0] * ratios()[0], origin[1] * ratios()[1]));
    const Vector fresh = tone_mapped(color(x, y));
    const double luma = (fresh * Vector(kLuma.data(), kLuma.size())).sum();
    const Vector notes = sample(old_layout_.notes, before, [](int byte) { return byte / 255.0; });
    const double change = std::abs(luma - notes[1]);
    const double wanted = change >= kLeastLumaChange ? std::pow(saturate(change / kMostLumaChange), 1.5) : 0;
    const double rate = kFastestLumaRate - kLumaRateRange * saturate(notes[0] / kMostLumaChange);
    const double derivative = hidden <= kVisible ? std::lerp(notes[0], wanted, rate) : 0;
    const Vector feedback = sample(old_layout_.feedback, before, dequantized);

    const auto unorm = [](double value) { return static_cast<uint32_t>(std::lrint(255 * value)); };
    next(layout_.closeness, x, y) = word_of(closeness(x, y));
    next(layout_.notes, x, y) = static_cast<int32_t>(
        unorm(derivative) | unorm(luma) << 8 | (4 * (down + 1) + across + 1) << 16 | unorm(hidden) << 24);
    return {kept[0], kept[1],     kept[2],     fresh[0],    fresh[1],    fresh[2],
            hidden,  feedback[0], feedback[1], feedback[2], feedback[3], derivative};
  }

 private:
  // From 0 at the far plane to 1 at the near one.
  [[nodiscard]] double nearness(int x, int y) const {
    const double depth = read(kDepthOrHeads, x, y, 0);
    return std::isnan(depth) ? 0 : saturate(frame_.is_reversed ? depth : 1 - depth);
  }
  [[nodiscard]] double closeness(int x, int y) const {
    return frame_.closeness_at_far + frame_.closeness_range * nearness(x, y);
  }

  [[nodiscard]] std::pair<int, int> nearest_offset(int x, int y) const {
    std::pair nearest{0, 0};
    for (const auto& [across, down] : kNeighbours) {
      if (x + across < 0 || y + down < 0 || x + across >= x_.padded() || y + down >= y_.padded()) continue;
      if (nearness(x + across, y + down) > nearness(x + nearest.first, y + nearest.second))
        nearest = {across, down};
    }
    return nearest;
  }

  [[nodiscard]] bool was_inside(int x, int y) const {
    return x >= 0 && y >= 0 && x < old_width_ && y < old_height_;
  }
  [[nodiscard]] int64_t old(int64_t plane, int x, int y) const {
    return state_[plane + int64_t{y} * old_width_ + x];
  }
  template <class Decode>
  [[nodiscard]] Vector sample(int64_t plane, const Vector& at, const Decode& decode) const {
    if (frame_.is_reset) return {0, 0, 0, 0};
    return bilinear(at[0], at[1], old_width_, old_height_, [&](int x, int y) {
      Vector bytes(4);
      for (int i = 0; i < 4; ++i) bytes[i] = decode(byte_of(old(plane, x, y), i));
      return bytes;
    });
  }

  [[nodiscard]] double disocclusion(const Vector& before, double depth) const {
    const Vector at = before - Vector{frame_.previous[0].jitter, frame_.previous[1].jitter};
    const int column = static_cast<int>(at[0]);
    const int row = static_cast<int>(at[1]);
    const int offset =
        !frame_.is_reset && was_inside(column, row) ? byte_of(old(old_layout_.notes, column, row), 2) : 0;
    const int left = floor_to_int(at[0] - 0.5);
    const int top = floor_to_int(at[1] - 0.5);
    double seen = 0;
    double total = 0;
    for (int tap = 0; tap < 4; ++tap) {
      const int i = tap % 2;
      const int k = tap / 2;
      const double weight = (1 - std::abs(at[0] - 0.5 - left - i)) * (1 - std::abs(at[1] - 0.5 - top - k));
      // The indices are swapped in Arm's shader too.
      if (!was_inside(left + k, top + i)) {
        total += weight;
        continue;
      }
      const int x = std::clamp(left + i + offset % 4 - 1, 0, old_width_ - 1);
      const int y = std::clamp(top + k + offset / 4 - 1, 0, old_height_ - 1);
      // Narrowed alike, so that a surface at rest is not behind itself.
      const double old_depth =
          1 / float_of(frame_.is_reset ? word_of(closeness(x, y)) : old(old_layout_.closeness, x, y));
      if (weight <= kLeastDepthWeight || 1 / float_of(word_of(1 / depth)) <= old_depth) continue;
      seen += weight * std::pow(saturate(frame_.depth_tolerance() * depth / std::abs(depth - old_depth)),
                                frame_.depth_power());
      total += weight;
    }
    return total > 0 ? saturate(1 - seen / total) : 0;
  }

  int old_width_;
  int old_height_;
};

class Resolver : Stage {
 public:
  Resolver(const op::NssResolve& stage, const Frame& frame, const std::vector<const Array*>& inputs,
           Array& next_state)
      : Stage(frame, stage.history, inputs, next_state), heads_(*inputs[kDepthOrHeads]) {}

  void keep_feedback(int x, int y) {
    uint32_t word = 0;
    for (int c = 0; c < kHeadChannels; ++c) word |= (head_byte(x, y, kFeedbackHead, c) & 255) << 8 * c;
    next(layout_.feedback, x, y) = static_cast<int32_t>(word);
  }

  // Returns what the output shows.
  Vector pixel(int x, int y) {
    const int column = std::min((2 * x + 1) * x_.render / (2 * x_.output), x_.padded() - 1);
    const int row = std::min((2 * y + 1) * y_.render / (2 * y_.output), y_.padded() - 1);
    const int64_t notes = next(layout_.notes, column, row);
    const Vector given = motion(column + byte_of(notes, 2) % 4 - 1, row + byte_of(notes, 2) / 4 - 1);
    Vector moved = given * ratios();
    if ((moved * moved).sum() <= kStillMotion) moved = 0;
    const Vector origin = Vector{x + 0.5, y + 0.5} - moved;
    const bool is_known = !frame_.is_reset && origin.min() >= 0 && origin[0] < frame_.previous[0].history() &&
                          origin[1] < frame_.previous[1].history();
    const Vector kept = limited(exposure_ * catmull_rom(origin));

    Vector sum(3);
    double total = frame_.doubles() ? 0 : kLeastFilterWeight;
    Vector centre;
    for (int tap = 0; tap < kWindow * kWindow; ++tap) {
      const int across = tap % kWindow;
      const int down = tap / kWindow;
      const int sample_x = sample_in(x_, x + across - 1);
      const int sample_y = sample_in(y_, y + down - 1);
      if (sample_x < 0 || sample_y < 0) continue;
      const double weight = std::clamp(head(x, y, kHeads - 1 - across)[down], kLeastFilterWeight, 1.0);
      sum += weight * color(sample_x, sample_y);
      total += weight;
      if (across == 1 && down == 1) centre = color(sample_x, sample_y);
    }
    const Vector fresh = sum / total;
    const Vector blend = head(x, y, kBlendHead);
    const double theta = is_known ? blend[0] : 0;
    Vector mapped = compressed(mix(fresh, kept, theta));
    if (centre.size() != 0) mapped = mix(mapped, compressed(centre), kLeastAlpha + kAlphaRange * blend[1]);
    Vector result = limited(mapped / (1 - top_of(mapped)) / exposure_, kLargestResult);
    keep_history(x, y, result);

    switch (frame_.view) {
      case nss::View::kResult: break;
      case nss::View::kMotion: {
        const Vector shown = 0.5 + given / (2 * kShownMotion);
        return {saturate(shown[0]), saturate(shown[1]), 0.5};
      }
      case nss::View::kDisocclusion: return Vector(byte_of(notes, 3) / 255.0, 3);
      case nss::View::kBlend: return Vector(theta, 3);
      case nss::View::kMismatch:
        return Vector(std::abs(tone_mapped(kept) - tone_mapped(fresh)) / kShownMismatch).apply(saturate);
    }
    return result;
  }

 private:
  [[nodiscard]] int64_t head_byte(int x, int y, int index, int channel) const {
    return heads_.integers[((y * heads_.shape[2] + x) * kHeads + index) * kHeadChannels + channel];
  }
  [[nodiscard]] Vector head(int x, int y, int index) const {
    return bilinear((x + 0.5) / ratios()[0], (y + 0.5) / ratios()[1], x_.padded(), y_.padded(),
                    [&](int column, int row) {
                      Vector values(kHeadChannels);
                      for (int c = 0; c < kHeadChannels; ++c)
                        values[c] = dequantized(head_byte(column, row, index, c));
                      return values;
                    });
  }

  // The render pixel whose sample lands in this output pixel, or -1.
  [[nodiscard]] int sample_in(const Axis& axis, int pixel) const {
    if (frame_.doubles()) {
      const bool lands = (pixel - (axis.jitter < 0 ? 0 : 1)) % 2 == 0;
      return lands ? std::clamp(floor_to_int(pixel / 2.0), 0, axis.padded() - 1) : -1;
    }
    const auto edge = [&](int at) {
      return static_cast<double>(at) * axis.render / axis.output - axis.jitter - 0.5;
    };
    const int sample = floor_to_int(edge(pixel + 1));
    return sample > edge(pixel) && sample >= 0 ? std::min(sample, axis.padded() - 1) : -1;
  }

  [[nodiscard]] Vector catmull_rom(const Vector& at) const {
    std::array<Vector, 2> positions;
    std::array<Vector, 2> weights;
    for (const int axis : {0, 1}) {
      const double base = std::floor(at[axis] - 0.5) + 0.5;
      const double t = at[axis] - base;
      const double w0 = t * t - (t * t * t + t) / 2;
      const double w1 = 1.5 * t * t * t - 2.5 * t * t + 1;
      const double w3 = (t * t * t - t * t) / 2;
      const double middle = 1 - w0 - w3;
      positions[axis] = Vector{base - 1, base + (middle - w1) / middle, base + 2};
      weights[axis] = Vector{w0, middle, w3};
    }
    Vector sum(3);
    Vector lowest(kLargestResult, 3);
    Vector highest(-kLargestResult, 3);
    double total = 0;
    for (const auto& [i, k] : {std::pair{1, 0}, {0, 1}, {1, 1}, {2, 1}, {1, 2}}) {
      const Vector sample = history(positions[0][i], positions[1][k]);
      sum += sample * (weights[0][i] * weights[1][k]);
      total += weights[0][i] * weights[1][k];
      for (int c = 0; c < 3; ++c) {
        lowest[c] = std::min(lowest[c], sample[c]);
        highest[c] = std::max(highest[c], sample[c]);
      }
    }
    sum /= total;
    if (sum.min() >= 0) return sum;
    for (int c = 0; c < 3; ++c) sum[c] = std::clamp(sum[c], lowest[c], highest[c]);
    return sum;
  }

  void keep_history(int x, int y, const Vector& color) {
    int64_t* words = &next_[(int64_t{y} * x_.history() + x) * layout_.history_words];
    if (layout_.history_words == 3) {
      for (int c = 0; c < 3; ++c) words[c] = word_of(color[c]);
      return;
    }
    const double top = Vector(std::abs(color)).max();
    const double unit =
        std::ldexp(1.0, std::max(std::ilogb(top), FLT_MIN_EXP + kHistoryExponent) - kHistoryExponent);
    const auto half = [&](int c) { return int32_t{float_to_half(static_cast<float>(color[c] / unit))}; };
    words[0] = half(0) | half(1) << 16;
    words[1] = half(2) | word_of(unit);
  }

  const Array& heads_;
};

}  // namespace

void prepare(const op::NssPrepare& stage, const Frame& frame, const std::vector<const Array*>& inputs,
             Array& next_state, Array& result) {
  Preparer preparer(stage, frame, inputs, next_state);
  std::ranges::fill(result.integers, -128);
  for (int y = 0; y < frame.axes[1].padded(); ++y) {
    for (int x = 0; x < frame.axes[0].padded(); ++x) {
      const Vector channels = preparer.channels(x, y);
      for (int c = 0; c < kInputChannels; ++c) {
        result.integers[(int64_t{y} * stage.width + x) * kInputChannels + c] =
            std::clamp<int64_t>(std::llrint(channels[c] / kInputStep), 0, 255) - 128;
      }
    }
  }
}

void resolve(const op::NssResolve& stage, const Frame& frame, const std::vector<const Array*>& inputs,
             Array& next_state, Array& result) {
  Resolver resolver(stage, frame, inputs, next_state);
  for (int y = 0; y < frame.axes[1].history(); ++y) {
    for (int x = 0; x < frame.axes[0].history(); ++x) {
      if (x < frame.axes[0].padded() && y < frame.axes[1].padded()) resolver.keep_feedback(x, y);
      const Vector shown = resolver.pixel(x, y);
      for (int c = 0; x < stage.width && y < stage.height && c < result.shape[2]; ++c)
        result.elements[(int64_t{y} * stage.width + x) * result.shape[2] + c] = c < 3 ? shown[c] : 1;
    }
  }
}

}  // namespace mf::reference
