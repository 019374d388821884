// The denoise graph, planned for one size and bound to a device.
#pragma once

#include <memory>
#include <vector>

#include "denoise/settings.h"
#include "runtime/slicer.h"

namespace mf {

// For one thread at a time.
class SizedDenoise {
 public:
  SizedDenoise(Device& device, const DenoiseSettings& settings);

  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] Runner& runner() const { return *runner_; }
  [[nodiscard]] Slicer& slicer() { return slicer_; }
  // The size that it was made for.
  [[nodiscard]] Extent size() const { return size_; }
  // Unless a network has steps on tensors, whose kernels are chosen for their shapes.
  [[nodiscard]] bool can_shrink() const { return can_shrink_; }
  [[nodiscard]] bool serves(Extent size) const;

  // Kernels take sizes as parameters, and a smaller image needs no more of any place. So only the values'
  // extents change, and nothing is allocated.
  void resize(Extent size);
  // All of the job, at the present size.
  [[nodiscard]] std::span<const Tile> tiles() const { return tiles_; }

 private:
  void resize_stage(int index, Extent size, int padding_multiple);

  std::shared_ptr<Plan> plan_;
  Extent size_;
  int main_padding_multiple_;
  bool can_shrink_;
  std::vector<Extent> planned_extents_;
  std::vector<Tile> tiles_;
  Slicer slicer_;
  std::unique_ptr<Runner> runner_;
};

}  // namespace mf
