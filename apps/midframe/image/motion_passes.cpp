#include "image/motion_passes.h"

#include <midframe/midframe.h>

#include <algorithm>

#include "image/codecs.h"
#include "image/data_passes.h"
#include "image/formats.h"
#include "image/pixels.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

// Blender stores the previous position minus the current one, with y up, and then the current minus the next.
constexpr Pair kBlenderMotionScale{-1, 1};

struct PassSamples {
  std::string name;
  std::vector<float> values;
  std::vector<float> next_values;
  bool is_blenders_vector;
  Place place;
};

PassSamples load_data_pass(const Image& image, const DataSearch& search, const Part& colour) {
  const DataPass pass = find_data_pass(image, search);
  const Part& part = image.parts[pass.part];
  const Window& own = part.window;
  const Window& wanted = colour.window;
  const char* const kind = search.role == DataRole::kDepth ? "depth" : "motion";
  if (own.width != wanted.width || own.height != wanted.height) {
    fail("the ", kind, " is ", own.width, 'x', own.height, ", but the colour is ", wanted.width, 'x',
         wanted.height);
  }
  // Origins can be compared only within one picture. A converter may have dropped the pass's windows.
  if (own != wanted && part.exr_header && colour.exr_header &&
      display_window(part) == display_window(colour)) {
    fail("the ", kind, "'s data window starts at (", own.x, ", ", own.y, "), but the colour's at (", wanted.x,
         ", ", wanted.y, ')');
  }
  PassSamples samples{pass.name, load_channels(part, pass.components), {}, pass.pass == "vector", pass.place};
  if (pass.name.empty()) {
    for (const size_t index : pass.components) samples.name += part.channels[index].name;
  }
  if (samples.is_blenders_vector && !pass.further_components.empty())
    samples.next_values = load_channels(part, pass.further_components);
  return samples;
}

void check_depth(MotionPasses& passes, const MotionSettings& settings) {
  const auto beyond_one = std::ranges::count_if(passes.depth, [](float z) { return z > 1; });
  if (!is_distance(settings.depth_kind_in_use()) && beyond_one > std::ssize(passes.depth) / 2)
    fail("most depths are above 1, so they are not device depth; see --depth-kind");
  if (beyond_one == 0 && !settings.depth_kind)
    passes.warnings.emplace_back("no depth is above 1; if these are device depths, say so with --depth-kind");
}

void convert_motion(MotionPasses& passes, const MotionSettings& settings, const Window& window,
                    bool is_blenders_vector) {
  if (!settings.motion_scale && !is_blenders_vector) {
    fail("the motion is not Blender's Vector pass, so give its signs with --motion-scale X,Y");
  }
  Pair scale = settings.motion_scale.value_or(kBlenderMotionScale);
  if (settings.motion_units != MotionUnits::kPixels) {
    const double extent = settings.motion_units == MotionUnits::kNdc ? 2 : 1;
    scale = {scale.x * window.width / extent, scale.y * window.height / extent};
  }
  for (std::vector<float>* motion : {&passes.motion, &passes.next_motion}) {
    for (size_t i = 0; i < motion->size(); ++i)
      (*motion)[i] *= static_cast<float>(i % 2 == 0 ? scale.x : scale.y);
  }
}

}  // namespace

MotionPasses read_motion_passes(const Image& image, const std::string& file, const Layer& beauty,
                                const MotionSettings& settings, bool may_borrow) {
  const Part& colour = image.parts[beauty.part];
  const auto read = [&](DataRole role, const Source& source) {
    const DataSearch search{role, source.layer, Passes(image).describe(beauty).place, !source.file.empty(),
                            may_borrow};
    const Image own = search.is_own_file ? read_image(source.file) : Image();
    return naming_failures(search.is_own_file ? source.file : file,
                           [&] { return load_data_pass(search.is_own_file ? own : image, search, colour); });
  };
  PassSamples motion = read(DataRole::kMotion, settings.motion);
  PassSamples depth = read(DataRole::kDepth, settings.depth);
  MotionPasses passes{std::move(depth.values),
                      std::move(motion.values),
                      std::move(motion.next_values),
                      depth.name,
                      motion.name,
                      depth.place,
                      motion.place};
  naming_failures(file, [&] {
    check_depth(passes, settings);
    convert_motion(passes, settings, display_window(colour), motion.is_blenders_vector);
  });
  return passes;
}

bool has_motion_passes(const Image& image, const Layer& beauty) try {
  for (const DataRole role : {DataRole::kMotion, DataRole::kDepth})
    find_data_pass(image, {.role = role, .place = Passes(image).describe(beauty).place, .may_borrow = true});
  return true;
} catch (const Failure&) {
  return false;
}

uint32_t depth_flags_of(DepthKind kind) {
  return (is_reversed(kind) ? uint32_t{MF_DEPTH_REVERSED} : 0) |
         (is_infinite(kind) ? uint32_t{MF_DEPTH_INFINITE} : 0);
}

}  // namespace midframe::tool
