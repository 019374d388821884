/* Midframe on the host's own WebGPU device, in the host's own command encoder. The comments here are the
 * contract, together with those in embed.h. The host uses wgpu-native 27, and includes its wgpu.h itself:
 *
 *   MF_WEBGPU_DEFINE_LOOKUP(find_function)            once, in a file that includes wgpu.h
 *   options.lookup = find_function;
 *   mf_webgpu_adopt_device(&options, &device);
 *
 *   mf_device_begin_frame(device, frame, finished_frame);         in each frame
 *   mf_webgpu_record_denoise(denoiser, encoder, &denoise_job);
 *
 * Commands   The encoder has no open pass. A recording adds one compute pass, with a clear before it and a
 *            few small copies after it. A profiled recording has a pass for each launch of a kernel. One
 *            object's recordings are submitted in the order in which they were made.
 * Memory     Unlike embed.h's, a recording makes small objects: bind groups, which WebGPU cannot change, and
 *            views. It writes its parameters through the queue. Reading an outcome allocates too.
 * Errors     wgpu-native aborts the process on submitting invalid commands. So sizes, formats and usages are
 *            checked first, and refused by name. Midframe cannot see that a resource has been destroyed or
 *            is another device's; a host that may do either checks an error scope before it submits.
 * Scopes     Creation and blocking calls use error scopes, of which a device has one stack for all threads.
 *            So plans are built on Midframe's own thread only where the host gives `lock_scopes`. Otherwise
 *            a size is MF_ERROR_NOT_READY until it has been prepared, and preparing always waits.
 * Callbacks  Blocking calls submit and poll. Reading an outcome polls without waiting, and a recording reads
 *            those that are due. Either may call the host's own callbacks, on the calling thread.
 * Loss       Call mf_webgpu_report_loss from the device's lost callback. wgpu-native aborts the process
 *            where a submission or a poll is the first to meet the loss.
 */
#ifndef MIDFRAME_WEBGPU_H
#define MIDFRAME_WEBGPU_H

#include <midframe/embed.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As in webgpu.h, whose place differs from one package to the next. */
typedef struct WGPUAdapterImpl* WGPUAdapter;
typedef struct WGPUBufferImpl* WGPUBuffer;
typedef struct WGPUCommandEncoderImpl* WGPUCommandEncoder;
typedef struct WGPUDeviceImpl* WGPUDevice;
typedef struct WGPUQuerySetImpl* WGPUQuerySet;
typedef struct WGPUTextureImpl* WGPUTexture;

/* ---- The host's WebGPU ------------------------------------------------------------------------------- */

/* clang-format off */
#define MF_WEBGPU_RECORDING_FUNCTIONS(X) \
  X(AdapterGetInfo) X(AdapterInfoFreeMembers) X(BindGroupLayoutRelease) X(BindGroupRelease) \
  X(BufferGetConstMappedRange) X(BufferGetSize) X(BufferGetUsage) X(BufferMapAsync) X(BufferRelease) X(BufferUnmap) \
  X(CommandEncoderBeginComputePass) X(CommandEncoderClearBuffer) X(CommandEncoderCopyBufferToBuffer) \
  X(CommandEncoderResolveQuerySet) X(ComputePassEncoderDispatchWorkgroups) X(ComputePassEncoderEnd) \
  X(ComputePassEncoderRelease) X(ComputePassEncoderSetBindGroup) X(ComputePassEncoderSetPipeline) \
  X(ComputePipelineRelease) X(DeviceAddRef) X(DeviceCreateBindGroup) X(DeviceCreateBindGroupLayout) \
  X(DeviceCreateBuffer) X(DeviceCreateComputePipeline) X(DeviceCreatePipelineLayout) X(DeviceCreateQuerySet) \
  X(DeviceCreateShaderModule) X(DeviceCreateTexture) X(DeviceGetLimits) X(DeviceGetQueue) X(DeviceHasFeature) \
  X(DeviceRelease) X(PipelineLayoutRelease) X(QuerySetGetCount) X(QuerySetGetType) X(QuerySetRelease) \
  X(QueueGetTimestampPeriod) X(QueueRelease) X(QueueWriteBuffer) X(ShaderModuleRelease) X(TextureCreateView) \
  X(TextureGetDepthOrArrayLayers) X(TextureGetDimension) X(TextureGetFormat) X(TextureGetHeight) \
  X(TextureGetMipLevelCount) X(TextureGetSampleCount) X(TextureGetUsage) X(TextureGetWidth) X(TextureRelease) \
  X(TextureViewRelease)
/* Without all of these Midframe submits nothing, never polls, and leaves error scopes to the host. Blocking
 * runs, and reads and writes of an mf_buffer, are then MF_ERROR_UNSUPPORTED. */
#define MF_WEBGPU_BLOCKING_FUNCTIONS(X) \
  X(CommandBufferRelease) X(CommandEncoderFinish) X(CommandEncoderRelease) X(DeviceCreateCommandEncoder) \
  X(DevicePoll) X(DevicePopErrorScope) X(DevicePushErrorScope) X(QueueSubmit)
/* clang-format on */

/* Gives the function of this name, such as "wgpuDeviceCreateBuffer", or NULL. Midframe calls WebGPU through
 * nothing else, so the host may link it statically. Later releases never require more names.
 * "wgpuGetVersion" is optional, and lets a refusal name the release. */
typedef void (*mf_webgpu_function)(void);
typedef mf_webgpu_function (*mf_webgpu_lookup_fn)(const char* name);

#define MF_WEBGPU_MATCH(function) \
  if (strcmp(name, "wgpu" #function) == 0) return (mf_webgpu_function)wgpu##function;
#define MF_WEBGPU_DEFINE_LOOKUP(lookup)                \
  static mf_webgpu_function lookup(const char* name) { \
    MF_WEBGPU_RECORDING_FUNCTIONS(MF_WEBGPU_MATCH)     \
    MF_WEBGPU_BLOCKING_FUNCTIONS(MF_WEBGPU_MATCH)      \
    MF_WEBGPU_MATCH(GetVersion)                        \
    return NULL;                                       \
  }

/* ---- Adopting the device ----------------------------------------------------------------------------- */

/* Called with 1 before Midframe opens its error scopes, and with 0 once it has closed them, which may be a
 * whole compilation later. The host holds the same lock while it has a scope open, and then calls nothing of
 * Midframe's but the recording calls. */
typedef void (*mf_webgpu_lock_fn)(void* user, int32_t is_locking);

typedef enum mf_webgpu_flag {
  MF_WEBGPU_NO_DOT_PRODUCTS = 1 /* the device's WGSL lacks packed_4x8_integer_dot_product */
} mf_webgpu_flag;

/* The device needs no feature, and no more than the default limits. Midframe uses shader-f16, timestamp-query
 * and larger buffers where the device was created with them. */
typedef struct mf_webgpu_device_options {
  size_t struct_size;
  mf_webgpu_lookup_fn lookup;
  /* Midframe keeps a reference. The host does not destroy the device before Midframe's last handle goes. */
  WGPUDevice device;

  /* The rest is optional. The adapter is read during the call only, for its name and kind; without one the
   * GPU counts as integrated. Of the common options, only the warning is used. */
  WGPUAdapter adapter;
  const mf_device_options* common;
  uint32_t flags;            /* mf_webgpu_flag bits */
  uint32_t max_cached_plans; /* for each object; 0 for 4 */
  /* How many of one object's recordings may be in unfinished frames; 0 for 8. One more is MF_ERROR_BUSY. */
  uint32_t max_recordings_in_flight;
  mf_webgpu_lock_fn lock_scopes;
  void* lock_scopes_user;
} mf_webgpu_device_options;

/* The result is a device like any other, for denoisers, upscalers and runners. Its id is "webgpu:host".
 * A device of another release than wgpu-native 27 is MF_ERROR_UNSUPPORTED, and stays as it was. */
MF_API mf_status mf_webgpu_adopt_device(const mf_webgpu_device_options* options, mf_device** device);

/* From any thread. Whatever needs the device then fails with MF_ERROR_DEVICE; release everything as usual. */
MF_API mf_status mf_webgpu_report_loss(mf_device* device);

/* ---- Images and tensors ------------------------------------------------------------------------------ */

/* A rectangle of a texture or of a buffer; exactly one of the two is set. Nothing outside the rectangle is
 * written, or affects a result. WebGPU lets no dispatch read and write one buffer, or one level and layer of
 * a texture, so an output shares neither with an input.
 *
 * A texture is 2D and single-sampled. An input needs the usage TextureBinding, and may have any float or
 * depth format, or a normalised one of 8 or 10 bits; it is read as a shader would load it. An output needs
 * StorageBinding, and is rgba16float, rgba32float, rgba8unorm or r32float. Texels are written whole: where
 * there is no alpha to copy, alpha becomes 1.
 *
 * A buffer needs the usage Storage, and a size that is a multiple of 4. Pixel (0, 0) of the rectangle starts
 * at offset + y * row_stride + x * pixel_stride, and all else is as for an mf_image. */
typedef struct mf_webgpu_image {
  size_t struct_size;
  WGPUTexture texture;
  uint32_t mip_level;
  uint32_t array_layer;
  int32_t x;
  int32_t y;
  int32_t width; /* for a texture, 0 reaches to its edge */
  int32_t height;
  WGPUBuffer buffer;
  uint64_t offset;
  int32_t channels; /* of a buffer, as is the type */
  mf_type type;
  int64_t pixel_stride; /* 0: channels times the type's size */
  int64_t row_stride;   /* 0: x + width, times the size of the pixel stride */
} mf_webgpu_image;

/* An input or an output of a runner; exactly one of `buffer` and `image` is set.
 * All tensors of an array have the same struct_size. */
typedef struct mf_webgpu_tensor {
  size_t struct_size;
  const char* name;

  /* Dense and row-major, with the runner's type and shape. The offset is a multiple of 256. The buffer needs
   * the usage Storage, and a size that is a multiple of 4. Give each output a buffer of its own. A state's
   * output also needs the usage CopyDst. */
  WGPUBuffer buffer;
  uint64_t offset;

  /* For a tensor that is shaped like an image (see mf_runner_prepare), of floats or 8-bit integers, which are
   * rounded and clamped. Channel c of the destination is channel c of the source times scale[c] plus bias[c];
   * a source of one channel is grey, one of two is (a, b, b), and a missing alpha is 1. Where the two differ
   * in size, the source is resampled bilinearly, with pixel centres aligned, and antialiased if it shrinks.
   */
  const mf_webgpu_image* image;
  float scale[4]; /* all 0: all 1 */
  float bias[4];
} mf_webgpu_tensor;

/* ---- Recording ----------------------------------------------------------------------------------------- */

/* The pass's timestampWrites, for a host that times its own passes. An index of UINT32_MAX is left out. A
 * pass has only one set, so the outcome of such a recording has no device_seconds. */
typedef struct mf_webgpu_timestamps {
  size_t struct_size;
  WGPUQuerySet query_set;
  uint32_t beginning_index;
  uint32_t end_index;
} mf_webgpu_timestamps;

/* As mf_denoise_job, but the images may have any size that they share; see mf_denoiser_prepare. */
typedef struct mf_webgpu_denoise_job {
  size_t struct_size;
  const mf_webgpu_image* input;
  const mf_webgpu_image* albedo;
  const mf_webgpu_image* normal;
  const mf_webgpu_image* output;
  float input_scale;
  /* Instead of input_scale, a value on the GPU: the first channel of this image's first pixel. One that is
   * not positive and finite counts as 1. */
  const mf_webgpu_image* exposure;
  const mf_webgpu_timestamps* timestamps; /* optional, here and below; not for slices */
  /* Non-zero, here and below: time each step, with a compute pass for each launch. Not with `timestamps`. */
  int32_t profile;
  /* For a causal denoiser. The history carries over a change of size. It moves on as the job is recorded, so
   * set frame.reset after discarding one. */
  const mf_webgpu_image* depth;
  const mf_webgpu_image* motion;
  const mf_temporal_frame* frame;
  mf_scale_use scale_use;
} mf_webgpu_denoise_job;

MF_API mf_status mf_webgpu_record_denoise(mf_denoiser* denoiser, WGPUCommandEncoder encoder,
                                          const mf_webgpu_denoise_job* job);

/* Starts a job that is recorded a slice at a time, with the same result as a whole one. Until it has finished
 * or is aborted, its images stay alive and its inputs unchanged, and the denoiser refuses other jobs. Abort
 * after discarding a slice. */
MF_API mf_status mf_webgpu_start_slices(mf_denoiser* denoiser, const mf_webgpu_denoise_job* job);

/* Records as much as should take the GPU `budget_ms`, going by the time that earlier work took, and at least
 * a tile of 64x64 pixels. Call it in each frame until the report says that the job has finished. */
MF_API mf_status mf_webgpu_record_slice(mf_denoiser* denoiser, WGPUCommandEncoder encoder, double budget_ms,
                                        mf_slice_report* report);

/* As mf_upscale_job. The history moves on as the job is recorded, so set frame.reset after discarding one. */
typedef struct mf_webgpu_upscale_job {
  size_t struct_size;
  const mf_webgpu_image* color;
  const mf_webgpu_image* depth;
  const mf_webgpu_image* motion;
  const mf_webgpu_image* output;
  const mf_upscale_frame* frame;
  const mf_webgpu_image* exposure; /* instead of the frame's; as for a denoiser */
  const mf_webgpu_timestamps* timestamps;
  int32_t profile;
} mf_webgpu_upscale_job;

MF_API mf_status mf_webgpu_record_upscale(mf_upscaler* upscaler, WGPUCommandEncoder encoder,
                                          const mf_webgpu_upscale_job* job);

/* Tensors go by name, in any order. Fixed inputs are left out, and an output that is left out is dropped.
 * State moves on as the job is recorded, so call mf_runner_reset after discarding one. */
typedef struct mf_webgpu_run_job {
  size_t struct_size;
  const mf_webgpu_tensor* inputs;
  size_t input_count;
  const mf_webgpu_tensor* outputs;
  size_t output_count;
  int32_t width; /* both 0: the shapes that the runner was created with; else see mf_runner_prepare */
  int32_t height;
  /* To spread a run over frames, record its steps in consecutive ranges, each with the same tensors and size.
   * Inputs stay unchanged until the last range. A range from step 0 abandons an unfinished run. */
  size_t first_step;
  size_t step_count; /* 0, or more than remain: all that remain */
  const mf_webgpu_timestamps* timestamps;
  int32_t profile;
} mf_webgpu_run_job;

MF_API mf_status mf_webgpu_record_run(mf_runner* runner, WGPUCommandEncoder encoder,
                                      const mf_webgpu_run_job* job);

#ifdef __cplusplus
}
#endif

#endif
