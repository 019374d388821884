#include "effects/network/network.h"

#include <algorithm>
#include <cmath>

#include "effects/network/lengths.h"

namespace mf {
namespace {

ElementType blocked_type(const Graph& graph, Precision precision, const Device& device) {
  const auto convolves_halves = [&](const Node& node) {
    return std::holds_alternative<op::Conv>(node.op) &&
           graph.value(node.output).type == ElementType::kFloat16;
  };
  const bool is_half =
      precision == Precision::kFp16 ||
      (precision != Precision::kFp32 && std::ranges::any_of(graph.nodes(), convolves_halves));
  return is_half && device.info().has_fp16 ? ElementType::kFloat16 : ElementType::kFloat32;
}

void check_fits(const GivenTensor& tensor, const Port& port, const char* role) {
  if (tensor.port.type != port.type || tensor.port.shape != port.shape) {
    fail(Fault::kInvalidArgument, "the ", role, " '", port.name, "' must be ", to_string(port.type), " ",
         to_string(port.shape), ", but is ", to_string(tensor.port.type), " ", to_string(tensor.port.shape));
  }
  if (!has_memory(tensor))
    fail(Fault::kInvalidArgument, "the ", role, " '", port.name, "' has neither data nor a buffer");
}

bool overlap(const GivenTensor& a, const GivenTensor& b) {
  const auto start = [](const GivenTensor& tensor) {
    return reinterpret_cast<uintptr_t>(tensor.memory.host) + tensor.memory.offset;
  };
  return a.memory.buffer == b.memory.buffer &&
         std::max(start(a), start(b)) < std::min(start(a) + a.port.bytes(), start(b) + b.port.bytes());
}

void check_overlaps(const NetworkJob& job) {
  for (const GivenTensor& output : job.outputs) {
    for (const auto* others : {&job.inputs, &job.outputs}) {
      for (const GivenTensor& other : *others) {
        if (&other != &output && overlap(output, other))
          fail(Fault::kInvalidArgument, "the output '", output.port.name, "' overlaps '", other.port.name,
               "'");
      }
    }
  }
}

bool computes_in_halves(const Plan& plan, Precision precision) {
  // Weights that would overflow stay fp32.
  if (precision == Precision::kFp16) return true;
  return std::ranges::any_of(plan.values, [&](const PlanValue& value) {
    const ElementType type = value.kind == ValueKind::kBlocked ? plan.target.blocked_type : value.type;
    return type == ElementType::kFloat16 && value.binding < 0 && !value.constant;
  });
}

// Fails unless the tensor can be broadcast to the port's shape.
std::vector<std::byte> broadcast_state(const GivenTensor& tensor, const Port& port) {
  const Shape& shape = tensor.port.shape;
  const auto fits = [](int64_t given, int64_t wanted) { return given == 1 || given == wanted; };
  if (tensor.port.type != port.type || !std::ranges::equal(shape, port.shape, fits))
    check_fits(tensor, port, "input");
  check_fits(tensor, tensor.port, "input");
  std::vector<int64_t> strides = row_major_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= shape[axis] == 1 ? 0 : 1;
  return Tensor{port.type, shape, read_elements(tensor)}.gathered(port.shape, strides).bytes;
}

void copy_out(const GivenTensor& source, const TensorMemory& target) {
  const auto bytes = static_cast<size_t>(source.port.bytes());
  if (!target.buffer) return read_bytes(source.memory, {target.host, bytes});
  if (target.offset != 0) return write_bytes(target, read_elements(source));
  target.buffer->copy_from(*source.memory.buffer, 0, bytes);
}

std::vector<float> run_probe(Network& probe, const std::vector<GivenTensor>& inputs,
                             const std::function<bool(double)>& keep_going) {
  const Port& port = probe.outputs()[0];
  std::vector<float> sums(element_count(port.shape));
  probe.run({.inputs = inputs,
             .outputs = {{port, {.host = reinterpret_cast<std::byte*>(sums.data())}}},
             .keep_going = keep_going});
  return sums;
}

}  // namespace

Network::Network(const std::shared_ptr<Device>& device, const std::shared_ptr<const Model>& model,
                 const NetworkSettings& settings)
    : device_(device),
      model_(model),
      step_options_(settings.steps),
      ties_(settings.ties),
      instance_(device, {},
                {.build_graph =
                     [this, &settings](Extent size) {
                       return size == Extent{} ? lower_network(*model_, settings, ports_) : lower_at(size);
                     },
                 .blocked_type = [&on = *device, precision = settings.steps.precision](
                                     const Graph& graph) { return blocked_type(graph, precision, on); },
                 .steps = settings.steps,
                 .memory_halvings = settings.memory_halvings,
                 .equip =
                     [this](Executable& plan) {
                       state_.allocate(plan);
                       if (device_->frames() != nullptr) add_spares(plan);
                     }}) {
  uses_halves_ = !settings.probed && computes_in_halves(instance_.first().plan(), settings.steps.precision);
  if (instance_.has_frames()) prepare_for_frames();
  // The model is as large as its weights, so it is kept only where it can be needed.
  if (!uses_halves_ &&
      std::ranges::none_of(free_pictures_, [](const auto& picture) { return picture.has_value(); }))
    model_ = nullptr;
}

void Network::bind_inputs(const NetworkJob& job, BoundJob& bound) {
  Executable& plan = instance_.plans().first();
  const std::vector<const GivenTensor*> given = match_by_name(ports_.inputs, job.inputs, "input");
  for (size_t i = 0; i < given.size(); ++i) {
    const Port& port = ports_.inputs[i];
    if (given[i] == nullptr && ports_.fixed[i]) continue;
    if (given[i] == nullptr && !port.is_state)
      fail(Fault::kInvalidArgument, "the input '", port.name, "' is missing");
    if (given[i] == nullptr) {
      const std::shared_ptr<Buffer>& kept = state_.buffer(plan, static_cast<int>(bound.inputs.size()));
      if (state_.is_fresh(plan)) write_bytes({.buffer = kept}, std::vector<std::byte>(port.bytes()));
      bound.inputs.push_back({port, {.buffer = kept}});
      continue;
    }
    if (port.is_state && given[i]->port.shape != port.shape) {
      bound.inputs.push_back(
          {port, {.host = bound.held.emplace_back(broadcast_state(*given[i], port)).data()}});
      continue;
    }
    check_fits(*given[i], port, "input");
    if (!ports_.fixed[i]) {
      bound.inputs.push_back(*given[i]);
    } else if (read_elements(*given[i]) != ports_.fixed[i]->bytes) {
      fail(Fault::kInvalidArgument, "the input '", port.name,
           "' is fixed, and differs from what the runner was made for");
    }
  }
}

void Network::bind_outputs(const NetworkJob& job, BoundJob& bound) {
  Executable& plan = instance_.plans().first();
  bound.wanted = match_by_name(ports_.outputs, job.outputs, "output");
  // Where a GPU has to check the outputs, they go to the host only afterwards.
  const bool checks_on_gpu =
      uses_halves_ && OutputSums::are_large(ports_.outputs) && device_->info().kind != DeviceKind::kCpu;
  for (size_t i = 0; i < ports_.outputs.size(); ++i) {
    const Port& port = ports_.outputs[i];
    const GivenTensor* wanted = bound.wanted[i];
    const int binding = plan.plan().input_count + static_cast<int>(i);
    if (wanted != nullptr) check_fits(*wanted, port, "output");
    TensorMemory memory;
    if (port.is_state) {
      memory.buffer = state_.buffer(plan, binding);
    } else if (wanted != nullptr && (wanted->memory.buffer || !checks_on_gpu)) {
      memory = wanted->memory;
    } else {
      memory.buffer = plan.spare(binding);
    }
    bound.outputs.push_back({port, memory});
  }
}

NetworkReport Network::run(const NetworkJob& job) {
  BoundJob bound;
  bind_inputs(job, bound);
  bind_outputs(job, bound);
  check_overlaps(job);
  std::vector<Binding> bindings;
  for (const auto* tensors : {&bound.inputs, &bound.outputs}) {
    for (const GivenTensor& tensor : *tensors) bindings.push_back({.tensor = tensor.memory});
  }
  // The fraction 1 says that the outputs are complete.
  const auto until_the_end = [&](double done) { return done >= 1 || job.keep_going(done); };
  NetworkReport report{instance_.run({}, bindings, until_the_end, job.profile).device_seconds};
  if (uses_halves_)
    check_overflow(bound, [&](double /*done*/) { return job.keep_going(std::nextafter(1.0, 0.0)); });
  report.shapes = read_true_shapes(bound.outputs, ports_.complaints);
  for (size_t i = 0; i < bound.outputs.size(); ++i) {
    if (bound.wanted[i] == nullptr || bound.outputs[i].port.bytes() == 0) continue;
    const GivenTensor& written = bound.outputs[i];
    const TensorMemory& target = bound.wanted[i]->memory;
    if (report.shapes[i] != written.port.shape) {
      remove_padding(written, report.shapes[i], target);
    } else if (written.memory.buffer != target.buffer) {
      copy_out(written, target);
    }
  }
  state_.start_job();
  state_.advance(instance_.plans().pinned()[0]);
  job.keep_going(1);
  return report;
}

std::shared_ptr<Network> Network::make_probe(bool is_wide, Extent size) {
  Executable& plan = *instance_.plans().get(plan_size(size));
  NetworkSettings settings = settings_for({});
  settings.ties.clear();
  settings.steps = step_options_;
  if (is_wide) settings.steps.precision = Precision::kFp32;
  settings.probed = step_names(plan.plan());
  int binding = 0;
  for (size_t i = 0; i < inputs().size(); ++i) {
    if (!is_fixed(i)) settings.examples[i].port.shape = plan.shape_of(binding++);
  }
  const auto probe = std::make_shared<Network>(device_, model_, settings);
  probe->lent_.resize(binding);
  // The next job writes where the latest has read.
  for (const auto& [input, output] : ports_.tied) probe->lent_[input] = state_.buffer(plan, output);
  return probe;
}

void Network::check_overflow(const BoundJob& bound, const std::function<bool(double)>& keep_going) {
  if (!output_sums_) output_sums_.emplace(device_, ports_.outputs);
  std::vector<float> sums = output_sums_->of(bound.outputs);
  for (size_t i = 0; i < sums.size(); ++i) {
    const bool is_kept = bound.wanted[i] != nullptr || ports_.outputs[i].is_state;
    if (!is_kept || std::isfinite(sums[i])) sums[i] = 0;
  }
  // A model that masks its results gives the same infinities in every run. No NaN equals another.
  if (sums == own_sums_) return;
  own_sums_.clear();
  if (are_finite(sums)) return;
  if (!std::ranges::all_of(bound.inputs,
                           [](const GivenTensor& input) { return std::isfinite(sum_of(input)); }))
    return;

  const auto probe = [&](std::shared_ptr<Network>& network, bool is_wide) {
    return naming_failures("an output is not finite in fp16, and the search for the cause failed", [&] {
      if (!network) network = make_probe(is_wide);
      return run_probe(*network, bound.inputs, keep_going);
    });
  };
  const std::vector<float> wide = probe(wide_probe_, true);
  const std::optional<size_t> spoilt = find_spoilt(sums, std::span(wide).subspan(bound.inputs.size()));
  if (!spoilt) {
    own_sums_ = std::move(sums);
    return;
  }
  wide_probe_ = nullptr;  // Its memory may be needed.
  std::shared_ptr<Network> narrow_probe;
  const std::vector<float> narrow = probe(narrow_probe, false);
  fail_for_overflow(ports_.outputs[*spoilt].name, narrow_probe->probed_steps(), narrow, wide);
}

}  // namespace mf
