// The header's promises about temporal denoising. A box filter stands in for the network, so that it leaves
// noise for the other frames to remove.
#include <cmath>
#include <numeric>
#include <optional>
#include <random>

#include "support/failures.h"
#include "support/public_devices.h"

namespace mf::test {
namespace {

constexpr int kFilmWidth = 48;
constexpr int kFilmHeight = 24;

midframe::Model box_filter() {
  std::vector<float> weights(3 * 3 * 9);
  for (int c = 0; c < 3; ++c) std::fill_n(&weights[c * 4 * 9], 9, 1.0F / 9);
  const std::vector<float> bias(3);
  midframe::Builder builder;
  builder.add_input("x", {1, 3, -1, -1});
  builder.add_weight("w", {3, 3, 3, 3}, weights.data());
  builder.add_weight("b", {3}, bias.data());
  builder.add_node("Conv", {"x", "w", "b"}, {"y"}, {{"pads", {1, 1, 1, 1}}});
  builder.add_output("y");
  return midframe::Model(builder);
}

// Waves that move right by two pixels a frame.
struct FilmFrame {
  explicit FilmFrame(int number, float phase = 0) {
    std::mt19937 random(number);
    for (int i = 0; i < kFilmWidth * kFilmHeight * 3; ++i) {
      clean.values[i] =
          0.4F + 0.2F * std::sin(0.3F * static_cast<float>(i / 3 % kFilmWidth - 2 * number) + phase);
      color.values[i] = clean.values[i] * std::uniform_real_distribution(0.7F, 1.3F)(random);
    }
    std::ranges::fill(depth.values, 5.0F);
    for (size_t i = 0; i < motion.values.size(); i += 2) motion.values[i] = 2;
  }

  // Away from the border, which the box filter darkens.
  [[nodiscard]] double quality_of(const Picture& result) const {
    return psnr(result.crop(10, 2, 28, 20), clean.crop(10, 2, 28, 20));
  }

  Picture clean{kFilmWidth, kFilmHeight};
  Picture color = clean;
  Picture depth{kFilmWidth, kFilmHeight, 1};
  Picture motion{kFilmWidth, kFilmHeight, 2};
  mf_temporal_frame numbers{.depth_flags = MF_DEPTH_DISTANCE};
};

std::vector<FilmFrame> film_of(int count) {
  std::vector<FilmFrame> frames;
  frames.reserve(count);
  for (int number = 0; number < count; ++number) frames.emplace_back(number);
  return frames;
}

class Projector {
 public:
  Projector(const Backend& backend, mf_temporal temporal)
      : temporal_(temporal),
        model_(box_filter()),
        denoiser_(make_denoiser(backend, {kFilmWidth, kFilmHeight},
                                {.content = MF_CONTENT_SRGB, .model = model_.get(), .temporal = temporal})) {}

  // Null drains a window. Nothing where the job has no output.
  std::optional<Picture> run(const FilmFrame* frame, mf_denoise_job job = {}) {
    Picture output{kFilmWidth, kFilmHeight};
    const FilmFrame& shown = frame != nullptr ? *frame : spare_;
    const std::array images{shown.color.image(), shown.depth.image(), shown.motion.image(), output.image()};
    job.output = &images[3];
    if (frame != nullptr) job.input = images.data();
    if (frame != nullptr && temporal_ != MF_TEMPORAL_OFF) {
      job.depth = &images[1];
      job.motion = &images[2];
      job.frame = &frame->numbers;
    }
    return denoiser_.run(job).has_output != 0 ? std::optional(output) : std::nullopt;
  }

  std::vector<Picture> play(std::span<const FilmFrame> frames) {
    std::vector<Picture> results;
    for (const FilmFrame& frame : frames) {
      if (const std::optional<Picture> result = run(&frame)) results.push_back(*result);
    }
    while (temporal_ == MF_TEMPORAL_WINDOW) {
      const std::optional<Picture> result = run(nullptr);
      if (!result) break;
      results.push_back(*result);
    }
    return results;
  }

  midframe::Denoiser& denoiser() { return denoiser_; }

 private:
  mf_temporal temporal_;
  midframe::Model model_;
  midframe::Denoiser denoiser_;
  FilmFrame spare_{0};
};

constexpr std::array kBothModes{MF_TEMPORAL_CAUSAL, MF_TEMPORAL_WINDOW};

class TemporalJobs : public testing::TestWithParam<Backend> {};

TEST_P(TemporalJobs, GiveEachFrameInOrderWithLessNoise) {
  take_warnings();
  std::vector<FilmFrame> frames = film_of(7);
  frames[1].color.at(20, 10, 1) = NAN;
  frames[1].motion.at(22, 12, 0) = NAN;
  frames[1].depth.at(24, 14, 0) = NAN;
  const std::vector<Picture> alone = Projector(GetParam(), MF_TEMPORAL_OFF).play(frames);
  for (const mf_temporal mode : kBothModes) {
    const std::vector<Picture> results = Projector(GetParam(), mode).play(frames);
    ASSERT_EQ(results.size(), frames.size());
    for (size_t i = 0; i < frames.size(); ++i) {
      EXPECT_TRUE(std::ranges::all_of(results[i].values, [](float value) { return std::isfinite(value); }));
      // Three frames would at best give 4.8 dB.
      const bool has_three = mode == MF_TEMPORAL_WINDOW || i >= 2;
      EXPECT_GT(frames[i].quality_of(results[i]), frames[i].quality_of(alone[i]) + (has_three ? 1.5 : -0.01))
          << mode << " " << i;
    }
  }
  EXPECT_EQ(take_warnings().size(), 3);
}

INSTANTIATE_TEST_SUITE_P(All, TemporalJobs, testing::ValuesIn(all_backends()),
                         [](const auto& backend) { return backend.param.name; });

TEST(Temporal, AnotherDenoiserGoesOnFromASavedHistory) {
  const std::vector<FilmFrame> frames = film_of(9);
  for (const mf_temporal mode : kBothModes) {
    Projector first({}, mode);
    for (const FilmFrame& frame : std::span(frames).first(6)) first.run(&frame);
    const midframe::History history = first.denoiser().save_history();
    const std::vector<Picture> expected = first.play(std::span(frames).subspan(6));
    Projector second({}, mode);
    second.run(frames.data());
    second.denoiser().restore_history(history);
    const std::vector<Picture> results = second.play(std::span(frames).subspan(6));
    ASSERT_EQ(results.size(), expected.size());
    for (size_t i = 0; i < results.size(); ++i) EXPECT_EQ(results[i].values, expected[i].values);
    expect_failure(MF_ERROR_INVALID_ARGUMENT, "other options",
                   [&] { Projector({}, MF_TEMPORAL_OFF).denoiser().restore_history(history); });
  }
}

TEST(Temporal, AResetPartsTwoShots) {
  std::vector<FilmFrame> frames = film_of(8);
  frames[4].numbers.reset = 1;
  for (const mf_temporal mode : kBothModes) {
    Projector projector({"cpu"}, mode);
    const std::vector<Picture> whole = projector.play(frames);
    for (const size_t first : {0, 4}) {
      const std::vector<Picture> part = Projector({"cpu"}, mode).play(std::span(frames).subspan(first, 4));
      for (size_t i = 0; i < 4; ++i)
        EXPECT_EQ(whole.at(first + i).values, part.at(i).values) << mode << " " << first + i;
    }
  }
}

TEST(Temporal, ACutOrAFlashWithoutAResetDoesNoHarm) {
  for (const bool is_cut : {true, false}) {
    std::vector<FilmFrame> frames = film_of(7);
    for (int number = 3; is_cut && number < 7; ++number) frames[number] = FilmFrame(number, 2.5F);
    for (Picture* picture : {&frames[3].clean, &frames[3].color})
      for (float& value : picture->values) value *= is_cut ? 1 : 0.25F;
    const std::vector<Picture> alone = Projector({"cpu"}, MF_TEMPORAL_OFF).play(frames);
    for (const mf_temporal mode : kBothModes) {
      const std::vector<Picture> results = Projector({"cpu"}, mode).play(frames);
      for (size_t i = 0; i < frames.size(); ++i)
        EXPECT_GT(frames[i].quality_of(results[i]), frames[i].quality_of(alone[i]) - 0.2)
            << is_cut << " " << mode << " " << i;
    }
  }
}

TEST(Temporal, AWindowDependsOnlyOnTheFramesWithinItsRadius) {
  std::vector<FilmFrame> frames = film_of(11);
  Projector projector({"cpu"}, MF_TEMPORAL_WINDOW);
  const std::vector<Picture> whole = projector.play(frames);
  for (FilmFrame& frame : frames) frame.numbers.is_context = 1;
  frames[5].numbers.is_context = 0;
  for (const int radius : {MF_WINDOW_RADIUS, MF_WINDOW_RADIUS - 1}) {
    const std::vector<Picture> part = projector.play(std::span(frames).subspan(5 - radius, 2 * radius + 1));
    ASSERT_EQ(part.size(), 1);
    EXPECT_EQ(part[0].values == whole[5].values, radius == MF_WINDOW_RADIUS);
  }
}

TEST(Temporal, ACancelledJobCanBeRepeated) {
  const std::vector<FilmFrame> frames = film_of(7);
  for (const mf_temporal mode : kBothModes) {
    const std::vector<Picture> expected = Projector({"cpu"}, mode).play(frames);
    Projector projector({"cpu"}, mode);
    for (const FilmFrame& frame : std::span(frames).first(5)) projector.run(&frame);
    const mf_progress_fn stop_late = [](void* /*user*/, double fraction) -> int32_t {
      return fraction < 0.55 ? 1 : 0;
    };
    const FilmFrame other(40, 1);
    expect_failure(MF_ERROR_CANCELLED, "cancelled", [&] { projector.run(&other, {.progress = stop_late}); });
    EXPECT_EQ(projector.play(std::span(frames).subspan(5)).back().values, expected.back().values);
  }
}

TEST(Temporal, TheMismatchViewShowsAWrongSign) {
  const auto mean_mismatch = [](float scale) {
    std::vector<FilmFrame> frames = film_of(2);
    frames[1].numbers.view = MF_VIEW_MISMATCH;
    frames[1].numbers.motion_scale_x = scale;
    const Picture view = Projector({"cpu"}, MF_TEMPORAL_CAUSAL).play(frames).back().crop(10, 2, 28, 20);
    return std::reduce(view.values.begin(), view.values.end());
  };
  EXPECT_GT(mean_mismatch(-1), 3 * mean_mismatch(1));
}

TEST(Temporal, RefusesWhatCannotBeMeant) {
  const auto refuses = [](mf_temporal mode, const std::string& words, const auto& spoil) {
    FilmFrame frame(0);
    mf_denoise_job job{};
    spoil(frame, job);
    expect_failure(MF_ERROR_INVALID_ARGUMENT, words, [&] { Projector({"cpu"}, mode).run(&frame, job); });
  };
  const FilmFrame other(0);
  const mf_image motion = other.motion.image();
  refuses(MF_TEMPORAL_OFF, "not temporal", [&](auto& /*frame*/, auto& job) { job.motion = &motion; });
  refuses(MF_TEMPORAL_CAUSAL, "only a window",
          [&](auto& /*frame*/, auto& job) { job.next_motion = &motion; });
  refuses(MF_TEMPORAL_CAUSAL, "only a window",
          [](auto& frame, auto& /*job*/) { frame.numbers.is_context = 1; });
  refuses(MF_TEMPORAL_CAUSAL, "needs two", [](auto& frame, auto& /*job*/) { frame.motion = frame.depth; });
  refuses(MF_TEMPORAL_WINDOW, "depth image is 3x3",
          [](auto& frame, auto& /*job*/) { frame.depth = {3, 3, 1}; });
  refuses(MF_TEMPORAL_WINDOW, "near < far",
          [](auto& frame, auto& /*job*/) { frame.numbers.depth_flags = 0; });
  refuses(MF_TEMPORAL_WINDOW, "jitter", [](auto& frame, auto& /*job*/) { frame.numbers.jitter_y = NAN; });
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "input is NULL",
                 [] { Projector({"cpu"}, MF_TEMPORAL_CAUSAL).run(nullptr); });
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "does not take normals", [] {
    make_denoiser({"cpu"}, {8, 8}, {.content = MF_CONTENT_NORMAL, .temporal = MF_TEMPORAL_CAUSAL});
  });
  Projector projector({"cpu"}, MF_TEMPORAL_WINDOW);
  for (const FilmFrame* frame : {&other, &other, static_cast<const FilmFrame*>(nullptr)})
    projector.run(frame);
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "still has frames", [&] { projector.run(&other); });
}

}  // namespace
}  // namespace mf::test
