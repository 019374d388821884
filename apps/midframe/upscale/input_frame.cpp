#include "upscale/input_frame.h"

#include <algorithm>
#include <cmath>

#include "image/flat_image.h"
#include "image/formats.h"
#include "image/roles.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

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

}  // namespace

InputFrame read_input_frame(const InputSettings& settings) {
  const Source& source = settings.colour;
  const Image image = read_image(source.file);
  const Layer beauty = naming_failures(source.file, [&] {
    return source.layer.empty() ? find_layer(image, Role::kBeauty) : named_layer(image, source.layer);
  });
  MotionPasses passes = read_motion_passes(image, source.file, beauty, settings);
  const Part& part = image.parts[beauty.part];
  InputFrame frame{.colour = load_pixels(image, beauty, IntegerCoding::kSrgb, true),
                   .depth = std::move(passes.depth),
                   .motion = std::move(passes.motion),
                   .original = outline_of(image, beauty),
                   .type = part.channels[beauty.components.front()].type,
                   .origins = {display_name(image, beauty), passes.depth_origin, passes.motion_origin},
                   .warnings = passes.warnings};
  if (frame.colour.channels == 4 && !is_premultiplied(image)) multiply_by_alpha(frame.colour);
  if (source.layer.empty() && find_beauties(image).size() > 1) {
    frame.warnings.push_back(text("only ", in_quotes(frame.origins.colour),
                                  " is upscaled; --layer chooses another view or view layer"));
  }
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
