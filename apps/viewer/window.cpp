#include <vulkan/vulkan_core.h>
// After Vulkan's header, GLFW's declares its Vulkan functions.
#define GLFW_INCLUDE_NONE
#include <GLFW/glfw3.h>
#include <imgui.h>
#include <imgui_impl_glfw.h>
#include <imgui_impl_vulkan.h>

#include <algorithm>
#include <stdexcept>

#include "modes.h"
#include "panel.h"
#include "swapchain.h"

namespace midframe::viewer {
namespace {

[[noreturn]] void fail_with_glfw() {
  const char* cause = nullptr;
  glfwGetError(&cause);
  throw std::runtime_error(
      "could not open a window: " + std::string(cause != nullptr ? cause : "unknown cause") +
      "; --headless needs none");
}

std::shared_ptr<GLFWwindow> open_window(VkExtent2D size) {
  glfwInitVulkanLoader(vkGetInstanceProcAddr);
  if (glfwInit() == GLFW_FALSE) fail_with_glfw();
  glfwWindowHint(GLFW_CLIENT_API, GLFW_NO_API);
  GLFWwindow* window = glfwCreateWindow(static_cast<int>(size.width), static_cast<int>(size.height),
                                        "Midframe", nullptr, nullptr);
  if (window == nullptr) fail_with_glfw();
  return {window, [](GLFWwindow* /*all*/) { glfwTerminate(); }};
}

VkExtent2D size_of(GLFWwindow* window) {
  int width = 0;
  int height = 0;
  glfwGetFramebufferSize(window, &width, &height);
  return {static_cast<uint32_t>(width), static_cast<uint32_t>(height)};
}

// With room for the whole display, dragging the window's edge never waits for a denoiser.
VkExtent2D largest_size(GLFWwindow* window) {
  const VkExtent2D size = size_of(window);
  GLFWmonitor* monitor = glfwGetPrimaryMonitor();
  const GLFWvidmode* mode = monitor != nullptr ? glfwGetVideoMode(monitor) : nullptr;
  if (mode == nullptr) return size;
  return {std::max<uint32_t>(size.width, mode->width), std::max<uint32_t>(size.height, mode->height)};
}

class Overlay {
 public:
  Overlay(const host::Gpu& gpu, GLFWwindow* window, VkRenderPass render_pass) : gpu_(gpu) {
    ImGui::CreateContext();
    ImGui::GetIO().IniFilename = nullptr;
    ImGui_ImplGlfw_InitForVulkan(window, true);
    ImGui_ImplVulkan_InitInfo info{};
    info.ApiVersion = VK_API_VERSION_1_2;
    info.Instance = gpu.instance();
    info.PhysicalDevice = gpu.physical_device();
    info.Device = gpu.device();
    info.QueueFamily = gpu.queue_family();
    info.Queue = gpu.queue();
    info.DescriptorPoolSize = 16;  // Only the font has a texture; this is above the least that is allowed.
    info.MinImageCount = 2;
    info.ImageCount = host::FrameRing::kFramesInFlight;
    info.PipelineInfoMain.RenderPass = render_pass;
    ImGui_ImplVulkan_Init(&info);
  }
  ~Overlay() {
    vkDeviceWaitIdle(gpu_.device());
    ImGui_ImplVulkan_Shutdown();
    ImGui_ImplGlfw_Shutdown();
    ImGui::DestroyContext();
  }
  Overlay(const Overlay&) = delete;
  Overlay& operator=(const Overlay&) = delete;

 private:
  const host::Gpu& gpu_;
};

void show(const host::Gpu& gpu, GLFWwindow* window, const Options& options) {
  VkSurfaceKHR handle = VK_NULL_HANDLE;
  host::check(glfwCreateWindowSurface(gpu.instance(), window, nullptr, &handle), "reach the window");
  const host::Object<VkSurfaceKHR> surface(
      handle, [&](VkSurfaceKHR object) { vkDestroySurfaceKHR(gpu.instance(), object, nullptr); });
  Renderer renderer(gpu, options.model, largest_size(window));
  Swapchain swapchain(gpu, handle);
  const Overlay overlay(gpu, window, swapchain.render_pass());

  Settings settings = options.settings;
  for (int frame = 0;
       glfwWindowShouldClose(window) == GLFW_FALSE && (options.frames == 0 || frame < options.frames);) {
    glfwPollEvents();
    if (!swapchain.acquire(size_of(window))) {
      glfwWaitEventsTimeout(0.1);
      continue;
    }
    ImGui_ImplVulkan_NewFrame();
    ImGui_ImplGlfw_NewFrame();
    ImGui::NewFrame();
    show_panel(settings, renderer, gpu.properties().deviceName, swapchain.size());
    if (ImGui::IsKeyPressed(ImGuiKey_Escape)) glfwSetWindowShouldClose(window, GLFW_TRUE);
    ImGui::Render();
    VkCommandBuffer commands = renderer.record(settings, swapchain.size());
    swapchain.present(renderer.frames(), commands, renderer.screen(),
                      [&] { ImGui_ImplVulkan_RenderDrawData(ImGui::GetDrawData(), commands); });
    ++frame;
  }
}

}  // namespace

int run_in_window(const Options& options) {
  const std::shared_ptr<GLFWwindow> window = open_window(options.size);
  uint32_t count = 0;
  const char** extensions = glfwGetRequiredInstanceExtensions(&count);
  if (extensions == nullptr) fail_with_glfw();
  const host::Gpu gpu({.number = options.device,
                       .validates = options.validates,
                       .instance_extensions = {extensions, extensions + count},
                       .device_extensions = {VK_KHR_SWAPCHAIN_EXTENSION_NAME}});
  show(gpu, window.get(), options);
  return gpu.validation_messages();
}

}  // namespace midframe::viewer
