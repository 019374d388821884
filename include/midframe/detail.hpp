// The private helpers of midframe.hpp: filling in struct_size, and calling Vulkan's or WebGPU's entry points.
#ifndef MIDFRAME_DETAIL_HPP
#define MIDFRAME_DETAIL_HPP

#include <midframe/embed.h>

#include <array>
#include <cstddef>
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

// Holds the copy of point_at_sized_copy.
template <class Struct>
class SizedCopy {
 public:
  explicit SizedCopy(const Struct*& pointer) { point_at_sized_copy(pointer, copy_); }
  SizedCopy(const SizedCopy&) = delete;
  SizedCopy& operator=(const SizedCopy&) = delete;

 private:
  Struct copy_{};
};

// These two give a SizedCopy for a field that only some APIs' jobs have.
auto sized_exposure(auto& job) {
  if constexpr (requires { job.exposure; }) {
    return SizedCopy(job.exposure);
  } else {
    return nullptr;
  }
}

auto sized_timestamps(auto& job) {
  if constexpr (requires { job.timestamps; }) {
    return SizedCopy(job.timestamps);
  } else {
    return nullptr;
  }
}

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

// As SizedCopy, for an array of tensors and the images that they point to.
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

// Each of these sets struct_size in a job, blocking or recorded, and in all that the job points to.
// The job then points into the result.
auto size_denoise_job(auto& job) {
  using Image = decltype(SizedCopy(job.input));
  struct Copies {
    Image input, albedo, normal, output;
    decltype(sized_exposure(job)) exposure;
    decltype(sized_timestamps(job)) timestamps;
  };
  job = sized(job);
  return Copies{Image(job.input),  Image(job.albedo),   Image(job.normal),
                Image(job.output), sized_exposure(job), sized_timestamps(job)};
}

auto size_upscale_job(auto& job) {
  using Image = decltype(SizedCopy(job.color));
  struct Copies {
    Image color, depth, motion, output;
    SizedCopy<mf_upscale_frame> frame;
    decltype(sized_exposure(job)) exposure;
    decltype(sized_timestamps(job)) timestamps;
  };
  job = sized(job);
  return Copies{Image(job.color),     Image(job.depth),    Image(job.motion),    Image(job.output),
                SizedCopy(job.frame), sized_exposure(job), sized_timestamps(job)};
}

auto size_run_job(auto& job) {
  using Tensors = decltype(SizedTensors(job.inputs, 0));
  struct Copies {
    Tensors inputs, outputs;
    decltype(sized_timestamps(job)) timestamps;
  };
  job = sized(job);
  return Copies{Tensors(job.inputs, job.input_count), Tensors(job.outputs, job.output_count),
                sized_timestamps(job)};
}

}  // namespace midframe::detail

#endif
