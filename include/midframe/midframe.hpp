// Owning handles and exceptions over the C headers, whose comments are the contract.
// Structs are the C ones; this wrapper fills in their struct_size, and that of the structs they point to.
// To adopt a device and record, also include midframe/vulkan.h or midframe/webgpu.h, in either order.
#ifndef MIDFRAME_MIDFRAME_HPP
#define MIDFRAME_MIDFRAME_HPP

#include <midframe/cuda.h>
#include <midframe/embed.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <midframe/detail.hpp>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace midframe {

class Error : public std::runtime_error {
 public:
  Error(mf_status status, const char* message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] mf_status status() const noexcept { return status_; }

 private:
  mf_status status_;
};

inline void check(mf_status status) {
  if (status != MF_OK) throw Error(status, mf_last_error());
}

namespace detail {

// Whether a recording call had a plan for its size. Any other failure throws.
inline bool was_ready(mf_status status) {
  if (status != MF_ERROR_NOT_READY) check(status);
  return status == MF_OK;
}

// Calls a C function whose last argument is a struct to fill.
template <class Struct, class Function, class... Arguments>
Struct query(Function function, Arguments... arguments) {
  auto result = sized<Struct>();
  check(function(arguments..., &result));
  return result;
}

// Calls a C function whose last arguments are an index and a struct to fill, for each index.
template <class Struct, class Function, class... Arguments>
std::vector<Struct> query_all(size_t count, Function function, Arguments... arguments) {
  std::vector<Struct> result(count);
  for (size_t i = 0; i < count; ++i) result[i] = query<Struct>(function, arguments..., i);
  return result;
}

// Such as a vector or a span, but not a temporary that would take its elements with it.
template <class Range>
concept Elements = std::ranges::contiguous_range<Range> && std::ranges::borrowed_range<Range>;

template <class Object, void (*Release)(Object*)>
class Handle {
 public:
  [[nodiscard]] Object* get() const noexcept { return object_.get(); }

 protected:
  // Calls a C function whose last argument receives the new object.
  template <class Function, class... Arguments>
  void create(Function function, Arguments... arguments) {
    Object* object = nullptr;
    check(function(arguments..., &object));
    object_.reset(object);
  }

 private:
  struct Releaser {
    void operator()(Object* object) const noexcept { Release(object); }
  };
  std::unique_ptr<Object, Releaser> object_;
};

}  // namespace detail

inline std::vector<mf_device_info> list_devices() {
  size_t count = 0;
  check(mf_count_devices(&count));
  return detail::query_all<mf_device_info>(count, mf_describe_device);
}

inline std::vector<mf_operator_info> list_operators() {
  return detail::query_all<mf_operator_info>(mf_count_operators(), mf_describe_operator);
}

inline std::vector<std::string> list_weights(mf_denoiser_options options) {
  options = detail::sized(options);
  const char* const* names = nullptr;
  size_t count = 0;
  check(mf_list_weights(&options, &names, &count));
  return {names, names + count};
}

class Device : public detail::Handle<mf_device, mf_device_release> {
 public:
  explicit Device(mf_device_options options = {}) {
    options = detail::sized(options);
    create(mf_device_create, &options);
  }
  explicit Device(const std::string& id) {
    auto options = detail::sized<mf_device_options>();
    options.id = id.c_str();
    create(mf_device_create, &options);
  }
  // With mf_vulkan_adopt_device or mf_webgpu_adopt_device.
  template <class Adopt, class Options>
  Device(Adopt adopt, Options options) {
    options = detail::sized(options);
    mf_device_options common{};
    detail::point_at_sized_copy(options.common, common);
    create(adopt, &options);
  }
  template <class Options = mf_vulkan_device_options>
  static Device adopt_vulkan(const Options& options) {
    return {[](auto... arguments) { return mf_vulkan_adopt_device(arguments...); }, options};
  }
  template <class Options = mf_webgpu_device_options>
  static Device adopt_webgpu(const Options& options) {
    return {[](auto... arguments) { return mf_webgpu_adopt_device(arguments...); }, options};
  }

  void begin_frame(uint64_t frame, uint64_t finished) {
    check(mf_device_begin_frame(get(), frame, finished));
  }
  void finish_frames() { check(mf_device_finish_frames(get())); }
  void check_cuda_jobs() const { check(mf_cuda_check_jobs(get())); }
  template <class Object = mf_device>
  void report_webgpu_loss() const {
    check(mf_webgpu_report_loss(static_cast<Object*>(get())));
  }

  [[nodiscard]] mf_device_info info() const {
    return detail::query<mf_device_info>(mf_device_get_info, get());
  }
  [[nodiscard]] double measure_peak(mf_precision precision = MF_PRECISION_AUTO) const {
    double flops_per_second = 0;
    check(mf_device_measure_peak(get(), precision, &flops_per_second));
    return flops_per_second;
  }
  [[nodiscard]] std::vector<mf_capability> capabilities() const {
    return detail::query_all<mf_capability>(mf_device_count_capabilities(get()), mf_device_get_capability,
                                            get());
  }
  [[nodiscard]] std::vector<mf_resource_info> resources() const {
    size_t count = 0;
    check(mf_device_get_resources(get(), nullptr, &count));
    std::vector<mf_resource_info> kinds(count, detail::sized<mf_resource_info>());
    check(mf_device_get_resources(get(), kinds.data(), &count));
    return kinds;
  }
};

// What Midframe would like enabled on a Vulkan device that the host is about to create. Use it as
// VulkanNeeds.
template <class Needs, class Info>
class BasicVulkanNeeds : public detail::Handle<Needs, detail::release_vulkan_needs<Needs>> {
 public:
  BasicVulkanNeeds(auto get_instance_proc_addr, auto instance, auto physical_device) {
    this->create([](auto... arguments) { return mf_vulkan_needs_create(arguments...); },
                 get_instance_proc_addr, instance, physical_device);
  }

  // `device_info` is a VkDeviceCreateInfo, and then points into this object.
  void apply(auto& device_info) { check(mf_vulkan_needs_apply(this->get(), &device_info)); }
  [[nodiscard]] Info info() const {
    return detail::query<Info>([](auto... arguments) { return mf_vulkan_needs_get_info(arguments...); },
                               this->get());
  }
};
using VulkanNeeds = BasicVulkanNeeds<mf_vulkan_needs, mf_vulkan_needs_info>;

class Buffer : public detail::Handle<mf_buffer, mf_buffer_release> {
 public:
  Buffer(const Device& device, size_t bytes) { create(mf_buffer_create, device.get(), bytes); }

  void write(size_t offset, std::span<const std::byte> source) {
    check(mf_buffer_write(get(), offset, source.data(), source.size()));
  }
  void read(size_t offset, std::span<std::byte> destination) const {
    check(mf_buffer_read(get(), offset, destination.data(), destination.size()));
  }
};

// A densely packed image in host memory. Set the strides afterwards for any other.
inline mf_image image(const void* data, int width, int height, int channels, mf_type type = MF_TYPE_FLOAT32) {
  auto result = detail::sized<mf_image>();
  result.data = const_cast<void*>(data);  // Inputs and outputs share one struct; inputs are only read.
  result.width = width;
  result.height = height;
  result.channels = channels;
  result.type = type;
  return result;
}

// A densely packed image at the start of a buffer.
inline mf_image image(const Buffer& buffer, int width, int height, int channels,
                      mf_type type = MF_TYPE_FLOAT32) {
  mf_image result = image(nullptr, width, height, channels, type);
  result.buffer = buffer.get();
  return result;
}

constexpr size_t size_of(mf_type type) {
  switch (type) {
    case MF_TYPE_INT64: return 8;
    case MF_TYPE_FLOAT32:
    case MF_TYPE_INT32: return 4;
    case MF_TYPE_FLOAT16: return 2;
    default: return 1;
  }
}

// A tensor with no elements, as an example of an input's shape. No tensor owns its name or its elements.
inline mf_tensor tensor(const char* name, const std::vector<int64_t>& extents,
                        mf_type type = MF_TYPE_FLOAT32) {
  if (extents.size() > MF_MAX_RANK)
    throw Error(MF_ERROR_INVALID_ARGUMENT, "a tensor's rank is above MF_MAX_RANK");
  auto result = detail::sized<mf_tensor>();
  result.name = name;
  result.type = type;
  result.rank = static_cast<int32_t>(extents.size());
  std::ranges::copy(extents, result.extents);
  return result;
}

// A tensor in host memory. A run checks the size of `elements` against the shape.
template <detail::Elements Range>
mf_tensor tensor(const char* name, const std::vector<int64_t>& extents, Range&& elements,
                 mf_type type = MF_TYPE_FLOAT32) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(elements));
  mf_tensor result = tensor(name, extents, type);
  result.data = const_cast<std::byte*>(bytes.data());
  result.bytes = bytes.size();
  return result;
}

// One of a runner's inputs or outputs, in host memory.
template <detail::Elements Range>
mf_tensor tensor(const mf_tensor_info& info, Range&& elements) {
  return tensor(info.name, {info.extents, info.extents + std::max(info.rank, 0)}, elements, info.type);
}

// One of a runner's inputs or outputs, in a buffer.
inline mf_tensor tensor(const mf_tensor_info& info, const Buffer& buffer, size_t offset = 0) {
  mf_tensor result = tensor(info, std::span<const std::byte>());
  result.buffer = buffer.get();
  result.offset = offset;
  result.bytes = info.bytes;
  return result;
}

struct Attribute {
  std::string name;
  std::vector<int64_t> ints = {};
  std::vector<float> floats = {};
  std::string text = {};
};

class Builder : public detail::Handle<mf_builder, mf_builder_release> {
 public:
  Builder() { create(mf_builder_create); }

  void add_input(const std::string& name, const std::vector<int64_t>& extents,
                 mf_type type = MF_TYPE_FLOAT32) {
    check(mf_builder_add_input(get(), name.c_str(), type, extents.data(), extents.size()));
  }
  void add_weight(const std::string& name, const std::vector<int64_t>& extents, const void* elements,
                  mf_type type = MF_TYPE_FLOAT32) {
    check(mf_builder_add_weight(get(), name.c_str(), type, extents.data(), extents.size(), elements));
  }
  void add_weights(const std::string& path) { check(mf_builder_add_weights_file(get(), path.c_str())); }
  void add_weights(std::span<const std::byte> bytes) {
    check(mf_builder_add_weights_memory(get(), bytes.data(), bytes.size()));
  }
  void add_node(const std::string& operation, const std::vector<std::string>& inputs,
                const std::vector<std::string>& outputs, const std::vector<Attribute>& attributes = {}) {
    const std::vector<const char*> input_names = pointers(inputs);
    const std::vector<const char*> output_names = pointers(outputs);
    std::vector<mf_attribute> plain;
    plain.reserve(attributes.size());
    for (const Attribute& a : attributes) {
      plain.push_back({a.name.c_str(), a.ints.empty() ? nullptr : a.ints.data(),
                       a.floats.empty() ? nullptr : a.floats.data(), a.ints.size() + a.floats.size(),
                       a.text.empty() ? nullptr : a.text.c_str()});
    }
    auto node = detail::sized<mf_node>();
    node.operation = operation.c_str();
    node.inputs = input_names.data();
    node.input_count = input_names.size();
    node.outputs = output_names.data();
    node.output_count = output_names.size();
    node.attributes = plain.data();
    node.attribute_count = plain.size();
    check(mf_builder_add_node(get(), &node));
  }
  void add_output(const std::string& name) { check(mf_builder_add_output(get(), name.c_str())); }

 private:
  static std::vector<const char*> pointers(const std::vector<std::string>& names) {
    std::vector<const char*> result;
    result.reserve(names.size());
    for (const std::string& name : names) result.push_back(name.c_str());
    return result;
  }
};

class Model : public detail::Handle<mf_model, mf_model_release> {
 public:
  explicit Model(const std::string& path) { create(mf_model_load_file, path.c_str()); }
  explicit Model(std::span<const std::byte> bytes) {
    create(mf_model_load_memory, bytes.data(), bytes.size());
  }
  explicit Model(const Builder& builder) { create(mf_builder_finish, builder.get()); }

  [[nodiscard]] mf_model_info info() const { return detail::query<mf_model_info>(mf_model_get_info, get()); }
  [[nodiscard]] std::vector<mf_layer_info> layers() const {
    return detail::query_all<mf_layer_info>(info().layer_count, mf_model_get_layer, get());
  }
  [[nodiscard]] std::vector<mf_tensor_info> inputs() const {
    return detail::query_all<mf_tensor_info>(info().input_count, mf_model_get_input, get());
  }
  [[nodiscard]] std::vector<mf_tensor_info> outputs() const {
    return detail::query_all<mf_tensor_info>(info().output_count, mf_model_get_output, get());
  }
  [[nodiscard]] std::vector<mf_operator_info> operators() const {
    return detail::query_all<mf_operator_info>(info().operator_count, mf_model_get_operator, get());
  }
};

class History : public detail::Handle<mf_history, mf_history_release> {
  friend class Denoiser;
  friend class Runner;
  friend class Upscaler;

  explicit History(mf_denoiser* denoiser) { create(mf_denoiser_save_history, denoiser); }
  explicit History(mf_runner* runner) { create(mf_runner_save_history, runner); }
  explicit History(mf_upscaler* upscaler) { create(mf_upscaler_save_history, upscaler); }
};

class Denoiser : public detail::Handle<mf_denoiser, mf_denoiser_release> {
 public:
  Denoiser(const Device& device, mf_denoiser_options options) {
    options = detail::sized(options);
    create(mf_denoiser_create, device.get(), &options);
  }

  mf_denoise_result run(mf_denoise_job job) {
    const detail::SizedDenoiseJob copies(job);
    return detail::query<mf_denoise_result>(mf_denoiser_run, get(), &job);
  }
  // Here and below, a call that takes a stream is one of cuda.h.
  mf_denoise_result run_after(mf_cuda_stream stream, mf_denoise_job job) {
    const detail::SizedDenoiseJob copies(job);
    return detail::query<mf_denoise_result>(mf_cuda_denoise, get(), stream, &job);
  }
  void enqueue(mf_cuda_stream stream, mf_denoise_job job) {
    const detail::SizedDenoiseJob copies(job);
    check(mf_cuda_enqueue_denoise(get(), stream, &job));
  }
  void start(mf_denoise_job job) {
    const detail::SizedDenoiseJob copies(job);
    check(mf_denoiser_start(get(), &job));
  }
  mf_denoise_result wait() { return detail::query<mf_denoise_result>(mf_denoiser_wait, get()); }
  [[nodiscard]] bool is_running() const noexcept { return mf_denoiser_is_running(get()) != 0; }
  void cancel() noexcept { mf_denoiser_cancel(get()); }
  [[nodiscard]] History save_history() { return History(get()); }
  void restore_history(const History& history) { check(mf_denoiser_restore_history(get(), history.get())); }

  void prepare(int32_t width, int32_t height, mf_prepare_mode mode = MF_PREPARE_WAIT) {
    check(mf_denoiser_prepare(get(), width, height, mode));
  }
  // Here and below, `commands` is a VkCommandBuffer or a WGPUCommandEncoder, and the job is that API's.
  // False stands for MF_ERROR_NOT_READY: the size has no plan yet, and nothing was recorded.
  template <class Commands>
  [[nodiscard]] bool record(Commands commands, detail::Api<Commands>::DenoiseJob job) {
    const detail::SizedDenoiseJob copies(job);
    return detail::was_ready(detail::Api<Commands>::record_denoise(get(), commands, &job));
  }
  // `job` is an mf_vulkan_denoise_job or an mf_webgpu_denoise_job.
  template <class Job>
  [[nodiscard]] bool start_slices(Job job) {
    const detail::SizedDenoiseJob copies(job);
    return detail::was_ready(detail::start_slices(get(), &job));
  }
  template <class Commands>
  mf_slice_report record_slice(Commands commands, double budget_ms) {
    auto report = detail::sized<mf_slice_report>();
    check(detail::Api<Commands>::record_slice(get(), commands, budget_ms, &report));
    return report;
  }
  void abort_slices() { check(mf_denoiser_abort_slices(get())); }
  mf_frame_outcome outcome() { return detail::query<mf_frame_outcome>(mf_denoiser_get_outcome, get()); }

  [[nodiscard]] mf_denoiser_info info() const {
    return detail::query<mf_denoiser_info>(mf_denoiser_get_info, get());
  }
  [[nodiscard]] std::vector<mf_step_info> steps() const {
    return detail::query_all<mf_step_info>(info().step_count, mf_denoiser_get_step, get());
  }
};

inline mf_balance_result balance_light_passes(mf_image noisy, mf_image denoised,
                                              std::vector<mf_light_pass> passes) {
  noisy = detail::sized(noisy);
  denoised = detail::sized(denoised);
  std::vector<mf_image> copies(4 * passes.size());
  auto copy = copies.begin();
  for (mf_light_pass& pass : passes) {
    pass = detail::sized(pass);
    for (const mf_image** image : {&pass.noisy, &pass.denoised, &pass.color, &pass.denoised_color})
      detail::point_at_sized_copy(*image, *copy++);
  }
  const mf_balance_job job{sizeof(mf_balance_job), &noisy, &denoised, passes.data(), passes.size()};
  return detail::query<mf_balance_result>(mf_balance_light_passes, &job);
}

class Runner : public detail::Handle<mf_runner, mf_runner_release> {
 public:
  Runner(const Device& device, const Model& model, mf_runner_options options = {}) {
    options = detail::sized(options);
    const detail::SizedTensors examples(options.inputs, options.input_count);
    create(mf_runner_create, device.get(), model.get(), &options);
  }

  // `job` gives the rest: profiling and progress.
  mf_run_result run(const std::vector<mf_tensor>& inputs, const std::vector<mf_tensor>& outputs,
                    mf_run_job job = {}) {
    const detail::SizedRunJob copies(with_tensors(job, inputs, outputs));
    return detail::query<mf_run_result>(mf_runner_run, get(), &job);
  }
  mf_run_result run_after(mf_cuda_stream stream, const std::vector<mf_tensor>& inputs,
                          const std::vector<mf_tensor>& outputs, mf_run_job job = {}) {
    const detail::SizedRunJob copies(with_tensors(job, inputs, outputs));
    return detail::query<mf_run_result>(mf_cuda_run, get(), stream, &job);
  }
  void enqueue(mf_cuda_stream stream, const std::vector<mf_tensor>& inputs,
               const std::vector<mf_tensor>& outputs, mf_run_job job = {}) {
    const detail::SizedRunJob copies(with_tensors(job, inputs, outputs));
    check(mf_cuda_enqueue_run(get(), stream, &job));
  }
  // The outputs, with their true shapes in the latest blocking run.
  [[nodiscard]] std::vector<mf_tensor_info> results() {
    return detail::query_all<mf_tensor_info>(info().output_count, mf_runner_get_result, get());
  }

  void reset() { check(mf_runner_reset(get())); }
  [[nodiscard]] History save_history() { return History(get()); }
  void restore_history(const History& history) { check(mf_runner_restore_history(get(), history.get())); }

  void prepare(int32_t width, int32_t height, mf_prepare_mode mode = MF_PREPARE_WAIT) {
    check(mf_runner_prepare(get(), width, height, mode));
  }
  // These two describe the plan for another size, and wait for it.
  mf_tensor_info output_at_size(int32_t width, int32_t height, size_t index) {
    auto output = detail::sized<mf_tensor_info>();
    check(mf_runner_describe_size(get(), width, height, index, &output, nullptr));
    return output;
  }
  size_t step_count_at_size(int32_t width, int32_t height) {
    size_t count = 0;
    check(mf_runner_describe_size(get(), width, height, 0, nullptr, &count));
    return count;
  }
  // The wrapper copies the tensors on the stack, and allocates only for more than 64 inputs or 64 outputs.
  template <class Commands>
  [[nodiscard]] bool record(Commands commands, detail::Api<Commands>::RunJob job) {
    const detail::SizedRunJob copies(job);
    return detail::was_ready(detail::Api<Commands>::record_run(get(), commands, &job));
  }
  mf_frame_outcome outcome() { return detail::query<mf_frame_outcome>(mf_runner_get_outcome, get()); }

  [[nodiscard]] mf_runner_info info() const {
    return detail::query<mf_runner_info>(mf_runner_get_info, get());
  }
  [[nodiscard]] std::vector<mf_tensor_info> inputs() const {
    return detail::query_all<mf_tensor_info>(info().input_count, mf_runner_get_input, get());
  }
  [[nodiscard]] std::vector<mf_tensor_info> outputs() const {
    return detail::query_all<mf_tensor_info>(info().output_count, mf_runner_get_output, get());
  }
  [[nodiscard]] std::vector<mf_step_info> steps() const {
    return detail::query_all<mf_step_info>(info().step_count, mf_runner_get_step, get());
  }

 private:
  static mf_run_job& with_tensors(mf_run_job& job, const std::vector<mf_tensor>& inputs,
                                  const std::vector<mf_tensor>& outputs) {
    job.inputs = inputs.data();
    job.input_count = inputs.size();
    job.outputs = outputs.data();
    job.output_count = outputs.size();
    return job;
  }
};

class Upscaler : public detail::Handle<mf_upscaler, mf_upscaler_release> {
 public:
  Upscaler(const Device& device, mf_upscaler_options options) {
    options = detail::sized(options);
    create(mf_upscaler_create, device.get(), &options);
  }

  // `frame` takes the place of the job's own.
  mf_run_result run(mf_upscale_job job, const mf_upscale_frame& frame) {
    job.frame = &frame;
    const detail::SizedUpscaleJob copies(job);
    return detail::query<mf_run_result>(mf_upscaler_run, get(), &job);
  }
  mf_run_result run_after(mf_cuda_stream stream, mf_upscale_job job, const mf_upscale_frame& frame) {
    job.frame = &frame;
    const detail::SizedUpscaleJob copies(job);
    return detail::query<mf_run_result>(mf_cuda_upscale, get(), stream, &job);
  }
  void enqueue(mf_cuda_stream stream, mf_upscale_job job, const mf_upscale_frame& frame) {
    job.frame = &frame;
    const detail::SizedUpscaleJob copies(job);
    check(mf_cuda_enqueue_upscale(get(), stream, &job));
  }
  [[nodiscard]] History save_history() { return History(get()); }
  void restore_history(const History& history) { check(mf_upscaler_restore_history(get(), history.get())); }

  template <class Commands>
  [[nodiscard]] bool record(Commands commands, detail::Api<Commands>::UpscaleJob job,
                            const mf_upscale_frame& frame) {
    job.frame = &frame;
    const detail::SizedUpscaleJob copies(job);
    return detail::was_ready(detail::Api<Commands>::record_upscale(get(), commands, &job));
  }
  mf_frame_outcome outcome() { return detail::query<mf_frame_outcome>(mf_upscaler_get_outcome, get()); }

  [[nodiscard]] mf_upscaler_info info() const {
    return detail::query<mf_upscaler_info>(mf_upscaler_get_info, get());
  }
  [[nodiscard]] std::vector<mf_step_info> steps() const {
    return detail::query_all<mf_step_info>(info().step_count, mf_upscaler_get_step, get());
  }
};

}  // namespace midframe

#endif
