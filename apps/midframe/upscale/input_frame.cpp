#include "upscale/input_frame.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>

#include "image/codecs.h"
#include "image/flat_image.h"
#include "image/formats.h"
#include "image/roles.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

// The camera frames the display window, whatever part of it was rendered.
void make_planar(std::vector<float>& depth, const Part& part, double vertical_fov, Pair jitter) {
  const Window& own = part.window;
  const Window framed = display_window(part);
  const double pixel = 2 * std::tan(vertical_fov / 2) / framed.height;
  const double left = own.x + 0.5 + jitter.x - framed.x - framed.width / 2.0;
  const double top = own.y + 0.5 + jitter.y - framed.y - framed.height / 2.0;
  auto sample = depth.begin();
  for (int y = 0; y < own.height; ++y) {
    for (int x = 0; x < own.width; ++x)
      *sample++ /= static_cast<float>(std::hypot(1, (left + x) * pixel, (top + y) * pixel));
  }
}

InputLayer load_layer(const Image& image, const Layer& beauty, MotionPasses passes) {
  const std::vector<Channel>& channels = image.parts[beauty.part].channels;
  InputLayer layer{
      .colour = load_pixels(image, beauty, IntegerCoding::kSrgb, true),
      .depth = std::move(passes.depth),
      .motion = std::move(passes.motion),
      .outline = {outline_of(image, beauty), beauty.part, beauty.alpha ? channels[*beauty.alpha].name : ""},
      .origins = {display_name(image, beauty), passes.depth_origin, passes.motion_origin}};
  if (layer.colour.channels == 4 && !is_premultiplied(image)) multiply_by_alpha(layer.colour);
  return layer;
}

// A pass that names no view or view layer serves only the first beauty's, since it shows one scene through
// one camera.
bool are_its_own(const MotionPasses& passes, const Place& beauty, const Place& first) {
  return std::ranges::all_of(std::array{passes.depth_place, passes.motion_place}, [&](const Place& pass) {
    return (beauty.view == pass.view || beauty.view == first.view) &&
           (beauty.view_layer == pass.view_layer || beauty.view_layer == first.view_layer);
  });
}

}  // namespace

InputFrame read_input_frame(const InputSettings& settings, bool takes_one) {
  const Source& source = settings.colour;
  const Image image = read_image(source.file);
  const std::vector<Layer> beauties = naming_failures(source.file, [&] {
    return source.layer.empty() ? find_layers(image, Role::kBeauty)
                                : std::vector{named_layer(image, source.layer)};
  });
  const Passes names(image);
  InputFrame frame;
  Place first;
  std::exception_ptr first_failure;
  for (const Layer& beauty : beauties) {
    const auto leave_out = [&](std::string_view reason) {
      frame.warnings.push_back(text(in_quotes(display_name(image, beauty)), " is not upscaled: ", reason));
    };
    if (takes_one && !frame.layers.empty()) {
      leave_out("only EXR holds several layers; --layer chooses one");
      continue;
    }
    MotionPasses passes;
    try {
      passes = read_motion_passes(image, source.file, beauty, settings);
    } catch (const Failure& failure) {
      if (!first_failure) first_failure = std::current_exception();
      // A warning is given once, so it must not name each frame's file.
      const std::string_view reason = failure.what();
      leave_out(reason.starts_with(source.file + ": ") ? reason.substr(source.file.size() + 2) : reason);
      continue;
    }
    const Place place = names.describe(beauty).place;
    if (frame.layers.empty()) first = place;
    if (are_its_own(passes, place, first)) {
      std::ranges::copy(passes.warnings, std::back_inserter(frame.warnings));
      frame.layers.push_back(load_layer(image, beauty, std::move(passes)));
    } else {
      leave_out("it has no depth and motion of its own");
    }
  }
  if (frame.layers.empty()) std::rethrow_exception(first_failure);
  return frame;
}

void make_device_depth(InputLayer& layer, const InputSettings& settings, Pair jitter) {
  const DepthKind kind = settings.depth_kind_in_use();
  if (!is_distance(kind)) return;
  const Camera& camera = settings.camera;
  if (kind == DepthKind::kRadial)
    make_planar(layer.depth, layer.outline.image.parts.front(), camera.vertical_fov, jitter);
  for (float& z : layer.depth) {
    // Some renderers leave 0 where nothing was hit.
    const double depth = z > 0 ? (1 - camera.near_plane / z) / (1 - camera.near_plane / camera.far_plane) : 1;
    z = static_cast<float>(std::clamp(depth, 0.0, 1.0));
  }
}

}  // namespace midframe::tool
