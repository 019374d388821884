#include "motion_flags.h"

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
constexpr Named<mf_upscale_view> kViews[] = {{"result", MF_VIEW_RESULT},
                                             {"motion", MF_VIEW_MOTION},
                                             {"disocclusion", MF_VIEW_DISOCCLUSION},
                                             {"blend", MF_VIEW_BLEND},
                                             {"mismatch", MF_VIEW_MISMATCH}};

}  // namespace

CLI::Option* add_plane_flags(CLI::App& command, Camera& camera) {
  CLI::Option* near_plane =
      add_number(command, "--near", "N", kLeast, kMost, "The near plane, in the units of depth",
                 [&](double distance) { camera.near_plane = distance; });
  add_number(command, "--far", "F", kLeast, kMost, "The far plane; infinite depth needs none",
             [&](double distance) { camera.far_plane = distance; });
  return near_plane;
}

void add_motion_flags(CLI::App& command, MotionSettings& input) {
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

void add_cuts_flag(CLI::App& command, std::vector<int>& cuts) {
  add_word(command, "--cuts", "N,..", "a frame's number", "Frames that begin a new shot",
           [&](const std::string& word) {
             const std::optional<int> number = parse_number<int>(word);
             if (number) cuts.push_back(*number);
             return number.has_value();
           })
      ->delimiter(',')
      ->take_all();
}

void add_view_flag(CLI::App& command, mf_view& view) {
  add_choice(command, "--view", view, kViews, "Write a picture that shows a wrong convention instead");
}

}  // namespace midframe::tool
