#pragma once

#include <midframe/vulkan.h>

#include <optional>
#include <string>

namespace midframe::viewer {

// It circles the scene's middle. Angles are in radians.
struct OrbitCamera {
  float yaw = 0.35F;
  float pitch = 0.3F;
  float distance = 7.5F;
};

// What the user can change while the viewer runs.
struct Settings {
  OrbitCamera camera;
  bool turns = true;
  int samples = 1;
  bool denoises = true;
  bool is_temporal = false;
  mf_quality quality = MF_QUALITY_HIGH;
  bool upscales = true;
  mf_upscale_view view = MF_VIEW_RESULT;
  float split = 0.5F;  // The share of the width that shows what was traced.
  bool profiles = false;
};

struct Options {
  Settings settings;
  VkExtent2D size{1280, 720};
  int frames = 0;  // 0: until the window is closed.
  std::string model;
  std::string output;
  bool validates = false;
  std::optional<size_t> device;
};

}  // namespace midframe::viewer
