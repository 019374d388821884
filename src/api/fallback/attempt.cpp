#include "api/fallback/attempt.h"

#include <cmath>
#include <utility>

namespace mf::api {

std::byte* Attempt::reach(std::shared_ptr<Buffer>& buffer, const Footprint& footprint, bool is_output) {
  const auto mirrored = std::static_pointer_cast<MirroredBuffer>(buffer);
  buffer = is_on_gpu_ ? mirrored->on_gpu() : nullptr;
  if (is_output) outputs_.push_back({mirrored, footprint, buffer});
  return buffer ? nullptr : mirrored->leave_gpu(is_output ? Footprint{} : footprint);
}

void Attempt::reach(TensorMemory& tensor, uint64_t bytes, bool is_output) {
  if (!tensor.buffer) return;
  const auto begin = static_cast<size_t>(tensor.offset);
  if (std::byte* mirror = reach(tensor.buffer, {begin, begin + static_cast<size_t>(bytes)}, is_output))
    tensor.host = mirror + std::exchange(tensor.offset, 0);
}

void Attempt::reads(Image& image) {
  if (image.buffer) image.host = reach(image.buffer, Footprint::of(image), false);
}

void Attempt::writes(Image& image, int channels) {
  if (!image.buffer) return;
  Image written = image;
  written.channels = channels;
  image.host = reach(image.buffer, Footprint::of(written), true);
}

void Attempt::reports_to(std::function<bool(double)>& keep_going) {
  keep_going = [&progress = progress_, start = progress_, listener = std::move(keep_going)](double fraction) {
    progress = fraction < 1 ? std::min(std::lerp(start, 1.0, fraction), std::nextafter(1.0, 0.0)) : 1;
    return listener(progress);
  };
}

void Attempt::note_results() const {
  for (const Output& output : outputs_) output.buffer->note_result(output.footprint, output.gpu);
}

}  // namespace mf::api
