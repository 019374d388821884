#include <stdexcept>

#include "modes.h"

namespace midframe::viewer {

int run_in_window(const Options& /*options*/) {
  throw std::runtime_error("this viewer was built without GLFW and Dear ImGui; use --headless");
}

}  // namespace midframe::viewer
