// The private helpers of midframe.hpp: filling in struct_size, and calling Vulkan's or WebGPU's entry points.
#ifndef MIDFRAME_DETAIL_HPP
#define MIDFRAME_DETAIL_HPP

#include <midframe/embed.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <vector>

// Only declared, so that no graphics API's header is needed. Templates reach the functions of
// midframe/vulkan.h and midframe/webgpu.h by argument-dependent lookup, when a host instantiates them.
// NOLINTBEGIN(readability-identifier-naming)
struct VkCommandBuffer_T;
struct mf_vulkan_needs;
struct mf_vulkan_needs_info;
struct mf_vulkan_device_options;
struct mf_vulkan_denoise_job;
struct mf_vulkan_upscale_job;
struct mf_vulkan_run_job;
struct WGPUCommandEncoderImpl;
struct mf_webgpu_device_options;
struct mf_webgpu_denoise_job;
struct mf_webgpu_upscale_job;
struct mf_webgpu_run_job;
// NOLINTEND(readability-identifier-naming)

namespace midframe::detail {

// The jobs and recording calls of the graphics API that has this type of command buffer.
template <class Commands>
struct Api;

template <>
struct Api<VkCommandBuffer_T*> {
  using DenoiseJob = mf_vulkan_denoise_job;
  using UpscaleJob = mf_vulkan_upscale_job;
  using RunJob = mf_vulkan_run_job;
  static mf_status record_denoise(auto... arguments) { return mf_vulkan_record_denoise(arguments...); }
  static mf_status record_slice(auto... arguments) { return mf_vulkan_record_slice(arguments...); }
  static mf_status record_upscale(auto... arguments) { return mf_vulkan_record_upscale(arguments...); }
  static mf_status record_run(auto... arguments) { return mf_vulkan_record_run(arguments...); }
};

template <>
struct Api<WGPUCommandEncoderImpl*> {
  using DenoiseJob = mf_webgpu_denoise_job;
  using UpscaleJob = mf_webgpu_upscale_job;
  using RunJob = mf_webgpu_run_job;
  static mf_status record_denoise(auto... arguments) { return mf_webgpu_record_denoise(arguments...); }
  static mf_status record_slice(auto... arguments) { return mf_webgpu_record_slice(arguments...); }
  static mf_status record_upscale(auto... arguments) { return mf_webgpu_record_upscale(arguments...); }
  static mf_status record_run(auto... arguments) { return mf_webgpu_record_run(arguments...); }
};

template <class Job>
mf_status start_slices(mf_denoiser* denoiser, const Job* job) {
  if constexpr (std::is_same_v<Job, mf_vulkan_denoise_job>) {
    return mf_vulkan_start_slices(denoiser, job);
  } else {
    return mf_webgpu_start_slices(denoiser, job);
  }
}

template <class Needs>
void release_vulkan_needs(Needs* needs) {
  mf_vulkan_needs_release(needs);
}

template <class Struct>
Struct sized(Struct value = {}) {
  value.struct_size = sizeof(Struct);
  return value;
}

// A host's struct may be const, so `pointer` is turned to a copy with struct_size set. Null stays null.
template <class Struct>
void point_at_sized_copy(const Struct*& pointer, Struct& copy) {
  if (pointer == nullptr) return;
  copy = sized(*pointer);
  pointer = &copy;
}

template <class Pointer>
using Pointee = std::remove_cv_t<std::remove_pointer_t<Pointer>>;

// Holds a sized copy of a field that only some APIs' jobs have. `Field` finds it, if the job has one.
template <class Job, class Field>
struct SizedField {
  explicit SizedField(Job& /*job*/) {}
};
template <class Job, std::invocable<Job&> Field>
struct SizedField<Job, Field> {
  explicit SizedField(Job& job) { point_at_sized_copy(*Field()(job), copy); }
  Pointee<Pointee<std::invoke_result_t<Field, Job&>>> copy{};
};

struct ExposureField {
  auto operator()(auto& job) const -> decltype(&job.exposure) { return &job.exposure; }
};
struct TimestampsField {
  auto operator()(auto& job) const -> decltype(&job.timestamps) { return &job.timestamps; }
};

// An array that lies on the stack unless it is long. Its elements start uninitialised.
template <class Element>
class SmallArray {
 public:
  explicit SmallArray(size_t count) : long_(count > kOnStack ? count : 0) {}
  Element* data() { return long_.empty() ? short_.data() : long_.data(); }

 private:
  static constexpr size_t kOnStack = 64;
  std::array<Element, kOnStack> short_;
  std::vector<Element> long_;
};

template <class Tensor>
struct ImageOf {
  using Type = std::nullptr_t;
};
template <class Tensor>
  requires requires(Tensor tensor) { tensor.image; }
struct ImageOf<Tensor> {
  using Type = std::remove_cvref_t<decltype(*Tensor::image)>;
};

// Holds sized copies of an array of tensors, and of the images that they point to.
template <class Tensor>
class SizedTensors {
 public:
  SizedTensors(const Tensor*& first, size_t count) : tensors_(count), images_(count) {
    if (first == nullptr) return;
    for (size_t i = 0; i < count; ++i) {
      Tensor& tensor = tensors_.data()[i];
      tensor = sized(first[i]);
      if constexpr (requires { tensor.image; }) point_at_sized_copy(tensor.image, images_.data()[i]);
    }
    first = tensors_.data();
  }
  SizedTensors(const SizedTensors&) = delete;
  SizedTensors& operator=(const SizedTensors&) = delete;

 private:
  SmallArray<Tensor> tensors_;
  SmallArray<typename ImageOf<Tensor>::Type> images_;
};

// These set struct_size in a job, blocking or recorded, and in all that it points to. The job then points
// into the object. Never return one from a function: GCC assumes that no pointer to a result escapes.
template <class Job>
class SizedJob {
 public:
  SizedJob(const SizedJob&) = delete;
  SizedJob& operator=(const SizedJob&) = delete;

 protected:
  explicit SizedJob(Job& job) : exposure_(job), timestamps_(job) { job.struct_size = sizeof(Job); }

 private:
  SizedField<Job, ExposureField> exposure_;
  SizedField<Job, TimestampsField> timestamps_;
};

template <class Job>
class SizedDenoiseJob : SizedJob<Job> {
 public:
  explicit SizedDenoiseJob(Job& job) : SizedJob<Job>(job) {
    auto copy = images_.begin();
    for (auto* image : {&job.input, &job.albedo, &job.normal, &job.output, &job.depth, &job.motion})
      point_at_sized_copy(*image, *copy++);
    if constexpr (requires { job.next_motion; }) point_at_sized_copy(job.next_motion, *copy);
    point_at_sized_copy(job.frame, frame_);
  }

 private:
  std::array<Pointee<decltype(Job::input)>, 7> images_{};
  mf_temporal_frame frame_{};
};

template <class Job>
class SizedUpscaleJob : SizedJob<Job> {
 public:
  explicit SizedUpscaleJob(Job& job) : SizedJob<Job>(job) {
    auto copy = images_.begin();
    for (auto* image : {&job.color, &job.depth, &job.motion, &job.output})
      point_at_sized_copy(*image, *copy++);
    point_at_sized_copy(job.frame, frame_);
  }

 private:
  std::array<Pointee<decltype(Job::color)>, 4> images_{};
  mf_upscale_frame frame_{};
};

template <class Job>
class SizedRunJob : SizedJob<Job> {
 public:
  explicit SizedRunJob(Job& job)
      : SizedJob<Job>(job), inputs_(job.inputs, job.input_count), outputs_(job.outputs, job.output_count) {}

 private:
  SizedTensors<Pointee<decltype(Job::inputs)>> inputs_;
  SizedTensors<Pointee<decltype(Job::outputs)>> outputs_;
};

}  // namespace midframe::detail

#endif
