/* Midframe on the host's own Vulkan device, in the host's own command buffer. The comments here are the
 * contract, together with those in embed.h. A frame takes three calls:
 *
 *   mf_device_begin_frame(device, frame, finished_frame);
 *   mf_vulkan_record_denoise(denoiser, commands, &denoise_job);
 *   mf_vulkan_record_upscale(upscaler, commands, &upscale_job);
 *
 * Commands   The command buffer is recording, outside any render pass, for the queue family that the device
 *            was adopted with. Submit it at most once. One object's recordings run in the order in which they
 *            were made: on one queue, or ordered by semaphores. A recording replaces the bound compute
 *            pipeline, its descriptor sets 0 and 1, and the push constants.
 * Barriers   Midframe reads and writes the host's resources only in the compute shader stage. A recording
 *            starts with a barrier after all earlier compute and transfer work on the queue, so what those
 *            wrote, another recording included, needs no barrier of the host's. For all else the host gives
 *            barriers: before, to VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT with VK_ACCESS_SHADER_READ_BIT (and
 *            WRITE for an output); after, from that stage with VK_ACCESS_SHADER_WRITE_BIT, for its own use of
 *            an output and before it overwrites an input.
 * Layouts    Midframe changes no layout and no queue ownership of the host's resources.
 * Lifetimes  Views and buffers live until their frame has finished, and may be different in every frame. The
 *            instance, the device and all else in mf_vulkan_device_options outlive Midframe's last handle.
 * Loss       A lost device gives MF_ERROR_DEVICE from the calls that meet it. Call mf_device_finish_frames
 *            and release everything as usual.
 */
#ifndef MIDFRAME_VULKAN_H
#define MIDFRAME_VULKAN_H

#include <midframe/embed.h>
#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Before the host creates its device ------------------------------------------------------------ */

/* The extensions and features that Midframe would use and that one physical device has. All are optional:
 * the capability report says what is lost without each. */
typedef struct mf_vulkan_needs mf_vulkan_needs;

/* The instance and the physical device have Vulkan 1.2 or later. */
MF_API mf_status mf_vulkan_needs_create(PFN_vkGetInstanceProcAddr get_instance_proc_addr, VkInstance instance,
                                        VkPhysicalDevice physical_device, mf_vulkan_needs** needs);
MF_API void mf_vulkan_needs_release(mf_vulkan_needs* needs);

/* Adds them to `info`, and removes nothing. Feature structs that are already in its chain are edited in
 * place, so they must be writable. `info` then points into `needs`, until that is released. */
MF_API mf_status mf_vulkan_needs_apply(mf_vulkan_needs* needs, VkDeviceCreateInfo* info);

/* For a host that enables them in a way of its own. Strings live as long as `needs`. */
typedef struct mf_vulkan_needs_info {
  size_t struct_size;
  const char* const* extensions;
  size_t extension_count;
  const char* const* features; /* as Vulkan's structs name them, such as "shaderFloat16" */
  size_t feature_count;
} mf_vulkan_needs_info;

MF_API mf_status mf_vulkan_needs_get_info(const mf_vulkan_needs* needs, mf_vulkan_needs_info* info);

/* ---- Adopting the device ----------------------------------------------------------------------------- */

typedef struct mf_vulkan_allocation {
  VkDeviceMemory memory;
  VkDeviceSize offset;
  void* mapped; /* for host-visible memory: the address of the byte at `offset`, until it is freed */
  void* handle; /* the host's own, for when it is freed */
} mf_vulkan_allocation;

/* Both are called on any thread, but never by a recording call. `properties` is DEVICE_LOCAL, or HOST_VISIBLE
 * with HOST_COHERENT. Where bufferDeviceAddress is enabled, memory has VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT.
 * Requirements for images already allow for bufferImageGranularity. */
typedef VkResult (*mf_vulkan_allocate_fn)(void* user, const VkMemoryRequirements* requirements,
                                          VkMemoryPropertyFlags properties, mf_vulkan_allocation* allocation);
typedef void (*mf_vulkan_free_fn)(void* user, const mf_vulkan_allocation* allocation);

/* Called with 1 before each of Midframe's submissions, and with 0 after it. */
typedef void (*mf_vulkan_lock_fn)(void* user, int32_t is_locking);

typedef struct mf_vulkan_device_options {
  size_t struct_size;
  PFN_vkGetInstanceProcAddr get_instance_proc_addr; /* every Vulkan call goes through it */
  VkInstance instance;
  VkPhysicalDevice physical_device;
  VkDevice device;
  /* What the two were created with, or anything that lists the same version, extensions and features. Read
   * during the call only. Midframe uses nothing that is not listed here. instance_info may be NULL, which
   * stands for Vulkan 1.2 with no extensions. */
  const VkInstanceCreateInfo* instance_info;
  const VkDeviceCreateInfo* device_info;
  uint32_t queue_family; /* of the command buffers; it supports compute */

  /* The rest is optional. Of the common options, `threads` bounds the threads that compile pipelines. The id
   * is ignored, and so is the job system, since plans are built on a thread of Midframe's own. */
  const mf_device_options* common;

  /* Without a queue Midframe submits nothing to this device: blocking runs, and reads and writes of an
   * mf_buffer, are MF_ERROR_UNSUPPORTED; weights go up in a plan's first recording; and to learn the layout
   * of the matrix units, adopting opens a device of its own for a moment. With a queue of queue_family it
   * submits from any thread, so a host that uses the same queue gives lock_queue. */
  VkQueue queue;
  mf_vulkan_lock_fn lock_queue;
  void* lock_queue_user;

  const VkAllocationCallbacks* host_allocator;
  mf_vulkan_allocate_fn allocate; /* both or neither */
  mf_vulkan_free_fn free;
  void* allocator_user;

  /* Takes the place of Midframe's cache on disk. It must not be externally synchronised. */
  VkPipelineCache pipeline_cache;

  /* Working memory for all objects of this device together, which the host may use for anything else between
   * recordings, with barriers as for an output. A denoiser tiles to fit it. A plan that cannot fit has memory
   * of its own, and a warning says so. The offset is a multiple of 256, and the buffer has the usages of a
   * tensor's. All recordings then run in order, as if of one object. */
  VkBuffer scratch;
  VkDeviceSize scratch_offset;
  VkDeviceSize scratch_bytes;

  uint32_t max_cached_plans; /* for each object; 0 for 4 */
  /* How many of one object's recordings may be in unfinished frames; 0 for 8. One more is MF_ERROR_BUSY. */
  uint32_t max_recordings_in_flight;
} mf_vulkan_device_options;

/* The result is a device like any other, for denoisers, upscalers and runners. Its id is "vulkan:host". */
MF_API mf_status mf_vulkan_adopt_device(const mf_vulkan_device_options* options, mf_device** device);

/* ---- Images and tensors ------------------------------------------------------------------------------ */

/* A rectangle of an image or of a buffer; exactly one of `view` and `buffer` is set. Nothing outside the
 * rectangle is written, or affects a result. No output overlaps an input.
 *
 * A view is 2D and single-sampled. An input needs only VK_IMAGE_USAGE_SAMPLED_BIT, and may have a usual
 * float, UNORM, SNORM or SRGB format of 8 or more bits, or be the depth aspect of any depth format; it is
 * read as a shader would fetch it. An output needs VK_IMAGE_USAGE_STORAGE_BIT and is in
 * VK_IMAGE_LAYOUT_GENERAL. Texels are written whole: where there is no alpha to copy, alpha becomes 1.
 *
 * A buffer needs VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, and a size that is a multiple of 4. Its format is
 * R, RG, RGB or RGBA of 16-bit or 32-bit SFLOAT. Pixel (0, 0) of the rectangle starts at
 * offset + y * row_stride + x * pixel_stride, and all else is as for an mf_image. */
typedef struct mf_vulkan_image {
  size_t struct_size;
  VkImageView view;
  VkFormat format;
  VkImageLayout layout; /* of an input; 0 for VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL */
  int32_t x;
  int32_t y;
  int32_t width;
  int32_t height;
  VkBuffer buffer;
  VkDeviceSize offset;
  int64_t pixel_stride; /* 0: the format's size */
  int64_t row_stride;   /* 0: x + width, times the size of the pixel stride */
} mf_vulkan_image;

/* An input or an output of a runner; exactly one of `buffer` and `image` is set.
 * All tensors of an array have the same struct_size. */
typedef struct mf_vulkan_tensor {
  size_t struct_size;
  const char* name;

  /* Dense and row-major, with the runner's type and shape. The offset is a multiple of 256. The buffer needs
   * VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, and VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT where that feature is
   * enabled. Its size is a multiple of 4. A state's output also needs VK_BUFFER_USAGE_TRANSFER_DST_BIT. */
  VkBuffer buffer;
  VkDeviceSize offset;

  /* For a tensor that is shaped like an image (see mf_runner_prepare), of floats or 8-bit integers, which are
   * rounded and clamped. Channel c of the destination is channel c of the source times scale[c] plus bias[c];
   * a source of one channel is grey, one of two is (a, b, b), and a missing alpha is 1. Where the two differ
   * in size, the source is resampled bilinearly, with pixel centres aligned, and antialiased if it shrinks.
   */
  const mf_vulkan_image* image;
  float scale[4]; /* all 0: all 1 */
  float bias[4];
} mf_vulkan_tensor;

/* ---- Recording ----------------------------------------------------------------------------------------- */

/* As mf_denoise_job, but the images may have any size that they share; see mf_denoiser_prepare. */
typedef struct mf_vulkan_denoise_job {
  size_t struct_size;
  const mf_vulkan_image* input;
  const mf_vulkan_image* albedo;
  const mf_vulkan_image* normal;
  const mf_vulkan_image* output;
  float input_scale;
  /* Instead of input_scale, a value on the GPU: the first channel of this image's first pixel. One that is
   * not positive and finite counts as 1. */
  const mf_vulkan_image* exposure;
  int32_t profile; /* non-zero: time each step, which slows the GPU a little */
  /* For a causal denoiser. The history carries over a change of size. It moves on as the job is recorded, so
   * set frame.reset after discarding one. */
  const mf_vulkan_image* depth;
  const mf_vulkan_image* motion;
  const mf_temporal_frame* frame;
  mf_scale_use scale_use;
} mf_vulkan_denoise_job;

MF_API mf_status mf_vulkan_record_denoise(mf_denoiser* denoiser, VkCommandBuffer commands,
                                          const mf_vulkan_denoise_job* job);

/* Starts a job that is recorded a slice at a time, with the same result as a whole one. Until it has finished
 * or is aborted, its images stay alive and its inputs unchanged, and the denoiser refuses other jobs. Each
 * slice needs the images in the layouts that were stated here. Abort after discarding a slice. */
MF_API mf_status mf_vulkan_start_slices(mf_denoiser* denoiser, const mf_vulkan_denoise_job* job);

/* Records as much as should take the GPU `budget_ms`, going by the time that earlier work took, and at least
 * a tile of 64x64 pixels. Call it in each frame until the report says that the job has finished. */
MF_API mf_status mf_vulkan_record_slice(mf_denoiser* denoiser, VkCommandBuffer commands, double budget_ms,
                                        mf_slice_report* report);

/* As mf_upscale_job. The history moves on as the job is recorded, so set frame.reset after discarding one. */
typedef struct mf_vulkan_upscale_job {
  size_t struct_size;
  const mf_vulkan_image* color;
  const mf_vulkan_image* depth;
  const mf_vulkan_image* motion;
  const mf_vulkan_image* output;
  const mf_upscale_frame* frame;
  const mf_vulkan_image* exposure; /* instead of the frame's; as for a denoiser */
  int32_t profile;
} mf_vulkan_upscale_job;

MF_API mf_status mf_vulkan_record_upscale(mf_upscaler* upscaler, VkCommandBuffer commands,
                                          const mf_vulkan_upscale_job* job);

/* Tensors go by name, in any order. Fixed inputs are left out, and an output that is left out is dropped.
 * State moves on as the job is recorded, so call mf_runner_reset after discarding one. */
typedef struct mf_vulkan_run_job {
  size_t struct_size;
  const mf_vulkan_tensor* inputs;
  size_t input_count;
  const mf_vulkan_tensor* outputs;
  size_t output_count;
  int32_t width; /* both 0: the shapes that the runner was created with; else see mf_runner_prepare */
  int32_t height;
  /* To spread a run over frames, record its steps in consecutive ranges, each with the same tensors and size.
   * Inputs stay unchanged, and the device's scratch memory untouched, until the last range. A range from
   * step 0 abandons an unfinished run. mf_runner_get_step has each step's cost. */
  size_t first_step;
  size_t step_count; /* 0, or more than remain: all that remain */
  int32_t profile;
} mf_vulkan_run_job;

MF_API mf_status mf_vulkan_record_run(mf_runner* runner, VkCommandBuffer commands,
                                      const mf_vulkan_run_job* job);

#ifdef __cplusplus
}
#endif

#endif
