#include "bench/measure_upscaler.h"

#include <cmath>

#include "support/interrupt.h"
#include "support/stopwatch.h"

namespace midframe::tool {
namespace {

// By then each output pixel has had two samples at a ratio of 2.
constexpr int kCheckedFrame = 7;
constexpr uint16_t kHalfNan = 0x7E00;
constexpr float kWallDepth = 0.9F;

class PanningJob {
 public:
  PanningJob(const Device& device, Upscaler& upscaler, Size size, Size output_size)
      : upscaler_(upscaler),
        size_(size),
        output_size_(output_size),
        pixels_(size_t{4} * output_size.width * output_size.height),
        colour_(filled(device, panning_colour(size, 0, {}))),
        depth_(filled(device, std::vector(static_cast<size_t>(size.width) * size.height, kWallDepth))),
        motion_(filled(device, panning_motion(size))),
        output_(filled(device, pixels_)) {}

  double run(bool profile) {
    const mf_image colour = image(colour_, size_.width, size_.height, 4, MF_TYPE_FLOAT16);
    const mf_image depth = image(depth_, size_.width, size_.height, 1);
    const mf_image motion = image(motion_, size_.width, size_.height, 2, MF_TYPE_FLOAT16);
    const mf_image output = image(output_, output_size_.width, output_size_.height, 4, MF_TYPE_FLOAT16);
    return upscaler_
        .run({.color = &colour,
              .depth = &depth,
              .motion = &motion,
              .output = &output,
              .profile = profile ? 1 : 0},
             numbers_)
        .device_seconds;
  }

  // Timed runs repeat one frame. This gives the next run a true history, and an output of NaN.
  void lead_up_to_checked_frame() {
    for (int frame = 0; frame <= kCheckedFrame; ++frame) {
      stop_if_interrupted();
      check(
          mf_upscale_jitter(frame, size_.width, output_size_.width, &numbers_.jitter_x, &numbers_.jitter_y));
      numbers_.reset = frame == 0 ? 1 : 0;
      const Halves colour = panning_colour(size_, frame, jitter());
      colour_.write(0, std::as_bytes(std::span(colour)));
      if (frame < kCheckedFrame) run(false);
    }
    std::ranges::fill(pixels_, kHalfNan);
    output_.write(0, std::as_bytes(std::span(pixels_)));
  }

  UpscaleFigures judge() {
    output_.read(0, std::as_writable_bytes(std::span(pixels_)));
    return judge_upscaled(pixels_, output_size_, size_, kCheckedFrame, jitter());
  }

 private:
  template <class Element>
  static Buffer filled(const Device& device, const std::vector<Element>& elements) {
    Buffer buffer(device, elements.size() * sizeof(Element));
    buffer.write(0, std::as_bytes(std::span(elements)));
    return buffer;
  }

  [[nodiscard]] Pair jitter() const { return {numbers_.jitter_x, numbers_.jitter_y}; }

  Upscaler& upscaler_;
  Size size_;
  Size output_size_;
  Halves pixels_;
  Buffer colour_;
  Buffer depth_;
  Buffer motion_;
  Buffer output_;
  mf_upscale_frame numbers_{.exposure = 1, .near_plane = 0.1F, .far_plane = 100, .vertical_fov = 1};
};

}  // namespace

UpscalerMeasurement measure_upscaler(const Device& device, const Model& model, Size output_size, double scale,
                                     const TimingRequest& timing) {
  const auto reduced = [&](int side) { return static_cast<int>(std::ceil(side / scale)); };
  const Size size{reduced(output_size.width), reduced(output_size.height)};
  const Stopwatch creation;
  Upscaler upscaler(device, {.model = model.get(),
                             .output_width = output_size.width,
                             .output_height = output_size.height,
                             .max_render_width = size.width,
                             .max_render_height = size.height});
  UpscalerMeasurement result{size, output_size, creation.seconds(), upscaler.info()};
  PanningJob frames(device, upscaler, size, output_size);
  const TimedJob job{[&](bool profile) { return frames.run(profile); },
                     [&] { frames.lead_up_to_checked_frame(); }, [&] { return upscaler.steps(); }};
  result.timing = time_job(job, timing);
  result.check = frames.judge();
  add_profile(job, timing, device, MF_PRECISION_AUTO, result.timing);
  return result;
}

}  // namespace midframe::tool
