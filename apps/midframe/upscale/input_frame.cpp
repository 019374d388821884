#include "upscale/input_frame.h"

#include <algorithm>
#include <cmath>

#include "image/data_passes.h"
#include "image/flat_image.h"
#include "image/formats.h"
#include "image/roles.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

// Blender stores the previous position minus the current one, with y up.
constexpr Pair kBlenderMotionScale{-1, 1};

struct Samples {
  std::string name;
  std::vector<float> values;
  bool is_blenders_vector;
};

Samples load_pass(const Image& image, const DataSearch& search, const Window& wanted) {
  const DataPass pass = find_data_pass(image, search);
  const Part& part = image.parts[pass.part];
  const Window& own = part.window;
  if (own.width != wanted.width || own.height != wanted.height) {
    fail("the ", search.role == DataRole::kDepth ? "depth" : "motion", " is ", own.width, 'x', own.height,
         ", but the colour is ", wanted.width, 'x', wanted.height);
  }
  std::string name = pass.name;
  if (name.empty()) {
    for (const size_t index : pass.components) name += part.channels[index].name;
  }
  return {name, load_channels(part, pass.components), pass.pass == "vector"};
}

Samples read_pass(const Image& main, const Layer& beauty, const InputSettings& settings, DataRole role) {
  const Source& source = role == DataRole::kDepth ? settings.depth : settings.motion;
  const DataSearch search{role, source.layer, Passes(main).describe(beauty).place, !source.file.empty()};
  const Image own = search.is_own_file ? read_image(source.file) : Image();
  return naming_failures(search.is_own_file ? source.file : settings.colour.file, [&] {
    return load_pass(search.is_own_file ? own : main, search, main.parts[beauty.part].window);
  });
}

void make_planar(std::vector<float>& depth, int width, int height, double vertical_fov, Pair jitter) {
  const double pixel = 2 * std::tan(vertical_fov / 2) / height;
  auto sample = depth.begin();
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      *sample++ /= static_cast<float>(std::hypot(1, (x + 0.5 + jitter.x - width / 2.0) * pixel,
                                                 (y + 0.5 + jitter.y - height / 2.0) * pixel));
    }
  }
}

void check_depth(InputFrame& frame, const InputSettings& settings) {
  const auto beyond_one = std::ranges::count_if(frame.depth, [](float z) { return z > 1; });
  if (!is_distance(settings.depth_kind.value_or(DepthKind::kPlanar)) &&
      beyond_one > std::ssize(frame.depth) / 2)
    fail("most depths are above 1, so they are not device depth; see --depth-kind");
  if (beyond_one == 0 && !settings.depth_kind)
    frame.warnings.emplace_back("no depth is above 1; if these are device depths, say so with --depth-kind");
}

void convert_motion(InputFrame& frame, const InputSettings& settings, bool is_blenders_vector) {
  if (!settings.motion_scale && !is_blenders_vector) {
    fail("the motion is not Blender's Vector pass, so give its signs with --motion-scale X,Y");
  }
  Pair scale = settings.motion_scale.value_or(kBlenderMotionScale);
  if (settings.motion_units != MotionUnits::kPixels) {
    const double extent = settings.motion_units == MotionUnits::kNdc ? 2 : 1;
    scale = {scale.x * frame.colour.width / extent, scale.y * frame.colour.height / extent};
  }
  for (size_t i = 0; i < frame.motion.size(); ++i)
    frame.motion[i] *= static_cast<float>(i % 2 == 0 ? scale.x : scale.y);
}

}  // namespace

InputFrame read_input_frame(const InputSettings& settings) {
  const Source& source = settings.colour;
  const Image image = read_image(source.file);
  const Layer beauty = naming_failures(source.file, [&] {
    return source.layer.empty() ? find_layer(image, Role::kBeauty) : named_layer(image, source.layer);
  });
  Samples depth = read_pass(image, beauty, settings, DataRole::kDepth);
  Samples motion = read_pass(image, beauty, settings, DataRole::kMotion);
  const Part& part = image.parts[beauty.part];
  InputFrame frame{.colour = load_pixels(image, beauty, IntegerCoding::kSrgb, true),
                   .depth = std::move(depth.values),
                   .motion = std::move(motion.values),
                   .original = outline_of(image, beauty),
                   .type = part.channels[beauty.components.front()].type,
                   .origins = {display_name(image, beauty), depth.name, motion.name}};
  if (frame.colour.channels == 4 && !is_premultiplied(image)) multiply_by_alpha(frame.colour);
  if (source.layer.empty() && find_beauties(image).size() > 1) {
    frame.warnings.push_back(text("only ", in_quotes(frame.origins.colour),
                                  " is upscaled; --layer chooses another view or view layer"));
  }
  naming_failures(source.file, [&] {
    check_depth(frame, settings);
    convert_motion(frame, settings, motion.is_blenders_vector);
  });
  return frame;
}

void make_device_depth(InputFrame& frame, const InputSettings& settings, Pair jitter) {
  const DepthKind kind = settings.depth_kind.value_or(DepthKind::kPlanar);
  if (!is_distance(kind)) return;
  const Camera& camera = settings.camera;
  if (kind == DepthKind::kRadial)
    make_planar(frame.depth, frame.colour.width, frame.colour.height, camera.vertical_fov, jitter);
  for (float& z : frame.depth) {
    // Some renderers leave 0 where nothing was hit.
    const double depth = z > 0 ? (1 - camera.near_plane / z) / (1 - camera.near_plane / camera.far_plane) : 1;
    z = static_cast<float>(std::clamp(depth, 0.0, 1.0));
  }
}

}  // namespace midframe::tool
