// The upscaler's jobs: their checks, and how they bind to its graph.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "effects/upscale/frame.h"
#include "import/model.h"
#include "runtime/instance.h"

namespace mf {

struct UpscaleSettings {
  Extent output;
  Extent max_render;
  Extent min_render;  // That is worth a network of its own.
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

// What an upscaler keeps of earlier frames. The state has the same layout on every device.
struct UpscaleHistory {
  std::shared_ptr<const Buffer> state;
  nss::Axes axes;
};

// One job at a time.
class Upscaler {
 public:
  Upscaler(const std::shared_ptr<Device>& device, const Model& model, const UpscaleSettings& settings);

  RunReport run(const UpscaleJob& job);
  // On a device of the host's, with borrowed images. `exposure` takes the place of the automatic one.
  void record(gpu::Encoder& commands, const UpscaleJob& job, const std::optional<Image>& exposure);

  // Nothing before the first frame. It holds until a later job succeeds, even if this upscaler goes.
  [[nodiscard]] std::optional<UpscaleHistory> history() const;
  // Goes on from the history of an upscaler with the same settings, on any device.
  void take_over(const UpscaleHistory& history);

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
