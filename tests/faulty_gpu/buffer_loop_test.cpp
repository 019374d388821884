// An upscaler or a causal denoiser whose images are all in buffers keeps its history on the GPU alone. Each
// call then gives the picture that it would have given, or an error.
#include <optional>

#include "faulty_gpu.h"
#include "support/failures.h"
#include "support/vgf_writer.h"

namespace mf::test {
namespace {

enum class Looped { kDenoiser, kDenoiserInPlace, kUpscaler };

// A still picture with changing noise. One buffer holds the input, then zeros, and then the output.
class Loop {
 public:
  static constexpr int kWidth = 24;
  static constexpr int kHeight = 16;
  static constexpr size_t kBytes = sizeof(float) * kWidth * kHeight * 3;

  Loop(const midframe::Device& device, Looped kind)
      : buffer(device, 6 * kBytes),
        output_offset(kind == Looped::kDenoiserInPlace ? 0 : 2 * kBytes),
        scale_(kind == Looped::kUpscaler ? 2 : 1) {
    buffer.write(0, std::vector<std::byte>(6 * kBytes));
    if (kind == Looped::kUpscaler) {
      const std::vector<std::byte> file = miniature_upscaler_vgf();
      const midframe::Model model(file);
      upscaler_.emplace(device,
                        mf_upscaler_options{
                            .model = model.get(), .output_width = 2 * kWidth, .output_height = 2 * kHeight});
      return;
    }
    const midframe::Model model = blurring_model(1, 3, 3);
    denoiser_.emplace(device, mf_denoiser_options{.width = kWidth,
                                                  .height = kHeight,
                                                  .content = MF_CONTENT_SRGB,
                                                  .precision = MF_PRECISION_FP32,
                                                  .model = model.get(),
                                                  .temporal = MF_TEMPORAL_CAUSAL});
  }

  void write(unsigned frame) {
    buffer.write(0, std::as_bytes(std::span<const float>(random_picture(kWidth, kHeight, 3, frame).values)));
  }
  [[nodiscard]] mf_image output() const {
    mf_image image = midframe::image(buffer, scale_ * kWidth, scale_ * kHeight, 3);
    image.offset = output_offset;
    return image;
  }
  void run(int32_t reset = 0, const mf_image* motion = nullptr) {
    const mf_image input = midframe::image(buffer, kWidth, kHeight, 3);
    const mf_image result = output();
    mf_image zeros = input;
    zeros.offset = kBytes;
    if (motion == nullptr) motion = &zeros;
    if (upscaler_) {
      upscaler_->run(
          {.color = &input, .depth = &zeros, .motion = motion, .output = &result},
          {.exposure = 1, .near_plane = 0.1F, .far_plane = 100, .vertical_fov = 1, .reset = reset});
      return;
    }
    const mf_temporal_frame frame{.depth_flags = MF_DEPTH_DISTANCE, .reset = reset};
    denoiser_->run({.input = &input, .output = &result, .depth = &zeros, .motion = motion, .frame = &frame});
  }
  [[nodiscard]] Picture read() const {
    Picture picture{scale_ * kWidth, scale_ * kHeight};
    picture.values = floats_in(buffer, picture.values.size(), output_offset / sizeof(float));
    return picture;
  }
  Picture frame(unsigned number, int32_t reset = 0, const mf_image* motion = nullptr) {
    write(number);
    run(reset, motion);
    return read();
  }

  midframe::History save() { return upscaler_ ? upscaler_->save_history() : denoiser_->save_history(); }
  void restore(const midframe::History& history) {
    upscaler_ ? upscaler_->restore_history(history) : denoiser_->restore_history(history);
  }

  midframe::Buffer buffer;
  size_t output_offset;

 private:
  int scale_;
  std::optional<midframe::Denoiser> denoiser_;
  std::optional<midframe::Upscaler> upscaler_;
};

class BufferLoop : public Fallback, public testing::WithParamInterface<Looped> {
 protected:
  Loop on(const midframe::Device& device) { return {device, GetParam()}; }
  Loop on_cpu() { return on(midframe::Device("cpu")); }

  // Of a loop that had the frames from 1 on. It is far closer to that than to the frame alone.
  void expect_frame(const Picture& result, unsigned number) {
    Loop remembering = on_cpu();
    for (unsigned earlier = 1; earlier < number; ++earlier) remembering.frame(earlier);
    const Picture expected = remembering.frame(number);
    EXPECT_LT(difference(result, expected).mean, difference(on_cpu().frame(number), expected).mean / 20);
  }

  static void expect_loss(const char* what, const std::function<void()>& call) {
    expect_failure(MF_ERROR_DEVICE, what, call);
  }
  static constexpr const char* kLostFrames = "earlier frames were lost with the GPU";
  static constexpr const char* kLostResult = "a result in the buffer was lost with the GPU";
};
INSTANTIATE_TEST_SUITE_P(Each, BufferLoop,
                         testing::Values(Looped::kDenoiser, Looped::kDenoiserInPlace, Looped::kUpscaler));

TEST_P(BufferLoop, CopiesNoMoreThanOnANamedGpu) {
  const auto submissions = [&](const char* id) {
    Loop loop = on(open(id));
    loop.frame(1);
    const int64_t before = counted("count_submissions");
    for (const unsigned frame : {2, 3, 4}) {
      loop.write(frame);
      loop.run();
    }
    const int64_t unread = counted("count_submissions");
    for (const unsigned frame : {5, 6, 7}) loop.frame(frame);
    return std::pair(unread - before, counted("count_submissions") - unread);
  };
  const auto named = submissions("vulkan");
  EXPECT_EQ(submissions("auto"), named);
}

TEST_P(BufferLoop, FailsAfterALossUntilItIsReset) {
  enum { kRead, kSave, kRun, kWays };
  for (int first_to_notice = 0; first_to_notice < kWays; ++first_to_notice) {
    SCOPED_TRACE(first_to_notice);
    unsetenv("VULKAN_LOSE_AT");
    Loop loop = on(open());
    loop.frame(1);
    loop.write(2);
    loop.run();
    lose_the_gpu();
    if (first_to_notice == kSave) expect_loss(kLostFrames, [&] { loop.save(); });
    if (first_to_notice == kRun) expect_loss(kLostFrames, [&] { loop.run(); });
    expect_loss(kLostResult, [&] { std::ignore = loop.read(); });
    for (int again = 0; again < 2; ++again) {
      expect_loss(kLostFrames, [&] { loop.save(); });
      expect_loss(kLostFrames, [&] { loop.frame(3); });
    }
    Loop fresh = on_cpu();
    EXPECT_EQ(loop.frame(3, 1).values, fresh.frame(3).values);
    EXPECT_EQ(loop.frame(4).values, fresh.frame(4).values);
    expect_one_warning("the device was lost");
  }
}

TEST_P(BufferLoop, LosesOnlyTheBytesOfItsResult) {
  const midframe::Device device = open();
  Loop loop = on(device);
  loop.frame(1);
  loop.write(2);
  loop.run();
  lose_the_gpu();
  const mf_image lost = loop.output();
  Picture picture{lost.width, lost.height};
  const mf_image output = picture.image();
  const midframe::Model model = blurring_model(1, 3, 3);
  midframe::Denoiser next(device, {.width = lost.width, .height = lost.height, .model = model.get()});
  expect_loss(kLostResult, [&] { next.run({.input = &lost, .output = &output}); });

  EXPECT_EQ(floats_in(loop.buffer, 4, Loop::kBytes / sizeof(float)), std::vector<float>(4));
  const std::vector<float> written{1, 2};
  const size_t first = loop.output_offset / sizeof(float);
  loop.buffer.write(loop.output_offset, std::as_bytes(std::span(written)));
  EXPECT_EQ(floats_in(loop.buffer, 2, first), written);
  expect_loss(kLostResult, [&] { floats_in(loop.buffer, 3, first); });
}

TEST_P(BufferLoop, LosesNothingThatNeededNoEarlierFrames) {
  for (const int32_t is_cut : {0, 1}) {
    unsetenv("VULKAN_LOSE_AT");
    Loop loop = on(open());
    if (is_cut != 0) loop.frame(1);
    loop.write(2);
    loop.run(is_cut);
    lose_the_gpu();
    EXPECT_EQ(loop.read().values, on_cpu().frame(2).values);
    EXPECT_EQ(loop.frame(3, 1).values, on_cpu().frame(3).values);
  }
}

TEST_P(BufferLoop, GoesOnFromASavedHistoryAfterALoss) {
  unsetenv("VULKAN_IDLE");
  Loop loop = on(open());
  loop.frame(1);
  const midframe::History saved = loop.save();
  loop.frame(2);
  lose_the_gpu();
  expect_loss(kLostFrames, [&] { loop.frame(3); });
  loop.restore(saved);
  loop.restore(loop.save());
  loop.frame(2);
  expect_frame(loop.frame(3), 3);
}

TEST_P(BufferLoop, TakesItsHistoryFromAGpuThatStillWorks) {
  unsetenv("VULKAN_IDLE");
  constexpr int64_t kRowStride = 1 << 18;
  set_fault("VULKAN_BINDING_BYTES", kRowStride * 8);
  const midframe::Device device = open();
  midframe::Buffer wide(device, kRowStride * Loop::kHeight);
  wide.write(0, std::vector<std::byte>(kRowStride * Loop::kHeight));
  mf_image too_wide_to_bind = midframe::image(wide, Loop::kWidth, Loop::kHeight, 2);
  too_wide_to_bind.row_stride = kRowStride;
  Loop loop = on(device);
  for (const unsigned frame : {1, 2}) loop.frame(frame);
  expect_frame(loop.frame(3, 0, &too_wide_to_bind), 3);
  expect_one_warning("can bind at most");
}

TEST_P(BufferLoop, KeepsItsHistoryAndResultWhileNothingCanBeDownloaded) {
  unsetenv("VULKAN_IDLE");
  const auto expect_shortage = [&](const std::function<void()>& call) {
    set_fault("VULKAN_SHORT_AT", 1);
    set_fault("VULKAN_SHORT_FOR", 1 << 20);
    expect_failure(MF_ERROR_OUT_OF_MEMORY, "out of device memory", call);
    unsetenv("VULKAN_SHORT_AT");
  };
  Loop loop = on(open());
  loop.frame(1);
  loop.write(2);
  loop.run();
  expect_shortage([&] { std::ignore = loop.read(); });
  expect_shortage([&] { loop.save(); });
  expect_frame(loop.read(), 2);
  loop.write(3);
  expect_shortage([&] { loop.run(); });
  loop.run();
  expect_frame(loop.read(), 3);
  EXPECT_EQ(warnings, std::vector<std::string>());

  // Memory is short only for the job, so the effect is made anew and gets the history.
  loop.write(4);
  set_fault("VULKAN_SHORT_FOR", 1);
  set_fault("VULKAN_SHORT_AT", counted("count_submissions") + 1);
  loop.run();
  expect_frame(loop.read(), 4);
}

}  // namespace
}  // namespace mf::test
