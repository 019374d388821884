// Any model with its shapes fixed. network.cpp has its blocking jobs, and recorded_network.cpp its
// recordings.
#pragma once

#include <optional>
#include <string_view>

#include "effects/network/overflow.h"
#include "effects/network/ports.h"
#include "effects/network/state.h"
#include "runtime/instance.h"

namespace mf {

struct NetworkJob {
  std::vector<GivenTensor> inputs;
  std::vector<GivenTensor> outputs;
  bool profile = false;
  std::function<bool(double)> keep_going = [](double) { return true; };
};

struct NetworkReport {
  double device_seconds = 0;
  std::vector<Shape> shapes;  // The true one of each output.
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
  NetworkReport run(const NetworkJob& job);

  [[nodiscard]] TiedState& state() { return state_; }
  [[nodiscard]] History history() { return state_.history(instance_.plans().pinned()[0]); }

  // Whether NaN or infinity in an output may be the fault of fp16.
  [[nodiscard]] bool uses_halves() const { return uses_halves_; }
  // A network that takes this one's inputs at a size, and gives the sums of overflow.h. Its recordings read
  // the state that this one's latest job read.
  [[nodiscard]] std::shared_ptr<Network> make_probe(bool is_wide, Extent size = {});
  [[nodiscard]] const std::vector<std::string>& probed_steps() const { return ports_.probed_steps; }

  // On a device that has frames. These three may be called from any thread.
  void prepare(Extent size, bool waits) { instance_.plans().prepare(plan_size(size), waits); }
  std::pair<std::vector<Port>, size_t> outputs_and_step_count(Extent size);
  // Fails unless the input has this many bytes at that size.
  void check_input_bytes(Extent size, size_t input, uint64_t bytes);
  // A job is begun, given its tensors, and recorded. While there is no plan for its size, that does nothing
  // and returns false.
  void begin_job();
  FrameTensor& tensor(std::string_view name, bool is_output);
  [[nodiscard]] bool record(gpu::Encoder& commands, const FrameRun& run);

  [[nodiscard]] const std::vector<Port>& inputs() const { return ports_.inputs; }
  [[nodiscard]] const std::vector<Port>& outputs() const { return ports_.outputs; }
  [[nodiscard]] const Complaints& complaints() const { return ports_.complaints; }
  [[nodiscard]] bool is_fixed(size_t input) const { return ports_.fixed[input] != nullptr; }
  [[nodiscard]] Instance& instance() { return instance_; }

 private:
  // An input or an output that is not fixed, by its binding.
  struct FramePort {
    const Port* port = nullptr;
    std::optional<PictureShape> picture;  // At the first size.
    FrameTensor given;
  };

  // A blocking job, with the memory of each tensor that the plan binds.
  struct BoundJob {
    std::vector<GivenTensor> inputs;
    std::vector<GivenTensor> outputs;
    std::vector<const GivenTensor*> wanted;    // For each output: where the caller wants it, or null.
    std::vector<std::vector<std::byte>> held;  // Host memory that the caller did not bring.
  };

  void bind_inputs(const NetworkJob& job, BoundJob& bound);
  void bind_outputs(const NetworkJob& job, BoundJob& bound);
  void check_overflow(const BoundJob& bound, const std::function<bool(double)>& keep_going);

  void prepare_for_frames();
  static void add_spares(Executable& plan);
  // Empty for the shapes that the network was made with.
  [[nodiscard]] Extent plan_size(Extent size) const;
  [[nodiscard]] NetworkSettings settings_for(Extent size) const;
  [[nodiscard]] Graph lower_at(Extent size) const;
  void bind_frame(Executable& plan);
  void bind_frame_state(Executable& plan, int binding);
  void check_frame_overlaps(const Executable& plan) const;

  std::shared_ptr<Device> device_;
  std::shared_ptr<const Model> model_;
  StepOptions step_options_;
  std::vector<Tie> ties_;
  Ports ports_;
  TiedState state_{ports_.tied};
  bool uses_halves_ = false;
  std::optional<OutputSums> output_sums_;
  std::shared_ptr<Network> wide_probe_;        // Kept once the model has given NaN or infinity of its own.
  std::vector<float> own_sums_;                // Those of the latest run, if it gave infinities of its own.
  std::vector<std::shared_ptr<Buffer>> lent_;  // In a probe: for each binding, the other network's state.
  // For each input, its shape as an image if its height and width are free.
  std::vector<std::optional<PictureShape>> free_pictures_;
  std::vector<FramePort> frame_ports_;
  std::vector<Binding> bindings_;
  std::vector<Conversion> conversions_;
  std::vector<int> cleared_;
  std::vector<TensorCopy> copies_;
  Instance instance_;  // Last, since its thread uses the members above.
};

}  // namespace mf
