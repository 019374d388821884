// Every weights file on every back end, against the installed Open Image Denoise.
#include <fstream>
#include <set>

#include "support/oracle.h"
#include "support/public_devices.h"

namespace mf::test {
namespace {

struct AccuracyJob {
  std::string weights;
  mf_denoiser_options options;
};

std::vector<AccuracyJob> job_for_each_file() {
  std::vector<AccuracyJob> jobs{
      {"rt_alb", {.content = MF_CONTENT_ALBEDO, .quality = MF_QUALITY_BALANCED}},
      {"rt_alb_large", {.content = MF_CONTENT_ALBEDO}},
      {"rt_nrm", {.content = MF_CONTENT_NORMAL, .quality = MF_QUALITY_FAST}},
      {"rt_nrm_large", {.content = MF_CONTENT_NORMAL}},
      {"rtlightmap_hdr", {.content = MF_CONTENT_LIGHTMAP}},
      {"rtlightmap_dir", {.content = MF_CONTENT_LIGHTMAP_DIRECTIONAL}},
  };
  for (const auto& [stem, content] : {std::pair{"rt_hdr", MF_CONTENT_HDR}, {"rt_ldr", MF_CONTENT_LDR}}) {
    for (const auto& [size, quality] : {std::pair{"", MF_QUALITY_HIGH}, {"_small", MF_QUALITY_FAST}}) {
      auto add = [&](const char* inputs, mf_guides guides, mf_guide_noise noise) {
        jobs.push_back({std::string(stem) + inputs + size,
                        {.content = content, .guides = guides, .guide_noise = noise, .quality = quality}});
      };
      add("", MF_GUIDES_NONE, MF_GUIDE_NOISY);
      add("_alb", MF_GUIDES_ALBEDO, MF_GUIDE_NOISY);
      add("_alb_nrm", MF_GUIDES_ALBEDO_NORMAL, MF_GUIDE_NOISY);
      add("_calb_cnrm", MF_GUIDES_ALBEDO_NORMAL, MF_GUIDE_CLEAN);
    }
  }
  AccuracyJob& clean = *std::ranges::find(jobs, "rt_hdr_calb_cnrm", &AccuracyJob::weights);
  const AccuracyJob large{"rt_hdr_calb_cnrm_large", clean.options};
  clean.options.quality = MF_QUALITY_BALANCED;
  jobs.push_back(large);
  return jobs;
}

// As docs/performance.md states them. The measure magnifies the errors of signed outputs near zero.
double mean_error_limit(const Backend& backend, const mf_denoiser_options& options) {
  if (backend.precision == MF_PRECISION_FP32) return 0.0001;
  if (options.content == MF_CONTENT_NORMAL || options.content == MF_CONTENT_LIGHTMAP_DIRECTIONAL) return 0.05;
  return options.quality == MF_QUALITY_HIGH ? 0.001 : 0.002;
}

void expect_within_limits(const Backend& backend, const mf_denoiser_options& options, const Picture& actual,
                          const Picture& expected) {
  const Difference found = difference(actual, expected);
  EXPECT_LE(found.mean, mean_error_limit(backend, options));
  EXPECT_EQ(found.outliers, 0);
  if (is_full_run()) {
    std::printf("%s %dx%d: mean error %.2e\n", testing::UnitTest::GetInstance()->current_test_info()->name(),
                actual.width, actual.height, found.mean);
  }
}

void expect_matches_oidn(const Backend& backend, Render render, const mf_denoiser_options& options,
                         float scale = 0) {
  SCOPED_TRACE(testing::Message() << render.colour.width << "x" << render.colour.height);
  if (options.content == MF_CONTENT_ALBEDO || options.content == MF_CONTENT_ALBEDO_SRGB)
    render.colour = render.albedo;
  if (options.content == MF_CONTENT_NORMAL || options.content == MF_CONTENT_LIGHTMAP_DIRECTIONAL)
    render.colour = render.normal;
  expect_within_limits(backend, options, denoise(backend, render, options, scale),
                       denoise_with_oidn(render, options, scale));
}

Render noisy_render() { return read_cycles(shared_data() / "renders/cycles/noisy_4spp.exr"); }

// Software GPUs are slow, so they get small crops.
bool is_fast(const Backend& backend) {
  return is_full_run() || open(backend).info().kind != MF_DEVICE_SOFTWARE_GPU;
}

// Between them, these have every topology, transfer curve and number of guides.
constexpr std::string_view kOnSoftwareGpus[] = {"rt_hdr_alb_nrm", "rt_hdr_calb_cnrm_large",
                                                "rt_ldr_alb_small", "rt_nrm_large", "rtlightmap_hdr"};

class EveryFile : public testing::TestWithParam<std::tuple<Backend, AccuracyJob>> {};

TEST_P(EveryFile, MatchesOpenImageDenoise) {
  REQUIRE_SHARED_DATA();
  const auto& [backend, job] = GetParam();
  if (!is_fast(backend) && std::ranges::count(kOnSoftwareGpus, job.weights) == 0)
    GTEST_SKIP() << "another file has its topology and curve; --full runs all";
  const Render noisy = noisy_render();
  EXPECT_EQ(make_denoiser(backend, {1, 1}, job.options).info().weights, job.weights + ".tza");
  expect_matches_oidn(backend, noisy.crop(290, 170, 61, 45), job.options);
  if (is_fast(backend)) expect_matches_oidn(backend, read_spheres().crop(150, 200, 203, 97), job.options);
  if (!is_full_run()) return;
  expect_matches_oidn(backend, noisy, job.options);
  expect_matches_oidn(backend, read_cycles(shared_data() / "renders/cycles/all_passes_16spp.exr"),
                      job.options);
  expect_matches_oidn(backend, read_spheres(), job.options);
}

INSTANTIATE_TEST_SUITE_P(All, EveryFile,
                         testing::Combine(testing::ValuesIn(all_backends()),
                                          testing::ValuesIn(job_for_each_file())),
                         [](const auto& both) {
                           return std::get<0>(both.param).name + "_" + std::get<1>(both.param).weights;
                         });

TEST(EveryFileList, IsThePublishedOne) {
  std::set<std::string> published;
  std::ifstream list(source_folder() / "data/oidn-weights.txt");
  for (std::string hash, size, name; list >> hash >> size >> name;) published.insert(name);
  std::set<std::string> tested;
  for (const AccuracyJob& job : job_for_each_file()) tested.insert(job.weights + ".tza");
  EXPECT_EQ(tested, published);
}

class Accuracy : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override { REQUIRE_SHARED_DATA(); }
  static constexpr mf_denoiser_options kGuided{.guides = MF_GUIDES_ALBEDO_NORMAL};
};

TEST_P(Accuracy, HoldsAtOddSizes) {
  const Render noisy = noisy_render();
  for (const auto& [width, height] : {std::pair{1, 1}, {2, 19}, {17, 16}, {99, 3}}) {
    expect_matches_oidn(GetParam(), noisy.crop(300, 200, width, height), kGuided);
  }
}

TEST_P(Accuracy, HoldsForSrgbAndAGivenScale) {
  const Render spheres = read_spheres().crop(200, 220, 47, 33);
  expect_matches_oidn(GetParam(), spheres, {.content = MF_CONTENT_SRGB, .guides = MF_GUIDES_ALBEDO_NORMAL});
  expect_matches_oidn(GetParam(), spheres, {.content = MF_CONTENT_ALBEDO_SRGB, .quality = MF_QUALITY_FAST});
  expect_matches_oidn(GetParam(), spheres, {.content = MF_CONTENT_LDR}, 0.5F);
  expect_matches_oidn(GetParam(), noisy_render().crop(290, 170, 47, 33), kGuided, 3.0F);
}

TEST_P(Accuracy, HoldsForOneAndTwoChannels) {
  Render render = noisy_render().crop(290, 170, 33, 20);
  for (const int channels : {1, 2}) {
    Picture narrow{33, 20, channels};
    for (size_t i = 0; i < narrow.values.size(); ++i)
      narrow.values[i] = render.colour.values[i / channels * 3 + i % channels];
    expect_matches_oidn(GetParam(), {narrow}, {});
  }
}

TEST_P(Accuracy, HoldsWithPrefiltering) {
  const Render noisy = noisy_render();
  expect_matches_oidn(GetParam(), is_full_run() ? noisy : noisy.crop(290, 170, 45, 30),
                      {.guides = MF_GUIDES_ALBEDO_NORMAL, .guide_noise = MF_GUIDE_PREFILTER});
}

TEST_P(Accuracy, TilesAgreeWithTheWhole) {
  const Render render = is_fast(GetParam()) ? noisy_render() : noisy_render().crop(100, 180, 400, 9);
  for (const mf_guide_noise noise : {MF_GUIDE_NOISY, MF_GUIDE_CLEAN}) {
    mf_denoiser_options options{.guides = MF_GUIDES_ALBEDO_NORMAL, .guide_noise = noise};
    const Picture whole = denoise(GetParam(), render, options);
    options.max_memory_bytes = 1;
    EXPECT_GE(make_denoiser(GetParam(), render.colour, options).info().tile_count, 4);
    expect_within_limits(GetParam(), options, denoise(GetParam(), render, options), whole);
  }
}

TEST_P(Accuracy, CleansARealRender) {
  if (!is_fast(GetParam())) GTEST_SKIP() << "a whole render on a software GPU needs --full";
  // Open Image Denoise takes this render from 19.95 to 30.43 dB.
  EXPECT_GE(psnr(denoise(GetParam(), noisy_render(), kGuided),
                 read_rgb(shared_data() / "renders/cycles/reference_256spp.exr")),
            30.4);
}

INSTANTIATE_TEST_SUITE_P(All, Accuracy, testing::ValuesIn(all_backends()),
                         [](const auto& backend) { return backend.param.name; });

}  // namespace
}  // namespace mf::test
