#include "upscale_flags.h"

#include <limits>
#include <numbers>

#include "flags.h"

namespace midframe::tool {
namespace {

constexpr Named<DepthKind> kDepthKinds[] = {{"planar", DepthKind::kPlanar},
                                            {"radial", DepthKind::kRadial},
                                            {"forward", DepthKind::kForward},
                                            {"reversed", DepthKind::kReversed},
                                            {"forward-infinite", DepthKind::kForwardInfinite},
                                            {"reversed-infinite", DepthKind::kReversedInfinite}};
constexpr Named<MotionUnits> kMotionUnits[] = {
    {"pixels", MotionUnits::kPixels}, {"uv", MotionUnits::kUv}, {"ndc", MotionUnits::kNdc}};
constexpr Named<mf_precision> kHistories[] = {{"fp16", MF_PRECISION_FP16}, {"fp32", MF_PRECISION_FP32}};
constexpr Named<mf_upscale_view> kViews[] = {{"result", MF_VIEW_RESULT},
                                             {"motion", MF_VIEW_MOTION},
                                             {"disocclusion", MF_VIEW_DISOCCLUSION},
                                             {"blend", MF_VIEW_BLEND},
                                             {"mismatch", MF_VIEW_MISMATCH}};

// The product of two such numbers is still an ordinary float.
constexpr double kLeast = 1e-15;
constexpr double kMost = 1e15;
// Narrower than a 700 mm lens, so an angle below this is most likely in radians.
constexpr double kLeastDegrees = 2;
constexpr double kMostDegrees = 179;

template <class Target>
CLI::Option* add_pair(CLI::App& command, const std::string& flag, Target& target, const std::string& help) {
  return add_word(command, flag, "X,Y", "two numbers, such as -1,1", help, [&](const std::string& word) {
    const std::vector<double> numbers = parse_reals(word).value_or(std::vector<double>());
    if (numbers.size() == 2) target = Pair{numbers[0], numbers[1]};
    return numbers.size() == 2;
  });
}

void add_camera(CLI::App& command, UpscaleRequest& request) {
  Camera& camera = request.input.camera;
  command.option_defaults()->group("CAMERA");
  add_number(command, "--near", "N", kLeast, kMost, "The near plane, in the units of depth",
             [&](double distance) { camera.near_plane = distance; })
      ->required();
  add_number(command, "--far", "F", kLeast, kMost, "The far plane; infinite depth needs none",
             [&](double distance) { camera.far_plane = distance; });
  add_word(command, "--fov", "DEGREES",
           text("an angle from ", kLeastDegrees, " to ", kMostDegrees, " degrees"),
           "The vertical field of view",
           [&](const std::string& word) {
             const std::optional<double> degrees = number_within(word, kLeastDegrees, kMostDegrees);
             camera.vertical_fov = degrees.value_or(0) * std::numbers::pi / 180;
             return degrees.has_value();
           })
      ->required();
  add_number(command, "--exposure", "X", kLeast, kMost,
             "What brings the colour to a normal brightness; measured by default",
             [&](double factor) { request.exposure = static_cast<float>(factor); });
  add_word(command, "--cuts", "N,..", "a frame's number", "Frames that begin a new shot",
           [&](const std::string& word) {
             const std::optional<int> number = parse_number<int>(word);
             if (number) request.cuts.push_back(*number);
             return number.has_value();
           })
      ->delimiter(',')
      ->take_all();
}

void add_jitter(CLI::App& command, UpscaleRequest& request) {
  command.option_defaults()->group("JITTER");
  CLI::Option* table = add_text(command, "--jitter", "FILE", request.jitter_table,
                                "A table of frame, jitter_x and jitter_y; by default the standard sequence");
  add_pair(command, "--jitter-scale", request.jitter_scale, "Brings the table to input pixels, with y down")
      ->needs(table);
  add_number(command, "--jitter-start", "N", std::numeric_limits<int>::min(), std::numeric_limits<int>::max(),
             "The frame at which the standard sequence starts; 1 by default",
             [&](int number) { request.jitter_start = number; })
      ->excludes(table);
}

void add_passes(CLI::App& command, InputSettings& input) {
  command.option_defaults()->group("PASSES");
  add_text(command, "--layer", "NAME", input.colour.layer, "The EXR layer to upscale");
  add_text(command, "--depth", "FILE", input.depth.file, "Depth in files of its own");
  add_text(command, "--depth-layer", "NAME", input.depth.layer, "The layer or channel that holds the depth");
  add_choice(command, "--depth-kind", input.depth_kind, kDepthKinds,
             "A distance along the view axis (the default) or the ray, or a kind of device depth");
  add_text(command, "--motion", "FILE", input.motion.file, "Motion in files of its own");
  add_text(command, "--motion-layer", "NAME", input.motion.layer, "The layer that holds the motion");
  add_pair(command, "--motion-scale", input.motion_scale,
           "Makes the motion this frame's position minus the last one's, with y down; known for Blender");
  add_choice(command, "--motion-units", input.motion_units, kMotionUnits, "Input pixels by default");
}

}  // namespace

void add_upscale_flags(CLI::App& command, UpscaleRequest& request) {
  command.option_defaults()->group("OUTPUT");
  CLI::Option* scale = add_number(command, "--scale", "X", 1.0, 2.0, "From 1 to 2; 2 by default",
                                  [&](double ratio) { request.scale = ratio; });
  add_size(command, request.size, "Of the output, in place of --scale")->excludes(scale);
  add_choice(command, "--view", request.view, kViews,
             "Write a picture that shows a wrong convention instead");
  add_choice(command, "--history", request.history, kHistories,
             "The precision of the history; fp16 by default");
  add_camera(command, request);
  add_jitter(command, request);
  add_passes(command, request.input);
}

}  // namespace midframe::tool
