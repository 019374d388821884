#pragma once

#include "renderer.h"

namespace midframe::viewer {

// The switches and the timings, and the mouse's hold on the camera and the split. Inside a frame of Dear
// ImGui.
void show_panel(Settings& settings, const Renderer& renderer, const char* device_name, VkExtent2D size);

}  // namespace midframe::viewer
