// Any model with its shapes fixed. network.cpp has its blocking jobs, and recorded_network.cpp its
// recordings.
#pragma once

#include <optional>
#include <string_view>

#include "effects/network/ports.h"
#include "runtime/instance.h"

namespace mf {

struct NetworkJob {
  std::vector<GivenTensor> inputs;
  std::vector<GivenTensor> outputs;
  bool profile = false;
  std::function<bool(double)> keep_going = [](double) { return true; };
};

// What a recording brings for one input or output: borrowed memory, a borrowed image, or neither.
struct FrameTensor {
  TensorMemory memory;
  std::optional<Conversion> conversion;  // Its value and shape are filled in here.

  [[nodiscard]] bool is_given() const { return conversion || memory.external.handle != 0; }
};

struct FrameRun {
  Extent size;  // Empty for the shapes that the network was made with.
  size_t first_step = 0;
  size_t step_count = 0;  // 0: all that remain.
  bool profile = false;
};

// One job at a time.
class Network {
 public:
  Network(const std::shared_ptr<Device>& device, const std::shared_ptr<const Model>& model,
          const NetworkSettings& settings);

  // Checks every tensor before any work starts.
  RunReport run(const NetworkJob& job);

  // On a device that has frames. These two may be called from any thread.
  void prepare(Extent size, bool waits) { instance_.plans().prepare(plan_size(size), waits); }
  std::pair<std::vector<Port>, size_t> outputs_and_step_count(Extent size);
  // A job is begun, given its tensors, and recorded. While there is no plan for its size, that does nothing
  // and returns false.
  void begin_job();
  FrameTensor& tensor(std::string_view name, bool is_output);
  [[nodiscard]] bool record(gpu::Encoder& commands, const FrameRun& run);

  [[nodiscard]] const std::vector<Port>& inputs() const { return ports_.inputs; }
  [[nodiscard]] const std::vector<Port>& outputs() const { return ports_.outputs; }
  [[nodiscard]] bool is_fixed(size_t input) const { return ports_.fixed[input] != nullptr; }
  [[nodiscard]] Instance& instance() { return instance_; }

 private:
  // An input or an output that is not fixed, by its binding.
  struct FramePort {
    const Port* port = nullptr;
    std::optional<PictureShape> picture;  // At the first size.
    FrameTensor given;
  };

  std::vector<Binding> bind(const NetworkJob& job);

  void prepare_for_frames();
  static void add_spares(Executable& plan);
  // Empty for the shapes that the network was made with.
  [[nodiscard]] Extent plan_size(Extent size) const;
  [[nodiscard]] NetworkSettings settings_for(Extent size) const;
  void bind_frame(Executable& plan);
  void check_frame_overlaps(const Executable& plan) const;

  std::shared_ptr<const Model> model_;
  Ports ports_;
  // For each input, its shape as an image if its height and width are free.
  std::vector<std::optional<PictureShape>> free_pictures_;
  std::vector<FramePort> frame_ports_;
  std::vector<Binding> bindings_;
  std::vector<Conversion> conversions_;
  Instance instance_;  // Last, since its thread uses the members above.
};

}  // namespace mf
