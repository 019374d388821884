#include "upscale_flags.h"

#include <limits>
#include <numbers>

#include "motion_flags.h"

namespace midframe::tool {
namespace {

constexpr Named<mf_precision> kHistories[] = {{"fp16", MF_PRECISION_FP16}, {"fp32", MF_PRECISION_FP32}};
// Narrower than a 700 mm lens, so an angle below this is most likely in radians.
constexpr double kLeastDegrees = 2;
constexpr double kMostDegrees = 179;

void add_camera(CLI::App& command, UpscaleRequest& request) {
  Camera& camera = request.input.camera;
  command.option_defaults()->group("CAMERA");
  add_plane_flags(command, camera)->required();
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
  add_cuts_flag(command, request.cuts);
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
  add_motion_flags(command, input);
}

}  // namespace

void add_upscale_flags(CLI::App& command, UpscaleRequest& request) {
  command.option_defaults()->group("OUTPUT");
  CLI::Option* scale = add_number(command, "--scale", "X", 1.0, 2.0, "From 1 to 2; 2 by default",
                                  [&](double ratio) { request.scale = ratio; });
  add_size(command, request.size, "Of the output, in place of --scale")->excludes(scale);
  add_view_flag(command, request.view);
  add_choice(command, "--history", request.history, kHistories,
             "The precision of the history; fp16 by default");
  add_camera(command, request);
  add_jitter(command, request);
  add_passes(command, request.input);
}

}  // namespace midframe::tool
