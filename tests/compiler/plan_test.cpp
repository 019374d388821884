// The planner, with no device.
#include <midframe/midframe.h>

#include <cstring>
#include <map>

#include "compiler/cost.h"
#include "compiler/regions.h"
#include "effects/denoise/denoise_graph.h"
#include "support/faults.h"
#include "support/networks.h"

namespace mf::test {
namespace {

Graph denoise_graph(Extent extent, GuideNoise noise = GuideNoise::kNoisy) {
  const DenoiseSettings settings{
      .extent = extent, .guide_count = 2, .guide_noise = noise, .weights_directory = mf_weights_directory()};
  return build_denoise_graph(settings, load_networks(settings));
}

Plan make_plan(const Graph& graph, const Target& target, const TileLimits& limits = {}, bool fuse = true) {
  Plan plan = plan_steps(graph, target, {fuse});
  plan_tiles(plan, limits);
  return plan;
}

// Follows a whole run, remembering what each place holds. Every launch must find all that it reads.
class Rehearsal {
 public:
  explicit Rehearsal(const Plan& plan) : plan_(plan) {
    Scheduler scheduler(plan);
    for (const Tile& tile : list_tiles(plan)) {
      for (const Launch& launch : scheduler.launches(tile)) {
        check_reads(launch);
        note_write(launch);
      }
    }
    for (const Step& step : plan.steps) {
      const PlanValue& value = plan.values[step.output];
      if (value.binding >= 0) expect_held(step.output, value.extent.rect(), value.extent.rect());
    }
  }

 private:
  struct Content {
    Rect window;
    std::vector<char> is_written = std::vector<char>(window.area());

    char* at(int x, int y) { return is_written.data() + (y - window.y0) * window.width() + x - window.x0; }
  };

  void expect_held(int id, const Rect& window, const Rect& needed) {
    const std::string& name = plan_.values[id].name;
    ASSERT_TRUE(held_.contains(id)) << name << " was overwritten";
    ASSERT_EQ(held_.at(id).window, window) << name;
    ASSERT_EQ(intersection(needed, window), needed) << name;
    Content& content = held_.at(id);
    for (int y = needed.y0; y < needed.y1 && needed.width() > 0; ++y)
      ASSERT_FALSE(std::memchr(content.at(needed.x0, y), 0, needed.width())) << name << " in row " << y;
  }

  void check_reads(const Launch& launch) {
    const Step& step = plan_.steps[launch.step];
    const Allocation& output = plan_.values[step.output].allocation;
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      const PlanValue& value = plan_.values[step.inputs[i]];
      if (value.allocation.buffer < 0) continue;
      EXPECT_FALSE(output.overlaps(value.allocation)) << step.name;
      EXPECT_TRUE(plan_.target.may_read_and_write_one_buffer || output.buffer != value.allocation.buffer)
          << step.name;
      const Rect whole = value.extent.rect();
      const bool is_blocked = value.kind == ValueKind::kBlocked;
      expect_held(step.inputs[i], launch.inputs.at(i).window,
                  is_blocked ? intersection(input_region(step, i, launch.region), whole) : whole);
    }
  }

  void note_write(const Launch& launch) {
    const int id = plan_.steps[launch.step].output;
    const PlanValue& value = plan_.values[id];
    const Rect& window = launch.output.window;
    ASSERT_EQ(intersection(launch.region, window), launch.region);
    if (value.allocation.buffer >= 0) {
      EXPECT_LE(window_bytes(plan_, value, {window.width(), window.height()}), value.allocation.bytes)
          << value.name;
      EXPECT_LE(value.allocation.offset + value.allocation.bytes,
                plan_.buffer_bytes.at(value.allocation.buffer));
      EXPECT_EQ(value.allocation.offset % plan_.target.value_alignment, 0);
    }
    std::erase_if(held_, [&](const auto& entry) {
      return entry.first == id ? entry.second.window != window
                               : plan_.values[entry.first].allocation.overlaps(value.allocation);
    });
    Content& content = held_.try_emplace(id, window).first->second;
    for (int y = launch.region.y0; y < launch.region.y1 && launch.region.width() > 0; ++y)
      std::memset(content.at(launch.region.x0, y), 1, launch.region.width());
  }

  const Plan& plan_;
  std::map<int, Content> held_;
};

double total_flops(const Plan& plan) {
  double flops = 0;
  Scheduler scheduler(plan);
  for (const Tile& tile : list_tiles(plan)) {
    for (const Launch& launch : scheduler.launches(tile)) flops += written_flops(plan, launch);
  }
  return flops;
}

TEST(Fusion, LeavesOneStepForEachLayer) {
  const Graph graph = denoise_graph({64, 64});
  const Plan fused = plan_steps(graph, {.fuses_epilogues = true});
  ASSERT_EQ(fused.steps.size(), 3 + 16);
  const auto& joined = std::get<ConvStep>(fused.steps[16].operation);
  EXPECT_EQ(fused.steps[16].name, "dec_conv1a");
  EXPECT_EQ(std::pair(joined.coarse_channels, joined.fine_channels), std::pair(64, 9));
  EXPECT_TRUE(std::get<ConvStep>(fused.steps[4].operation).pool);
  EXPECT_TRUE(std::get<ConvStep>(fused.steps.back().operation).epilogue);
  EXPECT_EQ(plan_steps(graph, {.repeats_packing = true}).steps.size(), 3 + 16 + 2);
  EXPECT_EQ(plan_steps(graph, {}, {false}).steps.size(), graph.nodes().size());
}

// The least exact margins are 80 and 94. Upsampling layers work on whole pairs of pixels, which adds 16.
TEST(Tiling, DerivesMarginsFromTheGraph) {
  for (const auto& [noise, margin] :
       {std::pair{GuideNoise::kNoisy, 80 + 16}, {GuideNoise::kClean, 94 + 16}}) {
    const Plan plan = make_plan(denoise_graph({1024, 1024}, noise), {});
    const Segment& segment = plan.segments.back();
    Scheduler scheduler(plan);
    const auto launches =
        scheduler.launches({static_cast<int>(plan.segments.size()) - 1, {256, 256, 512, 512}});
    EXPECT_EQ(std::ranges::find(launches, segment.first(), &Launch::step)->output.window,
              (Rect{256 - margin, 256 - margin, 512 + margin, 512 + margin}));
  }
}

TEST(Tiling, BoundsMemoryAtLittleExtraWork) {
  const Target target{.subtile_bytes = 16 << 20, .repeats_packing = true};
  const Plan small = make_plan(denoise_graph({1920, 1088}), target);
  const Plan huge = make_plan(denoise_graph({4 * 1920, 4 * 1088}), target);
  EXPECT_LT(huge.working_bytes(), 3 * small.working_bytes());
  EXPECT_LT(total_flops(huge), 1.1 * 2 * 125406 * 16 * 1920 * 1088);
}

TEST(Tiling, RespectsWebGpusDefaultLimits) {
  const Target target{.channel_block = 4,
                      .max_buffer_bytes = 256 << 20,
                      .max_value_bytes = 128 << 20,
                      .may_read_and_write_one_buffer = false};
  const Plan plan = make_plan(denoise_graph({2560, 1440}, GuideNoise::kClean), target);
  for (const PlanValue& value : plan.values)
    EXPECT_LE(value.allocation.bytes, target.max_value_bytes) << value.name;
  for (const uint64_t bytes : plan.buffer_bytes) EXPECT_LE(bytes, target.max_buffer_bytes);
  const Rehearsal rehearsal(plan);
}

TEST(Tiling, RefusesByNameWhatNoTileCanFit) {
  const Graph graph = denoise_graph({4096, 4096}, GuideNoise::kPrefilter);
  const auto plan = [&] { make_plan(graph, {.max_value_bytes = 128 << 20}); };
  EXPECT_EQ(expect_fault(Fault::kUnsupported, "'albedo/decode'", plan),
            "'albedo/decode' needs 201326592 bytes, but the device can bind at most 134217728");
}

TEST(Memory, NeverLosesALiveValue) {
  std::mt19937 random(1);
  auto below = [&](int end) { return static_cast<int>(random() % end); };
  for (int trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    const Extent extent{1 + below(200), 1 + below(200)};
    Network net(extent, trial);
    const Graph graph = trial % 15 == 0 ? denoise_graph(extent, GuideNoise::kPrefilter)
                                        : net.finish(net.random_graph(4 + below(14))).graph;
    const Target target{.channel_block = 4 << below(3),
                        .row_alignment = 1 << below(4),
                        .has_border = below(2) == 0,
                        .may_read_and_write_one_buffer = below(2) == 0,
                        .subtile_bytes = uint64_t{20000} << below(8),
                        .subtile_granule = 2 + 2 * below(8),
                        .repeats_packing = below(2) == 0,
                        .fuses_epilogues = below(2) == 0,
                        .winograd_levels = below(4),
                        .most_led_channels = 32 * below(2)};
    const Rehearsal rehearsal(
        make_plan(graph, target, {.max_pixels = 1000 << below(6), .min_side = 16}, below(4) != 0));
    ASSERT_FALSE(HasFailure());
  }
}

}  // namespace
}  // namespace mf::test
