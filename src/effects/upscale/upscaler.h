// The upscaler's jobs: their checks, and how they bind to its graph.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "effects/upscale/frame.h"
#include "import/model.h"
#include "runtime/history.h"
#include "runtime/instance.h"

namespace mf {

struct UpscaleSettings {
  Extent output;
  Extent max_render;
  Extent min_render;  // The smallest size that gets a network of its own.
  ElementType history = ElementType::kFloat16;
};

struct UpscaleJob {
  Image color;
  Image depth;
  Image motion;
  Image output;
  UpscaleFrame frame;
  bool profile = false;
};

// One job at a time.
class Upscaler {
 public:
  Upscaler(const std::shared_ptr<Device>& device, const Model& model, const UpscaleSettings& settings);

  RunReport run(const UpscaleJob& job);
  // On a device of the host's, with borrowed images. `exposure` takes the place of the automatic one.
  void record(gpu::Encoder& commands, const UpscaleJob& job, const std::optional<Image>& exposure);

  [[nodiscard]] History history();

  [[nodiscard]] const UpscaleSettings& settings() const { return settings_; }
  [[nodiscard]] Instance& instance() { return instance_; }

 private:
  // Checks the job, and sets bindings_ for it. Allocates nothing.
  void bind(const UpscaleJob& job);
  // Makes the job that was bound the previous frame.
  void advance();

  UpscaleSettings settings_;
  Instance instance_;
  std::vector<Binding> bindings_;
  std::optional<nss::Axes> previous_;
};

}  // namespace mf
