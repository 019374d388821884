// Neural Super Sampling planned for one device, with the state between its frames.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "formats/model.h"
#include "runtime/device.h"
#include "runtime/outcome_log.h"
#include "runtime/profile.h"
#include "upscale/frame.h"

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

// One job at a time.
class Upscaler {
 public:
  // The whole job for frames up to one size.
  struct Level {
    Extent size;
    std::shared_ptr<const Plan> plan;
    std::shared_ptr<Runner> runner;
    std::vector<Tile> tiles;
    std::vector<StepProfile> steps;
    std::vector<double> step_seconds;
  };

  Upscaler(const std::shared_ptr<Device>& device, const Model& model, const UpscaleSettings& settings);

  RunReport run(const UpscaleJob& job);
  // On a device of the host's, with borrowed images. `exposure` takes the place of the automatic one.
  void record(void* commands, const UpscaleJob& job, const std::optional<Image>& exposure);
  OutcomeLog& outcomes() { return outcomes_; }

  [[nodiscard]] const UpscaleSettings& settings() const { return settings_; }
  [[nodiscard]] uint64_t memory_bytes() const;
  // That of the latest job, or else the largest.
  [[nodiscard]] const Level& level() const { return levels_[level_]; }

 private:
  // Checks the job, and sets level_ and bindings_ for it. Allocates nothing.
  void bind(const UpscaleJob& job);
  // Makes the job that was bound the previous frame.
  void advance();

  UpscaleSettings settings_;
  std::vector<Level> levels_;  // The largest first.
  size_t level_ = 0;
  std::vector<Binding> bindings_;
  std::optional<nss::Axes> previous_;
  OutcomeLog outcomes_;
};

}  // namespace mf
