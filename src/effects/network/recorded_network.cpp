// A network in the host's frames: at any size, with images for tensors, whole or in ranges of steps.
#include <algorithm>

#include "base/error.h"
#include "effects/network/network.h"
#include "runtime/image_overlap.h"

namespace mf {
namespace {

// Unset for a shape that is not an image's. One that could be read either way has its channels first, unless
// told.
std::optional<PictureShape> picture_shape(const Shape& shape, bool prefers_channels_last = false) {
  constexpr int64_t kMostChannels = 4;
  const auto is_side = [](int64_t extent) { return extent >= 1 && extent <= kMaxImageSide; };
  std::span<const int64_t> axes = shape;
  if (axes.size() == 4 && axes[0] == 1) axes = axes.subspan(1);
  if (!std::ranges::all_of(axes, is_side)) return std::nullopt;
  const auto at = [&](size_t axis) { return static_cast<int>(axes[axis]); };
  if (axes.size() == 2) return PictureShape{{at(1), at(0)}};
  if (axes.size() != 3) return std::nullopt;
  if (axes[2] <= kMostChannels && (prefers_channels_last || axes[0] > kMostChannels))
    return PictureShape{{at(1), at(0)}, at(2), true};
  if (axes[0] <= kMostChannels) return PictureShape{{at(2), at(1)}, at(0)};
  return std::nullopt;
}

std::optional<PictureShape> picture_of(const Executable& plan, int binding,
                                       bool prefers_channels_last = false) {
  const ElementType type = plan.plan().values[plan.value_of(binding)].type;
  const bool has_pixels = is_float(type) || is_quantized(type);
  return has_pixels ? picture_shape(plan.shape_of(binding), prefers_channels_last) : std::nullopt;
}

size_t height_axis(const Shape& shape, const PictureShape& picture) {
  return shape.size() - (picture.channels_are_last ? 3 : 2);
}

std::optional<PictureShape> free_picture(const ModelInput& input, const Shape& shape) {
  const std::optional<PictureShape> picture = picture_shape(shape);
  if (!picture || input.is_fixed) return std::nullopt;
  const size_t axis = height_axis(shape, *picture);
  const bool is_free =
      !input.has_rank || (input.shape[axis] == kFreeExtent && input.shape[axis + 1] == kFreeExtent);
  return is_free ? picture : std::nullopt;
}

}  // namespace

// Allocates a buffer for each tensor that a job may give as an image, and each output that it may leave out.
void Network::add_spares(Executable& plan) {
  for (int binding = 0; binding < plan.plan().binding_count; ++binding) {
    if (binding >= plan.plan().input_count || picture_of(plan, binding)) plan.spare(binding);
  }
}

void Network::prepare_for_frames() {
  const auto add = [&](const Port& port) {
    frame_ports_.push_back({&port, picture_of(instance_.first(), static_cast<int>(frame_ports_.size()))});
  };
  for (size_t i = 0; i < inputs().size(); ++i) {
    free_pictures_.push_back(inputs()[i].is_state ? std::nullopt
                                                  : free_picture(model_->inputs[i], inputs()[i].shape));
    if (!is_fixed(i)) add(inputs()[i]);
  }
  std::ranges::for_each(outputs(), add);
  bindings_.resize(frame_ports_.size());
  conversions_.reserve(frame_ports_.size());
  cleared_.reserve(ties_.size());
  copies_.reserve(ties_.size());
}

Extent Network::plan_size(Extent size) const {
  if (size == Extent{}) return {};
  bool has_free = false;
  for (const std::optional<PictureShape>& picture : free_pictures_) {
    if (picture && picture->extent != size) return size;
    has_free |= picture.has_value();
  }
  const auto has_size = [&](const FramePort& input) {
    return input.picture && input.picture->extent == size;
  };
  if (!has_free &&
      std::ranges::none_of(std::span(frame_ports_).first(instance_.first().plan().input_count), has_size))
    fail(Fault::kInvalidArgument, "no input of the model is an image whose size can be ", size.width, "x",
         size.height);
  return {};
}

NetworkSettings Network::settings_for(Extent size) const {
  NetworkSettings settings{.dimensions = ports_.bounds, .ties = ties_};
  for (size_t i = 0; i < inputs().size(); ++i) {
    GivenTensor& example = settings.examples.emplace_back(inputs()[i]);
    if (is_fixed(i)) example.memory.host = const_cast<std::byte*>(ports_.fixed[i]->bytes.data());
    if (size == Extent{} || !free_pictures_[i]) continue;
    const size_t axis = height_axis(example.port.shape, *free_pictures_[i]);
    example.port.shape[axis] = size.height;
    example.port.shape[axis + 1] = size.width;
  }
  return settings;
}

Graph Network::lower_at(Extent size) const {
  Ports sized;
  Graph graph = lower_network(*model_, settings_for(size), sized);
  if (sized.outputs.size() != outputs().size())
    fail(Fault::kUnsupported, "other lengths depend on the data at this size; make a runner for it");
  return graph;
}

std::pair<std::vector<Port>, size_t> Network::outputs_and_step_count(Extent size) {
  const std::shared_ptr<const Executable> plan = instance_.plans().get(plan_size(size));
  std::vector<Port> sized = outputs();
  for (int i = 0; i < std::ssize(sized); ++i) sized[i].shape = plan->shape_of(plan->plan().input_count + i);
  return {std::move(sized), plan->steps().size()};
}

void Network::check_input_bytes(Extent size, size_t input, uint64_t bytes) {
  Port port = inputs()[input];
  if (!is_fixed(input))
    port.shape = instance_.plans().get(plan_size(size))->shape_of(ports_.binding_of(input));
  if (bytes != port.bytes()) {
    fail(Fault::kInvalidArgument, "the input '", port.name, "' has ", bytes / size_of(port.type),
         " elements, but its shape is ", to_string(port.shape));
  }
}

void Network::begin_job() {
  for (FramePort& port : frame_ports_) port.given = {};
}

FrameTensor& Network::tensor(std::string_view name, bool is_output) {
  const std::vector<Port>& ports = is_output ? outputs() : inputs();
  const char* role = is_output ? "output" : "input";
  const auto port = std::ranges::find(ports, name, &Port::name);
  if (port == ports.end()) fail(Fault::kInvalidArgument, "the model has no ", role, " '", name, "'");
  const auto found = std::ranges::find(frame_ports_, &*port, &FramePort::port);
  if (found == frame_ports_.end())
    fail(Fault::kInvalidArgument, "the input '", name, "' is fixed, and must be left out of a recording");
  if (found->given.is_given()) fail(Fault::kInvalidArgument, "the ", role, " '", name, "' is given twice");
  return found->given;
}

void Network::bind_frame(Executable& plan) {
  conversions_.clear();
  cleared_.clear();
  copies_.clear();
  for (int binding = 0; binding < std::ssize(frame_ports_); ++binding) {
    const auto& [port, first_picture, given] = frame_ports_[binding];
    const bool is_input = binding < plan.plan().input_count;
    bindings_[binding].tensor = given.memory;
    if (is_input && !given.is_given() && !port->is_state && port->bytes() != 0) {
      if (lent_.empty() || !lent_[binding])
        fail(Fault::kInvalidArgument, "the input '", port->name, "' is missing");
      bindings_[binding].tensor.buffer = lent_[binding];
    }
    if (given.conversion) {
      const std::optional<PictureShape> picture =
          picture_of(plan, binding, first_picture && first_picture->channels_are_last);
      if (!picture) {
        fail(Fault::kInvalidArgument, "'", port->name, "' is ", to_string(port->type), " ",
             to_string(plan.shape_of(binding)), ", which is not shaped like an image");
      }
      Conversion& conversion = conversions_.emplace_back(*given.conversion);
      conversion.value = plan.value_of(binding);
      conversion.shape = *picture;
    }
    if (port->is_state) {
      bind_frame_state(plan, binding);
    } else if (given.conversion || (!is_input && !given.is_given())) {
      bindings_[binding].tensor.buffer = plan.spare(binding);
    }
  }
}

void Network::bind_frame_state(Executable& plan, int binding) {
  const FrameTensor& given = frame_ports_[binding].given;
  const bool is_input = binding < plan.plan().input_count;
  const bool has_buffer = given.memory.external.handle != 0;
  if (is_input && has_buffer) return;
  bindings_[binding].tensor = {.buffer = state_.buffer(plan, binding)};
  if (element_count(plan.shape_of(binding)) == 0) return;
  if (is_input && !given.is_given() && state_.is_fresh(plan)) cleared_.push_back(binding);
  if (has_buffer) copies_.push_back({plan.value_of(binding), given.memory});
}

void Network::check_frame_overlaps(const Executable& plan) const {
  const auto as_image = [&](int binding) {
    const FrameTensor& given = frame_ports_[binding].given;
    if (given.conversion) return given.conversion->image;
    const auto bytes = static_cast<int64_t>(plan.plan().values[plan.value_of(binding)].tensor_bytes());
    return bytes_as_image(given.memory.external, static_cast<int64_t>(given.memory.offset), bytes);
  };
  for (int output = plan.plan().input_count; output < std::ssize(frame_ports_); ++output) {
    for (int other = 0; other < output; ++other) {
      if (frame_ports_[output].given.is_given() && frame_ports_[other].given.is_given())
        check_apart(frame_ports_[output].port->name, as_image(output), frame_ports_[other].port->name,
                    as_image(other));
    }
  }
}

bool Network::record(gpu::Encoder& commands, const FrameRun& run) {
  const Extent size = plan_size(run.size);
  const std::shared_ptr<Executable> plan = instance_.find(size, run.first_step);
  if (!plan) return false;
  const size_t count = plan->steps().size();
  const size_t end =
      run.step_count == 0 ? count : run.first_step + std::min(run.step_count, count - run.first_step);
  // The bindings must not be the last to hold a plan's spares, whatever fails.
  const auto unbind = [](std::vector<Binding>* bindings) { std::ranges::fill(*bindings, Binding{}); };
  const std::unique_ptr<std::vector<Binding>, decltype(unbind)> unbinder(&bindings_, unbind);
  bind_frame(*plan);
  check_frame_overlaps(*plan);
  instance_.record(commands, plan,
                   {.size = size,
                    .bindings = bindings_,
                    .conversions = conversions_,
                    .profile = run.profile,
                    .cleared = cleared_,
                    .copies = copies_},
                   {static_cast<int>(run.first_step), static_cast<int>(end)});
  state_.use_in(device_->frames()->clock().current);
  if (run.first_step == 0) state_.start_job();
  if (end == count) state_.advance(plan);
  return true;
}

}  // namespace mf
