#include "network/frame_network.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/image_overlap.h"

namespace mf {
namespace {

bool has_pixels(ElementType type) {
  return type == ElementType::kFloat32 || type == ElementType::kFloat16 || type == ElementType::kInt8 ||
         type == ElementType::kUint8;
}

size_t height_axis(const Shape& shape, const PictureShape& picture) {
  return shape.size() - (picture.channels_are_last ? 3 : 2);
}

std::vector<std::optional<PictureShape>> find_free_pictures(const Model& model, const Network& network) {
  std::vector<std::optional<PictureShape>> pictures(model.inputs.size());
  for (size_t i = 0; i < pictures.size(); ++i) {
    const Shape& shape = network.inputs()[i].shape;
    const std::optional<PictureShape> picture = picture_shape(shape);
    if (!picture || network.is_fixed(i)) continue;
    const ModelInput& input = model.inputs[i];
    const size_t axis = height_axis(shape, *picture);
    if (!input.has_rank || (input.shape[axis] == kFreeExtent && input.shape[axis + 1] == kFreeExtent))
      pictures[i] = picture;
  }
  return pictures;
}

}  // namespace

struct FrameNetwork::Sized {
  struct Place {
    const Port* port = nullptr;
    int binding = -1;  // -1 for a fixed input.
    int value = -1;
    std::optional<PictureShape> picture;
    // Holds the elements where the job brings an image, or drops an output.
    std::shared_ptr<Buffer> spare;
  };

  Sized(Device& device, std::shared_ptr<Network> planned, const Sized* like)
      : network(std::move(planned)), tiles(list_tiles(network->plan())) {
    const size_t input_count = network->inputs().size();
    const std::vector<PlanValue>& values = network->plan().values;
    int binding = 0;
    for (size_t i = 0; i < input_count + network->outputs().size(); ++i) {
      const bool is_output = i >= input_count;
      Place& place =
          places.emplace_back(is_output ? &network->outputs()[i - input_count] : &network->inputs()[i]);
      if (!is_output && network->is_fixed(i)) continue;
      place.binding = binding++;
      place.value =
          static_cast<int>(std::ranges::find(values, place.binding, &PlanValue::binding) - values.begin());
      const bool was_last =
          like != nullptr && like->places[i].picture && like->places[i].picture->channels_are_last;
      if (has_pixels(place.port->type)) place.picture = picture_shape(place.port->shape, was_last);
      if (is_output || place.picture) place.spare = device.create_buffer(place.port->bytes());
    }
  }

  std::shared_ptr<Network> network;
  std::vector<Tile> tiles;
  std::vector<Place> places;  // The inputs, then the outputs.
};

FrameNetwork::FrameNetwork(const std::shared_ptr<Device>& device, const std::shared_ptr<const Model>& model,
                           const StepOptions& steps, Network& network)
    : network_(network),
      free_pictures_(find_free_pictures(*model, network)),
      own_(std::make_shared<Sized>(*device, std::shared_ptr<Network>(&network, [](Network* /*borrowed*/) {}),
                                   nullptr)),
      given_(own_->places.size()),
      bindings_(network.plan().binding_count),
      plans_(
          // The model is as large as its weights, so it is kept only where it can be needed.
          [this, device, steps,
           kept = std::ranges::any_of(free_pictures_, [](const auto& picture) { return picture.has_value(); })
                      ? model
                      : nullptr](Extent size) {
            return std::make_shared<Sized>(
                *device, std::make_shared<Network>(device, *kept, settings_for(size, steps)), own_.get());
          },
          shape_cache_options(*device)) {
  conversions_.reserve(given_.size());
}

bool FrameNetwork::is_own_size(Extent size) const {
  if (size == Extent{}) return true;
  bool has_free = false;
  for (const std::optional<PictureShape>& picture : free_pictures_) {
    if (picture && picture->extent != size) return false;
    has_free |= picture.has_value();
  }
  const auto has_size = [&](const Sized::Place& place) {
    return place.picture && place.picture->extent == size;
  };
  if (!has_free && std::ranges::none_of(std::span(own_->places).first(free_pictures_.size()), has_size))
    fail(Fault::kInvalidArgument, "no input of the model is an image whose size can be ", size.width, "x",
         size.height);
  return true;
}

NetworkSettings FrameNetwork::settings_for(Extent size, const StepOptions& steps) const {
  NetworkSettings settings{.steps = steps};
  for (size_t i = 0; i < free_pictures_.size(); ++i) {
    GivenTensor& example = settings.examples.emplace_back(network_.inputs()[i]);
    if (network_.is_fixed(i)) example.memory.host = const_cast<std::byte*>(network_.fixed(i).bytes.data());
    if (!free_pictures_[i]) continue;
    const size_t axis = height_axis(example.port.shape, *free_pictures_[i]);
    example.port.shape[axis] = size.height;
    example.port.shape[axis + 1] = size.width;
  }
  return settings;
}

void FrameNetwork::prepare(Extent size, bool waits) {
  if (!is_own_size(size)) plans_.prepare(size, waits);
}

std::shared_ptr<const Network> FrameNetwork::network_for(Extent size) {
  return (is_own_size(size) ? own_ : plans_.get(size))->network;
}

void FrameNetwork::begin_job() { std::ranges::fill(given_, FrameTensor{}); }

FrameTensor& FrameNetwork::tensor(std::string_view name, bool is_output) {
  const std::vector<Port>& ports = is_output ? network_.outputs() : network_.inputs();
  const char* role = is_output ? "output" : "input";
  const auto index = static_cast<size_t>(std::ranges::find(ports, name, &Port::name) - ports.begin());
  if (index == ports.size()) fail(Fault::kInvalidArgument, "the model has no ", role, " '", name, "'");
  if (!is_output && network_.is_fixed(index))
    fail(Fault::kInvalidArgument, "the input '", name, "' is fixed, and must be left out of a recording");
  FrameTensor& given = given_[index + (is_output ? network_.inputs().size() : 0)];
  if (given.is_given()) fail(Fault::kInvalidArgument, "the ", role, " '", name, "' is given twice");
  return given;
}

void FrameNetwork::bind(Sized& sized) {
  conversions_.clear();
  for (size_t i = 0; i < given_.size(); ++i) {
    const Sized::Place& place = sized.places[i];
    const FrameTensor& given = given_[i];
    const Port& port = *place.port;
    if (place.binding < 0) continue;
    if (!given.is_given() && i < free_pictures_.size() && port.bytes() != 0)
      fail(Fault::kInvalidArgument, "the input '", port.name, "' is missing");
    bindings_[place.binding].tensor =
        given.memory.borrowed.handle != 0 ? given.memory : TensorMemory{.buffer = place.spare};
    if (!given.conversion) continue;
    if (!place.picture) {
      fail(Fault::kInvalidArgument, "'", port.name, "' is ", to_string(port.type), " ", to_string(port.shape),
           ", which is not shaped like an image");
    }
    Conversion& conversion = conversions_.emplace_back(*given.conversion);
    conversion.value = place.value;
    conversion.shape = *place.picture;
  }
}

void FrameNetwork::check_overlaps(const Sized& sized) const {
  const auto as_image = [&](size_t i) {
    if (given_[i].conversion) return given_[i].conversion->image;
    const TensorMemory& memory = given_[i].memory;
    return Image{.offset = static_cast<int64_t>(memory.offset),
                 .extent = {static_cast<int>(sized.places[i].port->bytes()), 1},
                 .channels = 1,
                 .type = ElementType::kUint8,
                 .pixel_stride = 1,
                 .borrowed = memory.borrowed};
  };
  for (size_t output = free_pictures_.size(); output < given_.size(); ++output) {
    for (size_t other = 0; other < output; ++other) {
      if (given_[output].is_given() && given_[other].is_given())
        check_apart(sized.places[output].port->name, as_image(output), sized.places[other].port->name,
                    as_image(other));
    }
  }
}

bool FrameNetwork::record(void* commands, const FrameRun& run) {
  std::shared_ptr<Sized> sized = own_;
  if (!is_own_size(run.size)) {
    const bool goes_on = run.first_step != 0 && progress_.sized && run.size == progress_.size;
    sized = goes_on ? progress_.sized : plans_.find(run.size);
  }
  if (run.first_step != 0 && (!sized || sized != progress_.sized || run.first_step != progress_.next_step))
    fail(Fault::kInvalidArgument, "step ", run.first_step, " does not follow the range before, at this size");
  if (!sized) {
    plans_.request(run.size);
    return false;
  }
  const size_t count = sized->network->plan().steps.size();
  const size_t end =
      run.step_count == 0 ? count : run.first_step + std::min(run.step_count, count - run.first_step);
  bind(*sized);
  check_overlaps(*sized);
  Runner& runner = sized->network->runner();
  outcomes_.follow({sized, &runner}, own_->network->step_seconds());
  runner.recorder()->record(commands, {.bindings = bindings_,
                                       .tiles = sized->tiles,
                                       .first_step = static_cast<int>(run.first_step),
                                       .end_step = static_cast<int>(end),
                                       .conversions = conversions_,
                                       .starts_job = run.first_step == 0,
                                       .ends_job = end == count,
                                       .continues_in_scratch = run.first_step != 0,
                                       .profile = run.profile});
  progress_ = end == count ? Progress{} : Progress{sized, run.size, end};
  std::ranges::fill(bindings_, Binding{});
  return true;
}

}  // namespace mf
