// midframe._core: the C interface over arrays, without the GIL. The Python files beside it own every default,
// name and conversion.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <deque>
#include <midframe/midframe.hpp>
#include <mutex>
#include <utility>

#include "cuda_arrays.h"
#include "gil.h"

namespace nb = nanobind;
using namespace midframe;

namespace {

using Array = nb::ndarray<nb::ro>;  // In host memory, or in CUDA's.
using NamedArrays = std::vector<std::pair<nb::bytes, Array>>;
using Pair = std::pair<float, float>;
using WithoutGil = nb::call_guard<gil::Released>;

// Taking the GIL from a busy thread costs 5 ms, and nobody notices a Ctrl-C that is this late.
constexpr std::chrono::milliseconds kSignalInterval{100};

PyObject* exception_for(mf_status status) {
  switch (status) {
    case MF_ERROR_INVALID_ARGUMENT:
    case MF_ERROR_INVALID_MODEL: return PyExc_ValueError;
    case MF_ERROR_UNSUPPORTED: return PyExc_NotImplementedError;
    case MF_ERROR_OUT_OF_MEMORY: return PyExc_MemoryError;
    case MF_ERROR_IO: return PyExc_OSError;
    case MF_ERROR_OVERFLOW: return PyExc_OverflowError;
    default: return PyExc_RuntimeError;
  }
}

// Names come from files, and need not be UTF-8.
nb::object text_of(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

// A warning waits with the thread whose call caused it, until that call asks. The few that come on a driver's
// threads go to whoever asks next.
thread_local std::vector<std::string> own_warnings;
std::mutex stray_mutex;
std::vector<std::string> stray_warnings;

void note_warning(void* /*user*/, const char* message) {
  if (PyGILState_GetThisThreadState() != nullptr) {
    own_warnings.emplace_back(message);
  } else {
    const std::scoped_lock lock(stray_mutex);
    stray_warnings.emplace_back(message);
  }
}

nb::list take_warnings() {
  std::vector<std::string> taken = std::exchange(own_warnings, {});
  if (const std::unique_lock lock(stray_mutex, std::try_to_lock); lock)
    std::ranges::move(std::exchange(stray_warnings, {}), std::back_inserter(taken));
  nb::list result;
  for (const std::string& warning : taken) result.append(text_of(warning));
  return result;
}

// Lets Python interrupt a job: whatever a signal handler or `listener` raises cancels it and is passed on.
// Python's exit cancels a daemon thread's job too.
class Watch {
 public:
  explicit Watch(nb::handle listener) : listener_(listener) {}

  // `job` takes a progress function and its argument.
  template <class Job>
  void run(const Job& job) {
    try {
      const gil::Released unlocked;
      thread_ = unlocked.thread();
      job([](void* self, double done) -> int32_t { return static_cast<Watch*>(self)->keep_going(done); },
          this);
    } catch (const Error&) {
      if (!raised_) throw;
    }
    if (raised_) std::rethrow_exception(raised_);
  }

 private:
  bool keep_going(double done) {
    if (raised_ || (began_before_exit_ && Py_IsInitialized() == 0)) return false;
    const auto now = std::chrono::steady_clock::now();
    const bool must_tell = !listener_.is_none() && (done == 0 || done == 1);
    if (now < next_look_ && !must_tell) return true;
    next_look_ = now + kSignalInterval;
    // The listener may make calls of its own, which must not take this one's warnings.
    std::vector<std::string> warnings = std::exchange(own_warnings, {});
    gil::acquire(thread_);
    if (!gil::call_listener(listener_.ptr(), done)) raised_ = std::make_exception_ptr(nb::python_error());
    thread_ = gil::release();
    own_warnings = std::move(warnings);
    return !raised_;
  }

  nb::handle listener_;
  PyThreadState* thread_ = nullptr;
  bool began_before_exit_ = Py_IsInitialized() != 0;
  std::exception_ptr raised_;
  std::chrono::steady_clock::time_point next_look_ = std::chrono::steady_clock::now() + kSignalInterval;
};

bool is_on_cuda(const Array& array) { return array.device_type() == nb::device::cuda::value; }

bool has_cuda(const NamedArrays& arrays) {
  return std::ranges::any_of(arrays, is_on_cuda, &NamedArrays::value_type::second);
}

mf_type type_of(const Array& array) {
  const bool is_byte = array.itemsize() == 1;
  const bool is_word = array.itemsize() == 4;
  switch (static_cast<nb::dlpack::dtype_code>(array.dtype().code)) {
    case nb::dlpack::dtype_code::Float: return is_word ? MF_TYPE_FLOAT32 : MF_TYPE_FLOAT16;
    case nb::dlpack::dtype_code::Int: return is_byte ? MF_TYPE_INT8 : is_word ? MF_TYPE_INT32 : MF_TYPE_INT64;
    case nb::dlpack::dtype_code::Bool: return MF_TYPE_BOOL;
    default: return MF_TYPE_UINT8;
  }
}

// Height, width and channels, with the channels side by side.
mf_image image_of(const Array& array) {
  const auto extent = [&](size_t axis) {
    return static_cast<int>(std::min<size_t>(array.shape(axis), INT32_MAX));
  };
  mf_image view = image(array.data(), extent(1), extent(0), extent(2), type_of(array));
  view.row_stride = array.stride(0) * static_cast<int64_t>(array.itemsize());
  view.pixel_stride = array.stride(1) * static_cast<int64_t>(array.itemsize());
  return view;
}

// Keeps the structs that a job points to.
class ImageViews {
 public:
  [[nodiscard]] bool has_cuda() const { return has_cuda_; }
  const mf_image* of(const Array& array) {
    has_cuda_ |= is_on_cuda(array);
    return &views_.emplace_back(image_of(array));
  }
  const mf_image* of(const std::vector<Array>& arrays, size_t index) {
    return index < arrays.size() ? of(arrays[index]) : nullptr;
  }

 private:
  std::deque<mf_image> views_;
  bool has_cuda_ = false;
};

std::vector<mf_tensor> tensors_of(const NamedArrays& arrays) {
  std::vector<mf_tensor> tensors;
  for (const auto& [name, array] : arrays) {
    tensors.push_back(tensor(name.c_str(), {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                             std::span(static_cast<const std::byte*>(array.data()), array.nbytes()),
                             type_of(array)));
  }
  return tensors;
}

nb::tuple describe_device(const mf_device_info& info) {
  return nb::make_tuple(text_of(info.id), text_of(info.name), text_of(info.driver),
                        static_cast<int>(info.kind), info.memory_bytes, info.vendor_id,
                        nb::bytes(info.uuid, sizeof(info.uuid)), text_of(info.pci_address));
}

nb::list describe_tensors(const std::vector<mf_tensor_info>& infos) {
  nb::list result;
  for (const mf_tensor_info& info : infos) {
    nb::list shape;
    for (int axis = 0; axis < info.rank; ++axis)
      shape.append(info.extents[axis] >= 0 ? nb::int_(info.extents[axis]) : text_of(info.extent_names[axis]));
    result.append(nb::make_tuple(nb::bytes(info.name), static_cast<int>(info.type),
                                 info.rank < 0 ? nb::none() : nb::object(nb::tuple(shape)),
                                 info.is_fixed != 0));
  }
  return result;
}

void bind_devices(nb::module_& module) {
  module.def("devices", [] {
    nb::list result;
    for (const mf_device_info& info : list_devices()) result.append(describe_device(info));
    return result;
  });
  nb::class_<Device>(module, "Device")
      .def(
          "__init__",
          [](Device* self, const std::string& id, int threads) {
            new (self) Device({.id = id.c_str(), .threads = threads, .warning = note_warning});
          },
          WithoutGil())
      .def("info", [](const Device& self) { return describe_device(self.info()); });
  module.def("take_warnings", take_warnings);
}

void create_runner(Runner* self, const Device& device, const Model& model, int precision,
                   const NamedArrays& inputs, const std::vector<std::pair<nb::bytes, int64_t>>& named,
                   const std::vector<std::pair<nb::bytes, nb::bytes>>& ties) {
  const std::vector<mf_tensor> examples = tensors_of(inputs);
  std::vector<mf_dimension> dimensions;
  dimensions.reserve(named.size());
  for (const auto& [name, extent] : named) dimensions.push_back({name.c_str(), extent});
  std::vector<mf_state> states;
  states.reserve(ties.size());
  for (const auto& [output, input] : ties) states.push_back({output.c_str(), input.c_str()});
  const gil::Released unlocked;
  new (self) Runner(device, model,
                    {.precision = static_cast<mf_precision>(precision),
                     .dimensions = dimensions.data(),
                     .dimension_count = dimensions.size(),
                     .inputs = examples.data(),
                     .input_count = examples.size(),
                     .states = states.data(),
                     .state_count = states.size()});
}

void bind_models(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def("__init__",
           [](Model* self, const nb::bytes& content, bool is_path) {
             const std::string_view bytes(content.c_str(), content.size());
             const gil::Released unlocked;
             new (self) Model(is_path ? Model(std::string(bytes)) : Model(std::as_bytes(std::span(bytes))));
           })
      .def("inputs", [](const Model& self) { return describe_tensors(self.inputs()); })
      .def("outputs", [](const Model& self) { return describe_tensors(self.outputs()); });

  nb::class_<Runner>(module, "Runner")
      .def("__init__", create_runner)
      .def("outputs", [](const Runner& self) { return describe_tensors(self.outputs()); })
      .def("results", [](Runner& self) { return describe_tensors(self.results()); })
      .def("reset", &Runner::reset)
      .def("save_history", &Runner::save_history, WithoutGil())
      .def("restore_history", &Runner::restore_history, WithoutGil())
      .def("run", [](Runner& self, const NamedArrays& inputs, const NamedArrays& outputs) {
        const std::vector<mf_tensor> read = tensors_of(inputs);
        const std::vector<mf_tensor> written = tensors_of(outputs);
        Watch(Py_None).run([&](mf_progress_fn progress, void* user) {
          const mf_run_job job{.progress = progress, .progress_user = user};
          return has_cuda(inputs) || has_cuda(outputs) ? self.run_after(nullptr, read, written, job)
                                                       : self.run(read, written, job);
        });
      });
}

void create_denoiser(Denoiser* self, const Device& device, int width, int height, int guides, int content,
                     int guide_noise, int quality, int precision, bool denoises_alpha, bool repairs,
                     uint64_t max_memory_bytes, const Model* model, int temporal, int normal_encoding) {
  new (self) Denoiser(device, {.width = width,
                               .height = height,
                               .content = static_cast<mf_content>(content),
                               .guides = static_cast<mf_guides>(guides),
                               .guide_noise = static_cast<mf_guide_noise>(guide_noise),
                               .quality = static_cast<mf_quality>(quality),
                               .precision = static_cast<mf_precision>(precision),
                               .alpha = denoises_alpha ? MF_ALPHA_DENOISE : MF_ALPHA_KEEP,
                               .repair = repairs ? MF_REPAIR_ON : MF_REPAIR_OFF,
                               .max_memory_bytes = max_memory_bytes,
                               .model = model != nullptr ? model->get() : nullptr,
                               .temporal = static_cast<mf_temporal>(temporal),
                               .normal_encoding = static_cast<mf_normal_encoding>(normal_encoding)});
}

// Depth, motion and perhaps the next motion; the jitter, the motion scale and the planes; depth flags; and
// whether it is a reset, its view, and whether it is context.
using TemporalFrame = std::tuple<std::vector<Array>, Pair, Pair, Pair, uint32_t, bool, int, bool>;

// Returns the input scale that was used, and whether there is an output.
std::pair<float, bool> run_denoiser(Denoiser& self, const std::vector<Array>& inputs, const Array& output,
                                    float input_scale, bool is_held, nb::handle listener,
                                    const std::optional<TemporalFrame>& temporal) {
  ImageViews views;
  mf_denoise_job job{.input = views.of(inputs, 0),
                     .albedo = views.of(inputs, 1),
                     .normal = views.of(inputs, 2),
                     .output = views.of(output),
                     .input_scale = input_scale,
                     .scale_use = is_held ? MF_SCALE_HELD : MF_SCALE_FIXED};
  mf_temporal_frame frame{};
  if (temporal) {
    const auto& [passes, jitter, motion_scale, planes, depth_flags, reset, view, is_context] = *temporal;
    frame = {.jitter_x = jitter.first,
             .jitter_y = jitter.second,
             .motion_scale_x = motion_scale.first,
             .motion_scale_y = motion_scale.second,
             .near_plane = planes.first,
             .far_plane = planes.second,
             .depth_flags = depth_flags,
             .reset = reset ? 1 : 0,
             .view = static_cast<mf_view>(view),
             .is_context = is_context ? 1 : 0};
    job.frame = &frame;
    job.depth = views.of(passes, 0);
    job.motion = views.of(passes, 1);
    job.next_motion = views.of(passes, 2);
  }
  mf_denoise_result result{};
  Watch(listener).run([&](mf_progress_fn progress, void* user) {
    job.progress = progress;
    job.progress_user = user;
    result = views.has_cuda() ? self.run_after(nullptr, job) : self.run(job);
  });
  return {result.input_scale, result.has_output != 0};
}

// As mf_light_pass.
using LightPass = std::tuple<Array, std::optional<Array>, std::optional<Array>, std::optional<Array>>;

// Returns how far the beauty gave way.
double balance(const Array& noisy, const Array& denoised, const std::vector<LightPass>& given) {
  ImageViews views;
  std::vector<mf_light_pass> passes;
  passes.reserve(given.size());
  for (const auto& [light, result, color, denoised_color] : given) {
    passes.push_back({.noisy = views.of(light),
                      .denoised = result ? views.of(*result) : nullptr,
                      .color = color ? views.of(*color) : nullptr,
                      .denoised_color = denoised_color ? views.of(*denoised_color) : nullptr});
  }
  const std::pair beauty(views.of(noisy), views.of(denoised));
  if (views.has_cuda())
    throw nb::type_error("light passes are balanced in host memory; move them to the CPU first");
  const gil::Released unlocked;
  return balance_light_passes(*beauty.first, *beauty.second, passes).beauty_change;
}

void create_upscaler(Upscaler* self, const Device& device, const Model& model, std::pair<int, int> output,
                     std::pair<int, int> render) {
  new (self) Upscaler(device, {.model = model.get(),
                               .output_width = output.first,
                               .output_height = output.second,
                               .max_render_width = render.first,
                               .max_render_height = render.second});
}

void run_upscaler(Upscaler& self, const Array& color, const Array& depth, const Array& motion,
                  const Array& output, Pair jitter, Pair motion_scale, float exposure, Pair planes, float fov,
                  uint32_t depth_flags, bool reset) {
  ImageViews views;
  const mf_upscale_job job{.color = views.of(color),
                           .depth = views.of(depth),
                           .motion = views.of(motion),
                           .output = views.of(output)};
  const mf_upscale_frame frame{.jitter_x = jitter.first,
                               .jitter_y = jitter.second,
                               .motion_scale_x = motion_scale.first,
                               .motion_scale_y = motion_scale.second,
                               .exposure = exposure,
                               .near_plane = planes.first,
                               .far_plane = planes.second,
                               .vertical_fov = fov,
                               .depth_flags = depth_flags,
                               .reset = reset ? 1 : 0};
  const gil::Released unlocked;
  views.has_cuda() ? self.run_after(nullptr, job, frame) : self.run(job, frame);
}

void bind_effects(nb::module_& module) {
  using namespace nb::literals;
  const nb::class_<History> history(module, "History");
  nb::class_<Denoiser>(module, "Denoiser")
      .def("__init__", create_denoiser, "device"_a, "width"_a, "height"_a, "guides"_a, "content"_a,
           "guide_noise"_a, "quality"_a, "precision"_a, "denoises_alpha"_a, "repairs"_a, "max_memory_bytes"_a,
           "model"_a.none(), "temporal"_a, "normal_encoding"_a, WithoutGil())
      .def("run", run_denoiser, "inputs"_a, "output"_a, "input_scale"_a, "is_held"_a, "listener"_a.none(),
           "frame"_a.none())
      .def("save_history", &Denoiser::save_history, WithoutGil())
      .def("restore_history", &Denoiser::restore_history, WithoutGil());
  module.def("balance", balance);
  nb::class_<Upscaler>(module, "Upscaler")
      .def("__init__", create_upscaler, WithoutGil())
      .def("run", run_upscaler)
      .def("save_history", &Upscaler::save_history, WithoutGil())
      .def("restore_history", &Upscaler::restore_history, WithoutGil());
  module.def("upscale_jitter", [](uint64_t frame, int render_width, int output_width) {
    Pair jitter;
    check(mf_upscale_jitter(frame, render_width, output_width, &jitter.first, &jitter.second));
    return jitter;
  });
}

}  // namespace

NB_MODULE(_core, module) {
  // What a daemon thread holds outlives Python.
  nb::set_leak_warnings(false);
  gil::wait_for_threads_at_exit();
  nb::register_exception_translator([](const std::exception_ptr& exception, void* /*user*/) {
    try {
      std::rethrow_exception(exception);
    } catch (const Error& error) {
      PyErr_SetObject(exception_for(error.status()), text_of(error.what()).ptr());
    }
  });
  module.def("version", mf_version);
  module.def("weights_directory", [] { return nb::bytes(mf_weights_directory()); });
  bind_devices(module);
  bind_cuda_arrays(module);
  bind_models(module);
  bind_effects(module);
}
