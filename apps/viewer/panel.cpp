#include "panel.h"

#include <imgui.h>

#include <algorithm>
#include <cmath>

namespace midframe::viewer {
namespace {

template <class Enum>
void choose(const char* label, Enum& value, const char* names) {
  int number = value;
  ImGui::Combo(label, &number, names);
  value = static_cast<Enum>(number);
}

void move_camera(Settings& settings) {
  constexpr float kRadiansAPixel = 0.005F;
  constexpr float kRadiansASecond = 0.15F;
  // On a software GPU the scene should still move in small steps.
  constexpr float kLongestStep = 0.04F;
  const ImGuiIO& io = ImGui::GetIO();
  OrbitCamera& camera = settings.camera;
  const bool is_dragged = !io.WantCaptureMouse && io.MouseDown[ImGuiMouseButton_Left];
  if (settings.turns && !is_dragged) camera.yaw += kRadiansASecond * std::min(io.DeltaTime, kLongestStep);
  if (io.WantCaptureMouse) return;
  if (is_dragged) {
    camera.yaw -= kRadiansAPixel * io.MouseDelta.x;
    camera.pitch = std::clamp(camera.pitch + kRadiansAPixel * io.MouseDelta.y, 0.0F, 1.5F);
  }
  camera.distance = std::clamp(camera.distance * std::pow(0.9F, io.MouseWheel), 4.5F, 30.0F);
  if (io.MouseDown[ImGuiMouseButton_Right])
    settings.split = std::clamp(io.MousePos.x / io.DisplaySize.x, 0.0F, 1.0F);
}

void show_switches(Settings& settings, bool has_model) {
  ImGui::SliderInt("samples", &settings.samples, 1, 64, "%d",
                   ImGuiSliderFlags_Logarithmic | ImGuiSliderFlags_AlwaysClamp);
  ImGui::SliderFloat("split", &settings.split, 0, 1, "%.2f", ImGuiSliderFlags_AlwaysClamp);
  ImGui::Checkbox("turn", &settings.turns);
  ImGui::SameLine();
  ImGui::Checkbox("denoise", &settings.denoises);
  ImGui::SameLine();
  ImGui::Checkbox("temporal", &settings.is_temporal);
  ImGui::SameLine();
  ImGui::BeginDisabled(!has_model);
  ImGui::Checkbox("upscale", &settings.upscales);
  ImGui::EndDisabled();
  ImGui::BeginDisabled(!has_model && !settings.is_temporal);
  choose("view", settings.view, "result\0motion\0disocclusion\0blend\0mismatch\0");
  ImGui::EndDisabled();
  choose("quality", settings.quality, "high\0balanced\0fast\0");
  if (!has_model) ImGui::TextDisabled("To upscale, give --model FILE.vgf");
}

void show_times(Settings& settings, const Renderer& renderer) {
  for (size_t stage = 0; stage < kStageNames.size(); ++stage)
    ImGui::Text("%-9s %9.2f ms", kStageNames.at(stage), 1000 * renderer.stage_seconds().at(stage));
  ImGui::Text("recording %9.2f ms of CPU", 1000 * renderer.recording_seconds());
  ImGui::Text("memory    %9.1f MB", static_cast<double>(renderer.effects().memory_bytes()) / 1e6);
  settings.profiles = ImGui::CollapsingHeader("steps");
  if (!settings.profiles) return;
  for (const StepTime& step : renderer.effects().step_times())
    ImGui::Text("%9.3f ms  %s", 1000 * step.seconds, step.name.c_str());
}

void show_capabilities(const Device& device) {
  if (!ImGui::CollapsingHeader("capabilities")) return;
  for (const mf_capability& capability : device.capabilities()) {
    ImGui::Text("%s: %s", capability.name, capability.is_available != 0 ? "yes" : capability.reason);
  }
}

}  // namespace

void show_panel(Settings& settings, const Renderer& renderer, const char* device_name, VkExtent2D size) {
  move_camera(settings);
  ImGui::SetNextWindowPos({10, 10}, ImGuiCond_FirstUseEver);
  if (ImGui::Begin("Midframe", nullptr, ImGuiWindowFlags_AlwaysAutoResize)) {
    const VkExtent2D traced = render_size_for(size);
    ImGui::TextUnformatted(device_name);
    ImGui::Text("%ux%u, traced at %ux%u", size.width, size.height, traced.width, traced.height);
    ImGui::PushItemWidth(ImGui::GetFontSize() * 12);
    show_switches(settings, renderer.effects().has_model());
    ImGui::PopItemWidth();
    ImGui::Separator();
    show_times(settings, renderer);
    show_capabilities(renderer.effects().device());
  }
  ImGui::End();
}

}  // namespace midframe::viewer
