/* Midframe on CUDA pointers, in the order of the host's own stream. The comments here are the contract,
 * together with those in midframe.h. It needs no CUDA toolkit, and loads the driver on first use.
 *
 *   options.id = "cuda:0";
 *   mf_device_create(&options, &device);
 *   mf_denoiser_create(device, &denoiser_options, &denoiser);
 *   mf_cuda_enqueue_denoise(denoiser, stream, &job);
 *
 * Devices    "cuda:N" is CUDA's device N, so it follows CUDA_VISIBLE_DEVICES. The networks run through that
 *            GPU's Vulkan driver; without one, opening is MF_ERROR_UNSUPPORTED. It is a device like any
 *            other, and also takes the calls of midframe.h with host memory. It never gives way to the CPU.
 * Streams    A stream is a cudaStream_t or CUstream of the device's primary context, which is the one that
 *            CUDA's runtime uses; NULL is the legacy default stream. It must not be capturing a graph. The
 *            thread's current context stays as it is.
 * Memory     `data` of an image or a tensor points to this GPU's memory, or to managed or pinned memory. It
 *            may have any alignment. A job copies its inputs to memory that CUDA and Vulkan share, and its
 *            outputs back. So an output may overlap any input, and bytes between pixels are never written.
 * Order      A job starts after the stream's earlier work, and the stream's later work starts after the job.
 *            One device's jobs run in the order of their calls, whatever their streams.
 * Waits      mf_device_finish_frames and blocking jobs wait for the jobs that are enqueued. Creating and
 *            releasing may wait for them, but need not: an object can be released at any time, and its jobs
 *            still finish. Enqueueing waits only if MF_CUDA_MAX_ENQUEUED_JOBS are unfinished, or while
 *            another thread is in a call that runs a job on the device or waits for one.
 * Loss       If Vulkan's device is lost, the streams go on, and CUDA's own calls report nothing. A job
 *            that did not finish sets every bit of its outputs, which makes NaN; an output that starts at an
 *            input's address is left as it is. mf_cuda_check_jobs, mf_cuda_copy, mf_device_finish_frames,
 *            the outcomes and every later job then return MF_ERROR_DEVICE.
 */
#ifndef MIDFRAME_CUDA_H
#define MIDFRAME_CUDA_H

#include <midframe/embed.h>

#ifdef __cplusplus
extern "C" {
#endif

struct CUstream_st; /* NOLINT(readability-identifier-naming) */
typedef struct CUstream_st* mf_cuda_stream;

#define MF_CUDA_MAX_ENQUEUED_JOBS 16

/* ---- Devices --------------------------------------------------------------------------------------- */

/* Those that CUDA sees, which may be none. MF_ERROR_UNSUPPORTED where CUDA's driver is absent or broken. */
MF_API mf_status mf_cuda_count_devices(size_t* count);
/* MF_ERROR_UNSUPPORTED where "cuda:number" cannot be opened, and mf_last_error() says why. */
MF_API mf_status mf_cuda_describe_device(size_t number, mf_device_info* info);

/* ---- Jobs that return at once ------------------------------------------------------------------------ */

/* The jobs are those of midframe.h, without progress functions and without an mf_buffer. A failed call writes
 * no output. For the time, the exposure and the repaired pixels of the latest job that has finished, see
 * mf_denoiser_get_outcome and its kin; their `frame` rises from job to job. */

/* A window cannot be enqueued. */
MF_API mf_status mf_cuda_enqueue_denoise(mf_denoiser* denoiser, mf_cuda_stream stream,
                                         const mf_denoise_job* job);
MF_API mf_status mf_cuda_enqueue_upscale(mf_upscaler* upscaler, mf_cuda_stream stream,
                                         const mf_upscale_job* job);
/* Fixed inputs are left out. Outputs are padded, and come with counts, as in a recording. */
MF_API mf_status mf_cuda_enqueue_run(mf_runner* runner, mf_cuda_stream stream, const mf_run_job* job);

/* For a host that waits for its stream with CUDA's own calls. MF_OK says that each of the device's jobs which
 * a stream had passed before this call wrote its results. It never waits. */
MF_API mf_status mf_cuda_check_jobs(mf_device* device);

/* ---- Jobs that block ------------------------------------------------------------------------------- */

/* As mf_denoiser_run, mf_upscaler_run and mf_runner_run, with all that those can do. They wait for the
 * stream's earlier work, and return when the outputs are written. CUDA's memory, ordinary host memory and
 * buffers may be mixed. A progress function must not start a job on the same device. */
MF_API mf_status mf_cuda_denoise(mf_denoiser* denoiser, mf_cuda_stream stream, const mf_denoise_job* job,
                                 mf_denoise_result* result);
MF_API mf_status mf_cuda_upscale(mf_upscaler* upscaler, mf_cuda_stream stream, const mf_upscale_job* job,
                                 mf_run_result* result);
MF_API mf_status mf_cuda_run(mf_runner* runner, mf_cuda_stream stream, const mf_run_job* job,
                             mf_run_result* result);

/* ---- Memory, for a host that does not call CUDA itself ----------------------------------------------- */

/* As cudaMalloc. Free it before the device's last handle goes. */
MF_API mf_status mf_cuda_allocate(mf_device* device, size_t bytes, void** pointer);
/* As cudaFree, and so after the work that uses the memory. Accepts NULL. */
MF_API void mf_cuda_free(mf_device* device, void* pointer);

/* Copies an array from one layout to another, such as planes to pixels. The two do not overlap. Either may be
 * in ordinary host memory if both are dense and row-major. */
typedef struct mf_cuda_copy_job {
  size_t struct_size;
  void* destination;
  const void* source;
  size_t element_bytes;
  int32_t rank;
  int64_t extents[MF_MAX_RANK];
  int64_t destination_strides[MF_MAX_RANK]; /* in bytes */
  int64_t source_strides[MF_MAX_RANK];      /* 0 repeats an element */
} mf_cuda_copy_job;

/* Waits for the stream's earlier work, and returns when the copy is complete. It copies even after a loss. */
MF_API mf_status mf_cuda_copy(mf_device* device, mf_cuda_stream stream, const mf_cuda_copy_job* job);

#ifdef __cplusplus
}
#endif

#endif
