/* Midframe inside a host's frame: the part that is the same for every graphics API. vulkan.h and webgpu.h
 * include it. The conventions of midframe.h hold here too.
 *
 * Recording  A recording call adds commands to the host's command buffer. When it succeeds it has neither
 *            allocated, freed, compiled nor waited; when it fails it has recorded nothing. Like a run, it
 *            refuses with MF_ERROR_BUSY while another thread uses the same object.
 * Frames     Midframe never waits for the host's work. mf_device_begin_frame tells it what has finished.
 * Releasing  A denoiser, upscaler, runner or buffer may be released at any time. What the GPU may still use
 *            is destroyed once its frame has finished; a build in the background is waited for. Release the
 *            last handle, usually the device, only when every frame has finished.
 */
#ifndef MIDFRAME_EMBED_H
#define MIDFRAME_EMBED_H

#include <midframe/midframe.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Frames ---------------------------------------------------------------------------------------- */

/* What is recorded from now on belongs to `frame`. Numbers start above 0 and rise, in steps of any size.
 * Every frame up to `finished` has completed on the GPU, or was discarded; give 0 while none has.
 * Neither allocates nor waits. */
MF_API mf_status mf_device_begin_frame(mf_device* device, uint64_t frame, uint64_t finished);

/* Says that every frame so far has finished, the current one too, as after waiting for an idle device.
 * Returns once everything that was pending has been destroyed. */
MF_API mf_status mf_device_finish_frames(mf_device* device);

/* ---- Sizes ----------------------------------------------------------------------------------------- */

/* An upscaler takes any render size in its range at once. A denoiser or a runner keeps the plan that it was
 * created with, and a bounded cache of plans for other sizes, from which the least recently used is evicted.
 * Recording a size that has no plan records nothing, starts a build in the background, and returns
 * MF_ERROR_NOT_READY. If that build fails, the next recording of the size returns its error. The calls below
 * build ahead of time. They may be called from any thread, also while another records, and two requests for
 * one size share one build.
 *
 * An object's plans share its weights, which are read once, and packed and uploaded once wherever their
 * kernels use the same layout. They also share its working memory: a larger plan adds what is lacking. */
typedef enum mf_prepare_mode {
  MF_PREPARE_WAIT = 0,      /* return when the plan is ready */
  MF_PREPARE_BACKGROUND = 1 /* return at once */
} mf_prepare_mode;

/* A denoiser's plan also serves every smaller size, with the same result as one made for that size.
 * So a denoiser created for the whole display is always ready. One that is outgrown builds ahead.
 * A model of your own with other layers than a U-Net's has a plan for each size. */
MF_API mf_status mf_denoiser_prepare(mf_denoiser* denoiser, int32_t width, int32_t height,
                                     mf_prepare_mode mode);

/* For a runner, a size replaces the height and the width of every input that is shaped like an image and
 * whose model leaves both free. Shaped like an image are [1, C, H, W] and otherwise [1, H, W, C], with
 * C at most 4, the same without the 1, and [H, W]. */
MF_API mf_status mf_runner_prepare(mf_runner* runner, int32_t width, int32_t height, mf_prepare_mode mode);
/* As mf_runner_get_output and the step count of mf_runner_get_info, for another size. Either pointer may be
 * NULL. Waits for the plan. */
MF_API mf_status mf_runner_describe_size(mf_runner* runner, int32_t width, int32_t height,
                                         size_t output_index, mf_tensor_info* output, size_t* step_count);

/* ---- Outcomes -------------------------------------------------------------------------------------- */

typedef struct mf_frame_outcome {
  size_t struct_size;
  uint64_t frame;           /* in which it was recorded; 0 while no recording has finished */
  double device_seconds;    /* 0 without the capability "timestamps" */
  uint64_t repaired_pixels; /* this and the next are a denoiser's, as in mf_denoise_result */
  float input_scale;
} mf_frame_outcome;

/* Of the latest recording whose frame has finished. If it was profiled, this also brings the seconds of
 * the object's steps, as in mf_denoiser_get_step, up to date. Neither allocates nor waits. A recording is
 * reported even if the object has since changed to another plan. */
MF_API mf_status mf_denoiser_get_outcome(mf_denoiser* denoiser, mf_frame_outcome* outcome);
MF_API mf_status mf_upscaler_get_outcome(mf_upscaler* upscaler, mf_frame_outcome* outcome);
MF_API mf_status mf_runner_get_outcome(mf_runner* runner, mf_frame_outcome* outcome);

/* ---- Slices: one large denoise, spread over many frames ---------------------------------------------- */

typedef struct mf_rect {
  int32_t x;
  int32_t y;
  int32_t width;
  int32_t height;
} mf_rect;

/* Tiles are counted from the corner of the output's rectangle, cover it exactly once, and are each listed
 * once as recorded and once as finished. The lists are valid until the denoiser's next call. */
typedef struct mf_slice_report {
  size_t struct_size;
  const mf_rect* recorded_tiles; /* by this call; later commands of this frame may use them */
  size_t recorded_tile_count;
  const mf_rect* finished_tiles; /* whose frames have finished since the call before */
  size_t finished_tile_count;
  double recorded_fraction; /* never decreases, and is exactly 1 once there is nothing left to record */
  int32_t is_finished;      /* every tile has finished, and the job is over */
  double expected_seconds;  /* of this slice; 0 until some work of this denoiser has been timed */
} mf_slice_report;

/* Ends a sliced job, if there is one. Slices that were recorded still run; other tiles stay unwritten. */
MF_API mf_status mf_denoiser_abort_slices(mf_denoiser* denoiser);

/* ---- Diagnostics, for any GPU device ----------------------------------------------------------------- */

/* Strings live as long as the device. docs/embedding.md lists the names. */
typedef struct mf_capability {
  size_t struct_size;
  const char* name;
  int32_t is_available;
  const char* reason; /* why not; "" if it is */
} mf_capability;

/* 0 for the CPU. */
MF_API size_t mf_device_count_capabilities(const mf_device* device);
MF_API mf_status mf_device_get_capability(const mf_device* device, size_t index, mf_capability* capability);

typedef struct mf_resource_tally {
  uint64_t live; /* created and not destroyed; this includes what is pending */
  uint64_t created;
  uint64_t destroyed;
  uint64_t pending; /* released or evicted, and waiting for the GPU; not what an object's plans share */
  uint64_t peak;    /* the most that were live at once */
} mf_resource_tally;

typedef struct mf_resource_info {
  size_t struct_size;
  const char* kind; /* lives for ever */
  /* Non-zero for what the device shares between its objects, and so keeps until it goes itself. */
  int32_t is_shared;
  mf_resource_tally objects;
  mf_resource_tally bytes; /* of memory; 0 for kinds whose size only the driver knows */
} mf_resource_info;

/* Takes one consistent snapshot, with an entry for each kind. `count` says how many entries there is room
 * for, and receives how many kinds there are; resources may be NULL to ask only that. The first entry's
 * struct_size holds for all. There are none for the CPU. */
MF_API mf_status mf_device_get_resources(const mf_device* device, mf_resource_info* resources, size_t* count);

#ifdef __cplusplus
}
#endif

#endif
