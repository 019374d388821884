// A job's images and tensors as descriptors. Blocking runs and recordings both come through here.
#pragma once

#include <vector>

#include "backends/gpu/hal.h"
#include "runtime/recorder.h"

namespace mf::gpu {

// Allocates nothing after construction.
class JobBindings {
 public:
  struct Converted {
    Image image;  // With its offset counted as in bindings().
    Descriptor descriptor;
  };

  JobBindings(const Hal& hal, const Plan& plan, size_t most_conversions);

  // Everything is in the device's buffers or the host's. Fails, naming the image or tensor, on one that the
  // device cannot use.
  void take(std::span<const Binding> bindings, std::span<const Conversion> conversions);
  // For tests: lets each range go on past its end. Drivers drop writes beyond a range, which would hide them.
  void expose_guards(std::span<const Binding> bindings);

  // These three are for a recording's tensors, once they have been taken.
  void clear(Encoder& encoder, std::span<const int> bindings) const;
  // Fails, naming the tensor, on a buffer that is too short.
  [[nodiscard]] BufferView target_of(const TensorCopy& copy) const;
  // After a barrier.
  void copy(Encoder& encoder, std::span<const TensorCopy> copies) const;

  // As taken, but holding no buffer, and with each image's offset counted from the start of its descriptor.
  [[nodiscard]] std::span<const Binding> bindings() const { return bindings_; }
  [[nodiscard]] const Descriptor& descriptor(int binding) const { return descriptors_[binding]; }
  [[nodiscard]] const Converted& converted(size_t conversion) const { return converted_[conversion]; }

 private:
  [[nodiscard]] Descriptor take_image(Image& image, const std::string& name) const;
  [[nodiscard]] Descriptor take_tensor(TensorMemory& tensor, const PlanValue& value) const;
  void check_apart(const Step& step) const;

  const Hal& hal_;
  const Plan& plan_;
  std::vector<const PlanValue*> bound_values_;
  std::vector<const Step*> writers_;  // Of outputs, where a dispatch may not read and write one resource.
  std::vector<Binding> bindings_;
  std::vector<Descriptor> descriptors_;
  std::vector<Converted> converted_;
};

// The start and the length of the range to bind for an image in a buffer. Fails, with `name`, if that is too
// long.
std::pair<uint64_t, uint64_t> range_of(const Image& image, const Target& target, const std::string& name);

}  // namespace mf::gpu
