#include <deque>

#include "api/boundary.h"
#include "api/effects.h"
#include "api/jobs.h"
#include "base/arithmetic.h"

using namespace mf;
using namespace mf::api;

namespace {

// The network may be made again after the caller's examples have gone, so this keeps the fixed inputs'
// elements.
UntypedMovable::Make network_maker(const std::shared_ptr<const Model>& model, NetworkSettings settings) {
  const auto elements = std::make_shared<std::deque<std::vector<std::byte>>>();
  for (GivenTensor& example : settings.examples) {
    const auto input = std::ranges::find(model->inputs, example.port.name, &ModelInput::name);
    const bool is_kept = input != model->inputs.end() && input->is_fixed && has_memory(example);
    example.memory = {.host = is_kept ? elements->emplace_back(read_elements(example)).data() : nullptr};
  }
  return [model, settings, elements](const std::shared_ptr<Device>& on, int halvings) {
    NetworkSettings adapted = settings;
    adapted.memory_halvings = halvings;
    return std::make_shared<Network>(on, model, adapted);
  };
}

TensorMemory read_memory(const mf_tensor& given, const Port& port, const Device& device) {
  if (given.data != nullptr && given.buffer != nullptr)
    fail(Fault::kInvalidArgument, "only one of data and buffer may be set");
  if (given.data == nullptr && given.buffer == nullptr) return {};
  if (given.bytes != port.bytes()) {
    fail(Fault::kInvalidArgument, "it has ", given.bytes, " bytes, but ", to_string(port.type), " ",
         to_string(port.shape), " needs ", port.bytes());
  }
  if (given.buffer == nullptr) {
    std::byte* start = static_cast<std::byte*>(given.data) + given.offset;
    if (reinterpret_cast<uintptr_t>(start) % size_of(port.type) != 0)
      fail(Fault::kInvalidArgument, "its data must be aligned to ", size_of(port.type), " bytes");
    return {.host = start};
  }
  const std::shared_ptr<Buffer>& buffer = given.buffer->buffer;
  if (required(given.buffer, "buffer").device.get() != &device)
    fail(Fault::kInvalidArgument, "its buffer belongs to another device");
  if (given.offset % kTensorAlignment != 0)
    fail(Fault::kInvalidArgument, "its offset must be aligned to ", kTensorAlignment, " bytes, but is ",
         given.offset);
  if (given.offset > buffer->size() || given.bytes > buffer->size() - given.offset) {
    fail(Fault::kInvalidArgument, given.bytes, " bytes at offset ", given.offset, " exceed the buffer's ",
         buffer->size());
  }
  return {.buffer = buffer, .offset = given.offset};
}

GivenTensor read_tensor(const mf_tensor& given, const Device& device) {
  const std::string name = required_text(given.name, "a tensor's name");
  return naming_failures("the tensor '" + name + "'", [&] {
    if (given.rank < 0 || given.rank > MF_MAX_RANK)
      fail(Fault::kInvalidArgument, "its rank is ", given.rank, ", but must be 0 to ", MF_MAX_RANK);
    const Port port{name, read_type(given.type, "its type"), {given.extents, given.extents + given.rank}};
    int64_t span = 1;
    for (const int64_t extent : port.shape) {
      if (extent < 0)
        fail(Fault::kInvalidArgument, "its shape ", to_string(port.shape), " has a negative extent");
      span = checked_product(span, std::max<int64_t>(extent, 1), Fault::kInvalidArgument);
    }
    return GivenTensor{port, read_memory(given, port, device)};
  });
}

std::vector<GivenTensor> read_tensors(const mf_tensor* first, size_t count, const char* name,
                                      const Device& device) {
  std::vector<GivenTensor> tensors;
  // NOLINTNEXTLINE(performance-inefficient-vector-operation): the count is not yet checked.
  for (size_t i = 0; i < count; ++i) tensors.push_back(read_tensor(read_struct_at(first, i, name), device));
  return tensors;
}

NetworkSettings read_settings(const mf_runner_options& given, const Device& device) {
  static_assert(static_cast<int>(Precision::kFp16Weights) == MF_PRECISION_FP16_WEIGHTS);
  if ((given.flags & ~uint32_t{MF_RUNNER_NO_PASSES}) != 0)
    fail(Fault::kInvalidArgument, "the runner flags ", given.flags, " include unknown bits");
  NetworkSettings settings{
      .steps = {(given.flags & MF_RUNNER_NO_PASSES) == 0,
                static_cast<Precision>(read_enum(given.precision, MF_PRECISION_FP16_WEIGHTS, "precision"))},
      .examples = read_tensors(given.inputs, given.input_count, "options.inputs", device)};
  for (const mf_dimension& dimension :
       read_array(given.dimensions, given.dimension_count, "options.dimensions")) {
    const std::string name = required_text(dimension.name, "a dimension's name");
    if (!settings.dimensions.emplace(name, dimension.extent).second)
      fail(Fault::kInvalidArgument, "the dimension '", name, "' is given twice");
  }
  for (const mf_state& state : read_array(given.states, given.state_count, "options.states")) {
    settings.ties.push_back(
        {required_text(state.output, "a state's output"), required_text(state.input, "a state's input")});
  }
  return settings;
}

mf_tensor_info describe_port(const mf_runner& runner, const Port& port, const Shape& shape) {
  mf_tensor_info info{.name = runner.network.lasting(port.name.c_str()),
                      .type = public_type(port.type),
                      .rank = static_cast<int32_t>(shape.size()),
                      .bytes = static_cast<size_t>(Port{.type = port.type, .shape = shape}.bytes()),
                      .is_state = port.is_state ? 1 : 0,
                      .is_count = port.is_count ? 1 : 0};
  std::ranges::copy(shape, info.extents);
  std::ranges::fill(info.extent_names, "");
  return info;
}

}  // namespace

mf_runner::mf_runner(const mf_device& opened, const std::shared_ptr<const Model>& model,
                     const NetworkSettings& settings)
    : mf_runner(opened, network_maker(model, settings)) {}

mf_tensor_info mf::api::describe_output(const mf_runner& runner, size_t index, const Shape& shape) {
  const std::shared_ptr<Network> network = runner.network.get();
  const std::vector<Port>& outputs = network->outputs();
  mf_tensor_info info = describe_port(runner, outputs[index], shape);
  for (const auto& [axis, count] : outputs[index].lengths)
    info.extent_names[axis] = runner.network.lasting(outputs[count].name.c_str());
  return info;
}

mf_status mf_runner_create(mf_device* device, const mf_model* model, const mf_runner_options* options,
                           mf_runner** runner) {
  return create_handle(runner, [&] {
    require_graphs();
    const mf_device& opened = required(device, "device");
    const mf_runner_options given = read_optional_struct(options, "options");
    const std::shared_ptr<const CheckedModel>& checked = required(model, "model").model;
    return std::make_unique<mf_runner>(opened, std::shared_ptr<const Model>(checked, &checked->model),
                                       read_settings(given, *opened.device));
  });
}

void mf_runner_release(mf_runner* runner) { release_handle(runner); }

mf_status mf_runner_get_info(const mf_runner* runner, mf_runner_info* info) {
  return guarded([&] {
    const std::shared_ptr<Network> network = required(runner, "runner").network.get();
    write_struct(info, "info",
                 {.input_count = network->inputs().size(),
                  .output_count = network->outputs().size(),
                  .memory_bytes = network->instance().memory_bytes() +
                                  network->state().bytes(network->instance().first()),
                  .step_count = network->instance().steps().size()});
  });
}

mf_status mf_runner_get_input(const mf_runner* runner, size_t index, mf_tensor_info* info) {
  return guarded([&] {
    const std::shared_ptr<Network> network = required(runner, "runner").network.get();
    const Port& port = numbered(network->inputs(), index, "input");
    mf_tensor_info result = describe_port(*runner, port, port.shape);
    result.is_fixed = network->is_fixed(index) ? 1 : 0;
    write_struct(info, "info", result);
  });
}

mf_status mf_runner_get_output(const mf_runner* runner, size_t index, mf_tensor_info* info) {
  return guarded([&] {
    const std::shared_ptr<Network> network = required(runner, "runner").network.get();
    write_struct(info, "info",
                 describe_output(*runner, index, numbered(network->outputs(), index, "output").shape));
  });
}

mf_status mf_runner_get_result(mf_runner* runner, size_t index, mf_tensor_info* info) {
  return guarded([&] {
    mf_runner& handle = required(runner, "runner");
    const Clearer claimed = claim(handle.is_claimed, "runner");
    if (!handle.result_shapes)
      fail(Fault::kInvalidArgument, "the runner has had no blocking run, or the latest has failed");
    write_struct(info, "info",
                 describe_output(handle, index, numbered(*handle.result_shapes, index, "output")));
  });
}

mf_status mf_runner_reset(mf_runner* runner) {
  return guarded([&] {
    mf_runner& handle = required(runner, "runner");
    const Clearer claimed = claim(handle.is_claimed, "runner");
    handle.network->state().reset();
    if (handle.in_frames != nullptr) return;
    // A backup would bring the state back if the GPU were lost.
    handle.network.restore_history(copy_of(handle.network->history()));
  });
}

mf_status mf_runner_get_step(const mf_runner* runner, size_t index, mf_step_info* info) {
  return guarded([&] {
    const std::shared_ptr<Network> network = required(runner, "runner").network.get();
    write_step(info, runner->network, network->instance(), index, runner->is_claimed.is_set());
  });
}

mf_status mf_runner_run(mf_runner* runner, const mf_run_job* job, mf_run_result* result) {
  return guarded([&] {
    mf_runner& handle = required(runner, "runner");
    const mf_run_job given = read_struct(job, "job");
    if (result != nullptr) check_struct_size(result, "result");
    const Device& device = *handle.device.device;
    const NetworkJob checked{
        .inputs = read_tensors(given.inputs, given.input_count, "job.inputs", device),
        .outputs = read_tensors(given.outputs, given.output_count, "job.outputs", device),
        .profile = given.profile != 0,
        .keep_going = [&](double fraction) {
          return given.progress == nullptr || call_host(given.progress, given.progress_user, fraction) != 0;
        }};
    const Clearer claimed = claim(handle.is_claimed, "runner");
    handle.result_shapes.reset();
    NetworkReport report = handle.network.run(checked, [](NetworkJob& copy, Attempt& attempt) {
      for (GivenTensor& input : copy.inputs) attempt.reads(input.memory, input.port.bytes());
      for (GivenTensor& output : copy.outputs) attempt.writes(output.memory, output.port.bytes());
      attempt.reports_to(copy.keep_going);
    });
    handle.result_shapes = std::move(report.shapes);
    if (result != nullptr) write_struct(result, "result", {.device_seconds = report.device_seconds});
  });
}
