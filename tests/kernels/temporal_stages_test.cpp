// Each temporal stage on every back end, against its reference form. A stage's inputs come from the reference
// forms of those before it.
#include "reference/temporal_stages.h"

#include <bit>
#include <cmath>

#include "support/stored_image.h"
#include "support/stored_tensor.h"

namespace mf::test {
namespace {

using reference::Words;

// Wider than a CPU's tile, and no multiple of a cell.
constexpr Extent kShotSize{139, 19};
constexpr double kHalfStep = 0x1p-10;

// The images of one frame. A box moves over a panning background, and both are brighter in frame 3.
struct ShotImages {
  reference::Array denoised, noisy, motion, next_motion, depth, albedo, normal;

  ShotImages(int number, Extent size) {
    for (const auto& [image, channels] : {std::pair{&denoised, 4},
                                          {&noisy, 3},
                                          {&motion, 2},
                                          {&next_motion, 4},
                                          {&depth, 1},
                                          {&albedo, 3},
                                          {&normal, 3}})
      image->shape = {size.height, size.width, channels};
    std::mt19937 random(number);
    std::mt19937 fixed_seed(99);
    const auto noise = [](std::mt19937& source) { return std::uniform_real_distribution(-1.0, 1.0)(source); };
    const auto add = [](reference::Array& image, std::initializer_list<double> values) {
      for (const double value : values)
        image.elements.push_back(half_to_float(float_to_half(static_cast<float>(value))));
    };
    for (int pixel = 0; pixel < size.area(); ++pixel) {
      const int y = pixel / size.width;
      const double x = (pixel % size.width + 0.5) * kShotSize.width / size.width;
      const bool is_box = std::abs(x - 50 + 3.7 * number) < 9 && y > 4 && y < 13;
      const double speed = is_box ? -3.7 : 1.3;
      for (int c = 0; c < 3; ++c) {
        // Blue lies outside the primaries on the box.
        const double lit =
            (is_box && c == 2 ? -0.1 : 1 + 0.5 * std::sin(0.4 * (x - speed * number) + 0.3 * y + c)) *
            (number == 3 ? 1.3 : 1);
        const double shared = noise(fixed_seed);
        add(denoised, {lit * (1 + 0.04 * noise(random))});
        add(noisy, {lit * (1 + (x > 100 ? shared : noise(random)))});
        add(albedo, {0.5 + 0.6 * noise(random)});
        add(normal, {1.1 * noise(random)});
      }
      add(denoised, {0.5 + 0.5 * noise(random)});
      add(motion, {-speed + 0.05 * noise(random), 0.2 * noise(random)});
      add(next_motion, {-speed + noise(random), noise(random), 7, 7});
      add(depth, {(is_box ? 0.3 : 0.7) + 0.01 * noise(random)});
    }
    for (reference::Array* image : {&noisy, &motion, &next_motion, &depth, &albedo, &normal}) {
      image->elements[600] = NAN;
      image->elements[721] = INFINITY;
      image->elements[842] = -60000;
    }
  }

  [[nodiscard]] std::vector<reference::Array> for_frame() const {
    return {denoised, noisy, motion, next_motion, depth};
  }
  [[nodiscard]] std::vector<reference::Array> for_samples() const {
    return {denoised, noisy, albedo, normal};
  }
};

temporal::Frame numbers_for(uint32_t links) {
  return {
      .size = kShotSize, .previous_size = kShotSize, .motion_scale = {-1, 2}, .links = links, .has_alpha = 1};
}

// Frame 2 and then its neighbours, whole. Their results are their colours again.
const std::vector<Words>& kept_window() {
  static const std::vector<Words> frames = [] {
    std::vector<Words> all;
    for (const int number : {2, 1, 3, 0, 4}) {
      const ShotImages images(number, kShotSize);
      Words& words = all.emplace_back(
          reference::keep_frame({{kShotSize, true}}, numbers_for(0), images.for_frame(), 0.5));
      const auto first_color = words.begin() + 2 * temporal::plane_start(temporal::kColor, kShotSize);
      const Words colors(first_color, first_color + 2 * temporal::plane_texels(kShotSize));
      std::ranges::copy(reference::keep_samples({{kShotSize, true}}, images.for_samples()),
                        std::back_inserter(words));
      std::ranges::copy(colors, std::back_inserter(words));
    }
    return all;
  }();
  return frames;
}

// One stage as a graph of its own.
class StageRun {
 public:
  StageRun(const KernelSet& kernels, Extent planned)
      : device_(device_for(kernels)), planned_{planned.height, planned.width} {}

  // The first is laid out as a network's result, and the others in every awkward way.
  void add_images(const std::vector<reference::Array>& images) {
    for (const reference::Array& image : images) {
      const auto channels = static_cast<int>(image.shape[2]);
      const bool is_even = inputs_.size() % 2 == 0;
      const ImageFormat format =
          inputs_.empty()
              ? ImageFormat{.channels = channels, .is_in_buffer = false}
              : ImageFormat{channels, is_even ? ElementType::kFloat16 : ElementType::kFloat32, 1, 3, is_even};
      bindings_.push_back({.image = images_.emplace_back(image, format, kInputGuard, device_).image()});
      inputs_.push_back(graph_.add_input("image", ValueKind::kImage, planned_));
    }
  }

  void add_words(const Words& words, StateRole state = StateRole::kNone) {
    store(words, state == StateRole::kNext ? kOutputGuard : kInputGuard);
    inputs_.push_back(
        graph_.add_input("words", ValueKind::kTensor, {std::ssize(words)}, ElementType::kInt32, state));
  }

  void add_exposure(float scale) {
    bindings_.push_back({.parameter = scale});
    const ValueId requested = graph_.add_input("requested", ValueKind::kParameter, {});
    const ValueId cells = graph_.add_node("cells", op::CellLuminance{}, {inputs_[0], requested});
    inputs_.push_back(graph_.add_node("exposure", op::Exposure{}, {cells, requested}));
  }

  Words run(const op::Image& stage, const temporal::Frame& frame) {
    graph_.add_output(graph_.add_node("stage", stage, inputs_));
    store(Words(element_count(graph_.value(graph_.outputs()[0]).shape)), kOutputGuard);
    return execute(frame);
  }

  // Fills `image`, and gives the last words that were added.
  Words run(const op::Image& stage, const temporal::Frame& frame, reference::Array& image,
            const ImageFormat& format) {
    graph_.add_output(graph_.add_node("stage", stage, inputs_));
    bindings_.push_back({.image = images_.emplace_back(image, format, kOutputGuard, device_).image()});
    Words last = execute(frame);
    image.elements = images_.back().take_elements_and_check_guards();
    return last;
  }

 private:
  void store(const Words& words, std::byte guard) {
    const std::span bytes = std::as_bytes(std::span(words));
    const Tensor tensor{ElementType::kInt32, {std::ssize(words)}, {bytes.begin(), bytes.end()}};
    bindings_.push_back({.tensor = tensors_.emplace_back(tensor, true, guard, device_).memory()});
  }

  Words execute(const temporal::Frame& frame) {
    auto plan = std::make_shared<Plan>(plan_steps(graph_, device_.target(ElementType::kFloat32)));
    plan_tiles(*plan);
    for (Binding& binding : bindings_) binding.constants = JobConstants(frame);
    device_.create_executor(plan)->run(bindings_, {.poison_memory = true});
    const std::vector<std::byte> bytes = tensors_.back().take_and_check_guards();
    Words words(bytes.size() / sizeof(uint32_t));
    std::memcpy(words.data(), bytes.data(), bytes.size());
    return words;
  }

  Device& device_;
  Shape planned_;
  Graph graph_;
  std::vector<ValueId> inputs_;
  std::vector<Binding> bindings_;
  std::vector<StoredImage> images_;
  std::vector<StoredTensor> tensors_;
};

// These check an image's worth of texels from `first` on.
void expect_texels(const Words& actual, const Words& expected, int64_t first) {
  for (int64_t texel = first; texel < first + kShotSize.area(); ++texel) {
    const auto [color, tag] = reference::read_texel(actual, texel);
    const auto [wanted, wanted_tag] = reference::read_texel(expected, texel);
    for (int c = 0; c < 3; ++c)
      ASSERT_NEAR(color[c], wanted[c], kHalfStep * std::abs(wanted[c]) + 1e-5) << texel - first;
    ASSERT_NEAR(tag, wanted_tag, 1) << texel - first;
  }
}

void expect_surfaces(const Words& actual, const Words& expected, int64_t first) {
  for (int64_t texel = first; texel < first + kShotSize.area(); ++texel) {
    const reference::SurfaceValue surface = reference::read_surface(actual, texel);
    const reference::SurfaceValue wanted = reference::read_surface(expected, texel);
    ASSERT_EQ(surface.motion, wanted.motion) << texel - first;
    ASSERT_EQ(surface.depth_key, wanted.depth_key) << texel - first;
    ASSERT_EQ(surface.edge, wanted.edge) << texel - first;
    ASSERT_NEAR(surface.noise, wanted.noise, 1 / temporal::kNoiseSteps) << texel - first;
  }
}

void expect_floats(const Words& actual, const Words& expected, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const auto wanted = std::bit_cast<float>(expected.at(i));
    ASSERT_NEAR(std::bit_cast<float>(actual.at(i)), wanted, 1e-4 * (std::abs(wanted) + 1)) << i;
  }
}

class TemporalStages : public testing::TestWithParam<KernelSet> {
 protected:
  // Checks Compare and Judge, and gives the verdicts.
  static Words check_links(const op::TemporalStage& stage, const temporal::Frame& frame,
                           const std::vector<Words>& frames) {
    const Words sums = reference::compare({stage}, frame, frames);
    StageRun comparing(GetParam(), stage.size);
    for (const Words& words : frames) comparing.add_words(words);
    expect_floats(comparing.run(op::Compare{stage}, frame), sums, sums.size());

    Words verdicts = reference::judge({stage}, frame, sums);
    StageRun judging(GetParam(), stage.size);
    judging.add_words(sums);
    judging.add_words(frames[1]);
    expect_floats(judging.run(op::Judge{stage}, frame), verdicts, verdicts.size());
    return verdicts;
  }

  static void check_blend(const op::Blend& stage, const temporal::Frame& frame,
                          const std::vector<Words>& frames, const Words& verdicts,
                          const ImageFormat& format) {
    reference::Array expected{{kShotSize.height, kShotSize.width, format.channels},
                              std::vector<double>(kShotSize.area() * format.channels)};
    reference::Array image = expected;
    const Words history = reference::blend(stage, frame, frames, verdicts, expected);
    StageRun run(GetParam(), stage.size);
    for (const Words& words : {frames[0], frames[1], frames[2], verdicts}) run.add_words(words);
    if (!stage.is_window) run.add_words(Words(history.size()), StateRole::kNext);
    const Words next = run.run(stage, frame, image, format);
    const double step = format.type == ElementType::kFloat16 ? kHalfStep : 0;
    for (size_t i = 0; i < image.elements.size(); ++i)
      ASSERT_NEAR(image.elements[i], expected.elements[i], 1e-4 + step * std::abs(expected.elements[i])) << i;
    if (stage.is_window) return;
    expect_surfaces(next, history, temporal::plane_start(temporal::kSurface, kShotSize));
    expect_texels(next, history, temporal::plane_start(temporal::kColor, kShotSize));
  }
};

TEST(TemporalShot, ReachesBothEndsOfEachVerdict) {
  const op::TemporalStage stage{kShotSize, true};
  const Words words =
      reference::judge({stage}, numbers_for(15), reference::compare({stage}, numbers_for(15), kept_window()));
  std::vector<temporal::Verdict> verdicts(words.size() * sizeof(uint32_t) / sizeof(temporal::Verdict));
  std::memcpy(verdicts.data(), words.data(), words.size() * sizeof(uint32_t));
  for (const auto field : {&temporal::Verdict::trust, &temporal::Verdict::independence}) {
    EXPECT_LT(std::ranges::min(verdicts, {}, field).*field, 0.5);
    EXPECT_GT(std::ranges::max(verdicts, {}, field).*field, 0.9);
  }
}

TEST_P(TemporalStages, KeepAFrame) {
  const ShotImages images(0, kShotSize);
  for (const temporal::Depth depth :
       {temporal::Depth::kDistance, temporal::Depth::kForward, temporal::Depth::kReversed}) {
    const bool is_window = depth == temporal::Depth::kDistance;
    const op::KeepFrame stage{{kShotSize, is_window, is_window}};
    temporal::Frame frame = numbers_for(0);
    frame.depth = depth;
    frame.depth_offset = 0.0625F;
    frame.jitter_step = {0.25F, -0.75F};
    frame.has_alpha = depth == temporal::Depth::kReversed ? 0 : 1;
    StageRun run(GetParam(), kShotSize);
    run.add_images(images.for_frame());
    run.add_exposure(2);
    const Words actual = run.run(stage, frame);
    const Words expected = reference::keep_frame(stage, frame, images.for_frame(), 2);
    expect_floats(actual, expected, 1);
    expect_surfaces(actual, expected, temporal::plane_start(temporal::kSurface, kShotSize));
    expect_texels(actual, expected, temporal::plane_start(temporal::kColor, kShotSize));
    const int64_t extras = 2 * temporal::plane_start(temporal::kExtras, kShotSize);
    EXPECT_TRUE(std::equal(actual.begin() + extras, actual.end(), expected.begin() + extras));
  }
}

TEST_P(TemporalStages, KeepSamples) {
  for (const size_t guides : {1, 2}) {
    std::vector<reference::Array> images = ShotImages(0, kShotSize).for_samples();
    images.resize(2 + guides);
    const op::KeepSamples stage{{kShotSize, true, guides == 2},
                                guides == 2 ? NormalEncoding::kOctahedral : NormalEncoding::kSigned};
    StageRun run(GetParam(), kShotSize);
    run.add_images(images);
    const Words actual = run.run(stage, numbers_for(0));
    const Words expected = reference::keep_samples(stage, images);
    expect_texels(actual, expected, 0);
    for (size_t i = actual.size() / 2; i < actual.size(); ++i)
      for (const int shift : {0, 10, 20})
        ASSERT_NEAR(actual[i] >> shift & 1023, expected[i] >> shift & 1023, 1) << i;
  }
}

TEST_P(TemporalStages, AverageAndBlendAWindow) {
  const op::TemporalStage stage{kShotSize, true};
  // All links, and those of a shot's second frame.
  for (const uint32_t links : {0b1111, 0b1011}) {
    temporal::Frame frame = numbers_for(links);
    const Words verdicts = check_links(stage, frame, kept_window());
    const Words expected = reference::accumulate(frame, kept_window(), verdicts);
    StageRun run(GetParam(), kShotSize);
    for (const Words& words : kept_window()) run.add_words(words);
    run.add_words(verdicts);
    const Words actual = run.run(op::Accumulate{stage}, frame);
    const int64_t part = temporal::plane_texels(kShotSize);
    expect_floats(actual, expected, 3 * kShotSize.area());
    for (int64_t i = temporal::kAverageGuides * part; i < temporal::kAverageBlend * part; ++i)
      for (const int shift : {0, 16})
        ASSERT_NEAR(half_to_float(actual[i] >> shift), half_to_float(expected[i] >> shift), kHalfStep) << i;
    expect_texels(actual, expected, temporal::kAverageBlend * part / 2);

    const Words blend(expected.begin() + temporal::kAverageBlend * part, expected.end());
    const reference::Array denoised = ShotImages(7, kShotSize).denoised;
    StageRun keeping(GetParam(), kShotSize);
    keeping.add_images({denoised});
    keeping.add_words(blend);
    expect_texels(keeping.run(op::KeepResult{stage}, frame), reference::keep_result(denoised, blend), 0);

    frame.links &= 3;
    frame.ceiling = links == 0b1111 ? temporal::kLargestColor : 1;
    check_blend({stage}, frame, kept_window(), verdicts,
                links == 0b1111 ? ImageFormat{4} : ImageFormat{1, ElementType::kFloat16, 1});
  }
}

TEST_P(TemporalStages, BlendAHistoryOfAnySize) {
  for (const Extent before : {kShotSize, Extent{101, 23}}) {
    temporal::Frame frame = numbers_for(0);
    frame.size = frame.previous_size = before;
    Words history = reference::keep_frame({{before}}, frame, ShotImages(1, before).for_frame(), 0.5);
    for (int pixel = 0; pixel < before.area(); ++pixel)
      history[2 * (temporal::plane_start(temporal::kColor, before) + pixel) + 1] |= (8 + pixel % 80) << 16;
    frame = numbers_for(1);
    frame.previous_size = before;
    // The plan is for a larger size than the frame's.
    const op::TemporalStage stage{{150, 30}};
    const std::vector frames{kept_window()[0], history, history, history, history};
    const Words verdicts = check_links(stage, frame, frames);
    for (int view = 0; view <= (before == kShotSize ? static_cast<int>(temporal::View::kMismatch) : 0);
         ++view) {
      frame.view = static_cast<temporal::View>(view);
      frame.has_alpha = view % 2;
      check_blend({stage}, frame, frames, verdicts,
                  {view < 2 ? 4 : 3, view == 1 ? ElementType::kFloat16 : ElementType::kFloat32, 1, 0, true});
    }
  }
}

// These stages do not depend on the network's precision.
std::vector<KernelSet> sets_of_floats() {
  std::vector<KernelSet> sets = all_kernel_sets();
  std::erase_if(sets, [](const KernelSet& set) { return set.precision != ElementType::kFloat32; });
  return sets;
}

INSTANTIATE_TEST_SUITE_P(All, TemporalStages, testing::ValuesIn(sets_of_floats()),
                         [](const auto& set) { return set.param.name; });

}  // namespace
}  // namespace mf::test
