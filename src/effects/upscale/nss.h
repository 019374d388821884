// What the stages around Neural Super Sampling's network share: its constants, one frame's numbers, and the
// layout of the state between frames. Positions are in pixels, with centres at halves.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "base/arithmetic.h"
#include "ir/tensor.h"

namespace mf::nss {

// ---- The model's. effects/upscale/kernels/frame.slang has them too. ----

constexpr int kSizeMultiple = 8;
constexpr int kInputChannels = 12;
constexpr int kHeads = 6;  // Feedback, the blend factors, then the filter's columns from the right.
constexpr int kHeadChannels = 4;
constexpr int kFeedbackHead = 0;
constexpr int kBlendHead = 1;
constexpr int kWindow = 4;
constexpr double kInputStep = 0.003921568859368563;
constexpr double kOutputStep = 0.003937007859349251;
// Squares of lengths of motion: less than the first is none, and less than the second is trusted more.
constexpr double kStillMotion = 0.01;
constexpr double kSlowMotion = 0.25;
constexpr double kSlowDisocclusion = 0.725223958492279;
constexpr double kLeastDepthWeight = 0.1;
constexpr double kLeastFilterWeight = 1e-7;
constexpr std::array kLuma{0.2126, 0.7152, 0.0722};
constexpr double kLeastLumaChange = 0.05;
constexpr double kMostLumaChange = 0.3;
constexpr double kFastestLumaRate = 0.1;
constexpr double kLumaRateRange = 0.09;
constexpr double kVisible = 0.01;  // The most disocclusion at which the luma derivative is kept.
constexpr double kLeastAlpha = 0.05;
constexpr double kAlphaRange = 0.35;
// The order in which neighbours are tried for the nearest depth, as (x, y).
constexpr int kNeighbours[8][2] = {{0, 1}, {1, 0}, {-1, 0}, {0, -1}, {1, -1}, {1, 1}, {-1, -1}, {-1, 1}};

// ---- Ours ----

// Arm stops colour at 65504. Here the exposed colour's square must be finite, and so must a spline's sum of
// results.
constexpr double kLargestColor = 1e12;
constexpr double kLargestResult = 1e36;
// A pixel of the fp16 history is divided by the power of two that gives its largest channel this exponent.
constexpr int kHistoryExponent = 14;
// Keeps the product of a position and a size within 31 bits.
constexpr int kMaxOutputSide = 16384;
// Any longer motion leaves every image too, and would overflow a position.
constexpr double kLongestMotion = 2 * kMaxOutputSide;
// The motion that saturates its debug view, and the difference of tone-mapped colours that does.
constexpr double kShownMotion = 8;
constexpr double kShownMismatch = 0.25;

// In the order of mf_upscale_view.
enum class View { kResult, kMotion, kDisocclusion, kBlend, kMismatch };

struct Axis {
  int render = 1;
  int output = 1;
  float jitter = 0;

  [[nodiscard]] int padded() const { return round_up(render, kSizeMultiple); }
  // The padded output, which keeps the ratio.
  [[nodiscard]] int history() const { return ceil_div(padded() * output, render); }
  // The image's pixel for a padded one: a mirror that repeats the edge.
  [[nodiscard]] int source(int index) const {
    return index < render ? index : std::max(2 * render - 1 - index, 0);
  }
  bool operator==(const Axis&) const = default;
};
using Axes = std::array<Axis, 2>;

// The state is words: the history, then three planes of the padded render size.
//   history    RGB with the exposure removed: three floats; or three halves, then the upper half of the
//              float, a power of two, that multiplies them
//   closeness  one over the view depth, as a float
//   notes      bytes: luma derivative, luma, the nearest depth's offset as 4 (y + 1) + x + 1, disocclusion
//   feedback   the network's first output
struct StateLayout {
  StateLayout(const Axes& axes, ElementType history)
      : history_words(history == ElementType::kFloat16 ? 2 : 3),
        closeness(int64_t{axes[0].history()} * axes[1].history() * history_words),
        notes(closeness + int64_t{axes[0].padded()} * axes[1].padded()),
        feedback(2 * notes - closeness),
        words(2 * feedback - notes) {}

  int history_words;
  int64_t closeness;
  int64_t notes;
  int64_t feedback;
  int64_t words;
};

struct Frame {
  Axes axes;
  Axes previous;         // After a reset, the same with no jitter.
  bool is_reset = true;  // The state holds nothing, perhaps not even numbers.
  std::array<float, 2> motion_scale{1, 1};
  float exposure = 1;  // 0: it is measured, or lies on the device, and the stages' exposure input has it.
  // One over the view depth is  closeness_at_far + closeness_range * (is_reversed ? depth : 1 - depth).
  bool is_reversed = false;
  float closeness_at_far = 0;
  float closeness_range = 1;
  float tan_half_fov = 1;
  View view = View::kResult;

  [[nodiscard]] bool doubles() const {
    return axes[0].output == 2 * axes[0].render && axes[1].output == 2 * axes[1].render;
  }

  // A sample is hidden behind the last frame's to the degree  1 - min(1, tolerance / gap) ^ power,  where
  // the gap is their difference in depth over its own depth.
  [[nodiscard]] double depth_tolerance() const {
    const double aspect = static_cast<double>(axes[0].padded()) / axes[1].padded();
    return 1.37e-5 * diagonal() * std::sqrt(1 + (1 + aspect * aspect) * tan_half_fov * tan_half_fov);
  }
  [[nodiscard]] double depth_power() const {
    return 1 + 2 * std::min(1.0, diagonal() / std::hypot(1920, 1080));
  }

  // The last sample that lands in or before output pixel u is  floor(((u + 1) render - shift) / output).
  // In whole numbers, no sample lands twice or nowhere. At the ratio 2, one on a boundary goes to the right.
  [[nodiscard]] int sample_shift(int axis) const {
    const double jitter = axes[axis].jitter;
    const double position = doubles() ? (jitter < 0 ? 0.25 : 0.75) : jitter + 0.5;
    return static_cast<int>(std::ceil(position * axes[axis].output));
  }

  bool operator==(const Frame&) const = default;

 private:
  [[nodiscard]] double diagonal() const { return std::hypot(axes[0].padded(), axes[1].padded()); }
};

// The inputs of both stages.
enum Input { kColor, kMotion, kDepthOrHeads, kExposure, kState, kNextState, kInputCount };

}  // namespace mf::nss
