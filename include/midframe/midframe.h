/* Midframe: neural networks inside a rendered frame. The comments here are the contract.
 *
 * Errors     A call that can fail returns an mf_status and leaves one sentence in mf_last_error().
 *            On failure a handle that was to be created is set to NULL. The library itself never aborts,
 *            exits or prints; webgpu.h says when wgpu-native aborts.
 * Structs    A struct that begins with struct_size may grow in later releases. Start from MF_INIT,
 *            which also selects every default. This holds for structs that the library fills, too.
 * Ownership  Each create or load has one release, which accepts NULL. An object keeps alive whatever it
 *            was made from, so handles may be released in any order. Strings and arrays passed in are
 *            copied unless a comment says otherwise. Paths are UTF-8.
 * Threads    Devices, buffers and models may be used from any threads at once. A builder belongs to one
 *            thread at a time. A denoiser runs one job at a time; separate denoisers are independent.
 * Floats     A thread's traps, rounding mode and flushing change no result. They are back in place when a
 *            call returns, and while it runs one of this library's callbacks.
 * Forks      A forked child may go on using what is on the CPU; a job that was under way stays the parent's.
 *            On a GPU that the parent opened, calls fail with MF_ERROR_DEVICE and releases do nothing.
 *            That holds even if the GPU has since given way to the CPU.
 */
#ifndef MIDFRAME_MIDFRAME_H
#define MIDFRAME_MIDFRAME_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(MF_BUILDING_LIBRARY)
#define MF_API __declspec(dllexport)
#elif defined(__GNUC__)
#define MF_API __attribute__((visibility("default")))
#else
#define MF_API
#endif

/* mf_device_options options = MF_INIT(mf_device_options); */
#ifdef __cplusplus
#define MF_INIT(type)                 \
  ([] {                               \
    type value{};                     \
    value.struct_size = sizeof(type); \
    return value;                     \
  }())
#else
#define MF_INIT(type) {.struct_size = sizeof(type)}
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---------------------------------------------------------------------------------------- */

typedef enum mf_status {
  MF_OK = 0,
  MF_ERROR_INVALID_ARGUMENT = 1,
  MF_ERROR_INVALID_MODEL = 2, /* a damaged model, or one that does not fit the job */
  MF_ERROR_UNSUPPORTED = 3,   /* valid, but beyond Midframe or this device */
  MF_ERROR_OUT_OF_MEMORY = 4,
  MF_ERROR_IO = 5,
  MF_ERROR_DEVICE = 6, /* the driver refused the work, or the device was lost */
  MF_ERROR_BUSY = 7,   /* the object is already running a job */
  MF_ERROR_CANCELLED = 8,
  MF_ERROR_INTERNAL = 9,
  MF_ERROR_NOT_READY = 10, /* nothing was recorded, because the plan for this size has not been built yet */
  MF_ERROR_OVERFLOW = 11   /* a model gave NaN or infinity in fp16 where fp32 does not */
} mf_status;

/* Why this thread's latest failed call failed. Never NULL; valid until its next failed call. */
MF_API const char* mf_last_error(void);

/* "major.minor.patch" */
MF_API const char* mf_version(void);

/* ---- Devices --------------------------------------------------------------------------------------- */

typedef struct mf_device mf_device;

typedef enum mf_device_kind {
  MF_DEVICE_CPU = 0,
  MF_DEVICE_DISCRETE_GPU = 1,
  MF_DEVICE_INTEGRATED_GPU = 2,
  MF_DEVICE_SOFTWARE_GPU = 3
} mf_device_kind;

typedef struct mf_device_info {
  size_t struct_size;
  char id[32];      /* what to put in mf_device_options.id: "cpu", "vulkan:0" */
  char name[256];   /* as the hardware or its driver gives it */
  char driver[256]; /* the driver and its version; for the CPU, the SIMD target in use */
  mf_device_kind kind;
  int32_t threads;       /* CPU only */
  int32_t has_fp16;      /* a denoiser may use MF_PRECISION_FP16 */
  int32_t has_matrices;  /* in a listing: advertised; on an open device: checked and in use */
  uint64_t memory_bytes; /* 0 where unknown */
  /* These three find a Vulkan device in another interface, such as CUDA. A WebGPU device has only
   * the first, and the CPU has zeros. */
  uint32_t vendor_id;
  uint8_t uuid[16];
  char pci_address[20]; /* such as "0000:3b:00.0"; empty where the driver does not say */
} mf_device_info;

/* The CPU is number 0, followed by every usable Vulkan device and then every WebGPU one. */
MF_API mf_status mf_count_devices(size_t* count);
MF_API mf_status mf_describe_device(size_t number, mf_device_info* info);

/* Hears of things that are not failures but that a user should know. May be called on any thread. */
typedef void (*mf_warning_fn)(void* user, const char* message);

/* A host's job system: call task(context, i) once for each i below count, on any threads and in any
 * order, and return when all have returned. Tasks never wait for one another. While it waits, the
 * calling thread must not take up other work that uses the same device. */
typedef void (*mf_task_fn)(void* context, size_t index);
typedef void (*mf_parallel_for_fn)(void* user, size_t count, mf_task_fn task, void* context);

typedef enum mf_device_flag {
  MF_DEVICE_NO_MATRICES = 1, /* use only the portable GPU kernels */
  MF_DEVICE_NO_CACHE = 2,    /* neither read nor write the pipeline cache on disk */
  /* The device's denoisers, runners and upscalers share their working memory, and their jobs take turns. A
   * progress callback must not make, run or release another of them. Adopted devices ignore this flag. */
  MF_DEVICE_SHARE_MEMORY = 4,
  /* Of the matrix kernels, use only those that keep to the standard loads and stores. */
  MF_DEVICE_STANDARD_MATRICES = 8
} mf_device_flag;

typedef struct mf_device_options {
  size_t struct_size;
  /* "auto[:N]" (or NULL), "cpu", "vulkan[:N]", "webgpu[:N]", or "cuda[:N]" as in cuda.h. A device asked for
   * by name is used or refused.
   * Auto takes the best real Vulkan GPU that works, or only vulkan:N, and otherwise the CPU; never a software
   * driver. If that GPU later runs short of memory, tiles get smaller. If it cannot compile, hold or bind the
   * work, or is lost, the job finishes on the CPU with a warning. For that, a window or a job with host
   * images copies its history to host memory. For a job without any, see mf_history. */
  const char* id;
  int32_t threads; /* CPU threads; 0 for every core that the process may use */
  uint32_t flags;  /* mf_device_flag bits */
  /* Where compiled pipelines are kept. NULL: $MIDFRAME_CACHE_DIR, or midframe in the user's cache. */
  const char* cache_directory;
  mf_warning_fn warning;
  void* warning_user;
  mf_parallel_for_fn parallel_for; /* when set, the CPU device starts no worker threads */
  void* parallel_for_user;
} mf_device_options;

/* options may be NULL. */
MF_API mf_status mf_device_create(const mf_device_options* options, mf_device** device);
MF_API void mf_device_release(mf_device* device);
/* Under auto, describes the CPU once the GPU has failed, or if the latest object to be planned went there. */
MF_API mf_status mf_device_get_info(const mf_device* device, mf_device_info* info);

typedef enum mf_precision {
  /* For a denoiser: fp16 where the device has it, else fp32. For a runner: what the model declares. */
  MF_PRECISION_AUTO = 0,
  MF_PRECISION_FP32 = 1,
  /* Stores in fp16 and sums in fp32, but a denoiser below quality high sums in fp16 on NVIDIA's matrices. A
   * denoiser refuses it where mf_device_info.has_fp16 is 0. */
  MF_PRECISION_FP16 = 2,
  MF_PRECISION_FP16_WEIGHTS = 3 /* only for a runner: narrows the weights and nothing else */
} mf_precision;

/* Times a register-only loop of the multiply-adds that this precision's convolutions use. Blocks for
 * about a second. */
MF_API mf_status mf_device_measure_peak(mf_device* device, mf_precision precision, double* flops_per_second);

/* ---- Buffers and images ---------------------------------------------------------------------------- */

/* Memory on a device. Images that stay in buffers are not copied by a run. On a GPU that auto chose, the
 * content outlives the GPU: what the host writes is also kept in host memory, and a job's output is either
 * copied there or computed again on the CPU. The one exception is described at mf_history. */
typedef struct mf_buffer mf_buffer;

/* The content starts undefined. Reads and writes block, and must not touch bytes that a job is using. */
MF_API mf_status mf_buffer_create(mf_device* device, size_t bytes, mf_buffer** buffer);
MF_API void mf_buffer_release(mf_buffer* buffer);
MF_API mf_status mf_buffer_write(mf_buffer* buffer, size_t offset, const void* source, size_t bytes);
MF_API mf_status mf_buffer_read(const mf_buffer* buffer, size_t offset, void* destination, size_t bytes);

/* Images are of the first two types. A bool is a byte that holds 0 or 1. */
typedef enum mf_type {
  MF_TYPE_FLOAT32 = 0,
  MF_TYPE_FLOAT16 = 1,
  MF_TYPE_INT8 = 2,
  MF_TYPE_UINT8 = 3,
  MF_TYPE_INT32 = 4,
  MF_TYPE_INT64 = 5,
  MF_TYPE_BOOL = 6
} mf_type;

/* Pixel (x, y) starts at offset + y * row_stride + x * pixel_stride bytes into data or buffer, and holds
 * its channels side by side. Row 0 is the top one; for a bottom-up image give a negative row stride.
 * Bytes between pixels and rows are never written. In a GPU's buffer, the offset and the strides must be
 * multiples of the type's size; host memory needs no alignment. */
typedef struct mf_image {
  size_t struct_size;
  void* data;        /* host memory, accepted by every device; an input is only read */
  mf_buffer* buffer; /* or a buffer of the same device; exactly one of the two is set */
  size_t offset;
  int32_t width;
  int32_t height;
  int32_t channels; /* 1 is grey, 2 reads as (a, b, b), 4 ends with alpha */
  mf_type type;
  int64_t pixel_stride; /* 0: channels times the type's size */
  int64_t row_stride;   /* 0: width times the size of the pixel stride */
} mf_image;

/* ---- Models ---------------------------------------------------------------------------------------- */

/* A network and its weights. Immutable, and independent of any device. */
typedef struct mf_model mf_model;

/* Reads ONNX, VGF, or Open Image Denoise's TZA weights, telling them apart by their content. An ONNX file's
 * external data must lie in or below its own folder; a model from memory can have none. A model with
 * operators that Midframe lacks loads, so that it can be inspected, and no runner can be made from it. */
MF_API mf_status mf_model_load_file(const char* path, mf_model** model);
MF_API mf_status mf_model_load_memory(const void* bytes, size_t size, mf_model** model);
MF_API void mf_model_release(mf_model* model);

/* Strings in these two structs live as long as the model. */
typedef struct mf_model_info {
  size_t struct_size;
  const char* format;   /* "onnx", "vgf", "tza" or "built" */
  const char* topology; /* "unet", "unet-large" or "custom" */
  int32_t input_channels;
  int32_t output_channels;
  size_t layer_count;
  uint64_t parameters;
  double multiply_adds_per_pixel; /* as the layers are written */
  size_t input_count;
  size_t output_count;
  size_t operator_count;
  int32_t opset; /* of ONNX's own operators */
} mf_model_info;

/* A layer is a convolution. Layers, and the figures for channels and pixels above, are given only for TZA
 * weights and for built models that take one batch of feature maps. */
typedef struct mf_layer_info {
  size_t struct_size;
  const char* name;
  const char* operation;
  mf_type weight_type;
  int32_t input_channels;
  int32_t output_channels;
  int32_t downscale; /* the layer works at 1/downscale of the input's width */
  uint64_t parameters;
  double multiply_adds_per_pixel;
} mf_layer_info;

MF_API mf_status mf_model_get_info(const mf_model* model, mf_model_info* info);
MF_API mf_status mf_model_get_layer(const mf_model* model, size_t index, mf_layer_info* info);

#define MF_MAX_RANK 8

/* An input or an output. Strings live as long as the model or the runner that described it. */
typedef struct mf_tensor_info {
  size_t struct_size;
  const char* name;
  mf_type type;
  int32_t rank;                          /* -1 where a model does not say */
  int64_t extents[MF_MAX_RANK];          /* -1 where a model leaves one free */
  const char* extent_names[MF_MAX_RANK]; /* the name of a free extent, or "" */
  /* An input whose elements decide a shape or a quantisation. A runner is made for those elements. */
  int32_t is_fixed;
  size_t bytes; /* 0 where an extent is free */
  /* Only of a runner. */
  int32_t is_state; /* an input or an output that an mf_state ties */
  int32_t is_count; /* an output that holds a length of other outputs; see mf_runner_get_output */
} mf_tensor_info;

MF_API mf_status mf_model_get_input(const mf_model* model, size_t index, mf_tensor_info* info);
MF_API mf_status mf_model_get_output(const mf_model* model, size_t index, mf_tensor_info* info);

/* Strings live as long as the model, or for ever. */
typedef struct mf_operator_info {
  size_t struct_size;
  const char* name; /* with its domain in front, unless that is ONNX's own */
  size_t node_count;
  int32_t is_supported;
  const char* note; /* what is lacking, or the limits of a supported operator, or "" */
} mf_operator_info;

/* The operators that a model uses, by name. */
MF_API mf_status mf_model_get_operator(const mf_model* model, size_t index, mf_operator_info* info);
/* Every operator that Midframe has, by name. */
MF_API size_t mf_count_operators(void);
MF_API mf_status mf_describe_operator(size_t index, mf_operator_info* info);

/* The folder that holds the standard denoiser weights: $MIDFRAME_WEIGHTS_DIR, or else
 * share/midframe/weights beside the library's own folder. Valid until this thread calls it again. */
MF_API const char* mf_weights_directory(void);

/* ---- Building a model in code ---------------------------------------------------------------------- */

/* Values are named, as in ONNX: a node reads inputs, weights and the outputs of earlier nodes. */
typedef struct mf_builder mf_builder;

/* An ONNX attribute: set ints, floats or text. A single number is a list of one. */
typedef struct mf_attribute {
  const char* name;
  const int64_t* ints;
  const float* floats;
  size_t count;
  const char* text;
} mf_attribute;

typedef struct mf_node {
  size_t struct_size;
  const char* operation; /* an ONNX operator, as in opset 21; docs/operators.md lists them */
  const char* const* inputs;
  size_t input_count;
  const char* const* outputs;
  size_t output_count;
  const mf_attribute* attributes;
  size_t attribute_count;
} mf_node;

MF_API mf_status mf_builder_create(mf_builder** builder);
MF_API void mf_builder_release(mf_builder* builder);
/* An extent of -1 is fixed when the model is used. A denoiser's input is {1, channels, -1, -1}. */
MF_API mf_status mf_builder_add_input(mf_builder* builder, const char* name, mf_type type,
                                      const int64_t* extents, size_t rank);
/* Dense and row-major. */
MF_API mf_status mf_builder_add_weight(mf_builder* builder, const char* name, mf_type type,
                                       const int64_t* extents, size_t rank, const void* elements);
/* Adds every tensor of a safetensors or TZA file under its own name. F64 and BF16 become fp32. */
MF_API mf_status mf_builder_add_weights_file(mf_builder* builder, const char* path);
MF_API mf_status mf_builder_add_weights_memory(mf_builder* builder, const void* bytes, size_t size);
MF_API mf_status mf_builder_add_node(mf_builder* builder, const mf_node* node);
MF_API mf_status mf_builder_add_output(mf_builder* builder, const char* name);
/* Checks operators, shapes and channel flow. The builder stays usable. */
MF_API mf_status mf_builder_finish(const mf_builder* builder, mf_model** model);

/* ---- Depth and debug views, for temporal denoising and upscaling ------------------------------------- */

typedef enum mf_depth_flag {
  MF_DEPTH_REVERSED = 1, /* 1 is the near plane */
  MF_DEPTH_INFINITE = 2, /* there is no far plane */
  MF_DEPTH_DISTANCE = 4  /* only for a denoiser: distance from the camera in any unit, and 0 for no surface */
} mf_depth_flag;

/* What the output shows. The history is the same whichever is chosen. */
typedef enum mf_upscale_view {
  MF_VIEW_RESULT = 0,
  MF_VIEW_MOTION = 1,       /* grey at rest; redder moving right, greener moving down, full at 8 pixels */
  MF_VIEW_DISOCCLUSION = 2, /* white where the last frame did not see this surface */
  MF_VIEW_BLEND = 3,        /* white where the history is kept, black where it is dropped */
  MF_VIEW_MISMATCH = 4      /* this frame against the moved history; a wrong sign widens every edge */
} mf_upscale_view;
typedef mf_upscale_view mf_view;

/* ---- Denoising ------------------------------------------------------------------------------------- */

typedef struct mf_denoiser mf_denoiser;

/* What the main image holds. */
typedef enum mf_content {
  MF_CONTENT_HDR = 0,    /* linear colour of any brightness */
  MF_CONTENT_LDR = 1,    /* linear colour in [0, 1] */
  MF_CONTENT_SRGB = 2,   /* sRGB-encoded colour in [0, 1]; so is the result */
  MF_CONTENT_ALBEDO = 3, /* this and the following take no guides */
  MF_CONTENT_ALBEDO_SRGB = 4,
  MF_CONTENT_NORMAL = 5,              /* components in [-1, 1] */
  MF_CONTENT_LIGHTMAP = 6,            /* HDR irradiance */
  MF_CONTENT_LIGHTMAP_DIRECTIONAL = 7 /* coefficients in [-1, 1] */
} mf_content;

typedef enum mf_guides { MF_GUIDES_NONE = 0, MF_GUIDES_ALBEDO = 1, MF_GUIDES_ALBEDO_NORMAL = 2 } mf_guides;

typedef enum mf_guide_noise {
  MF_GUIDE_NOISY = 0,
  MF_GUIDE_CLEAN = 1,    /* the guides are free of noise; matters only when there are two */
  MF_GUIDE_PREFILTER = 2 /* denoise each guide first, then treat them as clean */
} mf_guide_noise;

typedef enum mf_quality { MF_QUALITY_HIGH = 0, MF_QUALITY_BALANCED = 1, MF_QUALITY_FAST = 2 } mf_quality;

typedef enum mf_alpha {
  MF_ALPHA_KEEP = 0, /* copied when input and output both have four channels, else left untouched */
  /* Filtered as a grey LDR image. Where it is exactly 0 or 1 over 3x3 pixels, it stays so. Input and output
   * need four channels. */
  MF_ALPHA_DENOISE = 1
} mf_alpha;

typedef enum mf_repair {
  /* A broken pixel becomes the mean of its sound neighbours, or 0. It is one with a NaN or an infinity, or
   * one above a million and a million times all else within two pixels; with one above 8e9, up to nine.
   * Colours outside the primaries keep their negative components. Stray negative values, as from the
   * ringing of a pixel filter, are removed as noise. */
  MF_REPAIR_ON = 0,
  /* As in Open Image Denoise: NaN and negative colour read as 0, and infinity is clamped. A half output
   * overflows to infinity, unless it is a texture or the denoiser is temporal. */
  MF_REPAIR_OFF = 1
} mf_repair;

/* How the normal guide is stored. An octahedral one is in its first two channels, with z >= 0 in the inner
 * diamond. Under MF_NORMAL_UNORM, a pixel of three zeros stands for no surface. */
typedef enum mf_normal_encoding {
  MF_NORMAL_SIGNED = 0,          /* x, y and z in [-1, 1] */
  MF_NORMAL_UNORM = 1,           /* the same, halved and plus 0.5 */
  MF_NORMAL_OCTAHEDRAL = 2,      /* two coordinates in [-1, 1] */
  MF_NORMAL_OCTAHEDRAL_UNORM = 3 /* the same, halved and plus 0.5 */
} mf_normal_encoding;

/* A temporal denoiser takes the frames of a shot in order, and uses the others wherever they agree with the
 * one that it writes. Its results have a float's range and a half's precision, and each frame's alpha is its
 * own. It takes no signed content. */
typedef enum mf_temporal {
  MF_TEMPORAL_OFF = 0,
  MF_TEMPORAL_CAUSAL = 1, /* uses earlier frames; it can be recorded, but not in slices */
  /* Also uses later frames, runs the network twice a frame, and cannot be recorded. A job brings one frame,
   * and its output receives the frame from MF_WINDOW_RADIUS jobs before. After the last frame, run jobs whose
   * input is NULL until has_output is 0; the next frame then begins a new shot. An output depends only on
   * the frames within MF_WINDOW_RADIUS of it. */
  MF_TEMPORAL_WINDOW = 2
} mf_temporal;

#define MF_WINDOW_RADIUS 3

/* Is asked for a standard weights file by its name, such as "rt_hdr.tza", and returns 0 if the host lacks it.
 * It is called only during mf_denoiser_create, on that thread, and once for each file. The bytes need last
 * only until it is called again or mf_denoiser_create returns. */
typedef int32_t (*mf_weights_fn)(void* user, const char* name, const void** bytes, size_t* size);

typedef struct mf_denoiser_options {
  size_t struct_size;
  int32_t width; /* 1 to 65536 */
  int32_t height;
  mf_content content;
  mf_guides guides;
  mf_guide_noise guide_noise;
  mf_quality quality;
  mf_precision precision;
  mf_alpha alpha;
  mf_repair repair;
  /* A bound on mf_denoiser_info.memory_bytes, met by tiling; 0 for the default tiling. A bound that
   * cannot be met gives the smallest tile. Prefiltered guides (12 bytes a pixel each) and a denoised
   * alpha (4) are held whole. Another bound or thread count may change the last bits. */
  uint64_t max_memory_bytes;
  /* Replaces the standard weights for the main image. It takes three channels for each input image and
   * gives three. Prefiltering and alpha still use the standard weights. */
  const mf_model* model;
  const char* weights_directory; /* NULL: mf_weights_directory() */
  mf_temporal temporal;          /* the frames that it keeps are held whole, whatever max_memory_bytes is */
  mf_normal_encoding normal_encoding;
  mf_weights_fn load_weights; /* in place of a folder, for weights in an asset pack; no file is read */
  void* load_weights_user;
} mf_denoiser_options;

/* The standard weights files that a denoiser with these options needs, each once. They are the same for every
 * device and size, so the size may be 0. The names are valid until this thread calls it again. */
MF_API mf_status mf_list_weights(const mf_denoiser_options* options, const char* const** names,
                                 size_t* count);

/* Loads the weights, plans, compiles and allocates: whatever can fail early fails here. */
MF_API mf_status mf_denoiser_create(mf_device* device, const mf_denoiser_options* options,
                                    mf_denoiser** denoiser);
/* Cancels a started job and waits for it. */
MF_API void mf_denoiser_release(mf_denoiser* denoiser);

/* Receives fractions that never decrease, from 0 to exactly 1, on the thread that runs the job.
 * Returning 0 cancels the job, as mf_denoiser_cancel does. */
typedef int32_t (*mf_progress_fn)(void* user, double fraction);

/* The numbers of one frame of a temporal denoiser. Those that mf_upscale_frame has too mean the same. */
typedef struct mf_temporal_frame {
  size_t struct_size;
  float jitter_x; /* 0 unless the whole picture is shifted, as for an upscaler */
  float jitter_y;
  float motion_scale_x;
  float motion_scale_y;
  float near_plane; /* neither plane is read with MF_DEPTH_INFINITE or MF_DEPTH_DISTANCE */
  float far_plane;
  uint32_t depth_flags;
  int32_t reset; /* non-zero at a cut: share nothing with earlier frames */
  mf_view view;
  int32_t is_context; /* for a window; non-zero: the frame only serves its neighbours, and gets no output */
} mf_temporal_frame;

/* A held input_scale gives way to automatic exposure in a frame that is over 1,000 times too bright for it,
 * as after a fade from black. The result then reports the new one. */
typedef enum mf_scale_use {
  MF_SCALE_AUTO = 0, /* held if this denoiser measured it and reported it last, and otherwise fixed */
  MF_SCALE_FIXED = 1,
  MF_SCALE_HELD = 2
} mf_scale_use;

/* Every image has the denoiser's size. The output has the input's channel count, alpha aside, and may
 * overlap any input in any way. Equal jobs give equal bits, until "auto" changes the plan or the device. A
 * half output saturates at 65504, but see MF_REPAIR_OFF. In host memory, a warning counts such pixels. */
typedef struct mf_denoise_job {
  size_t struct_size;
  const mf_image* input;
  const mf_image* albedo; /* set exactly those guides that the denoiser was created for */
  const mf_image* normal;
  const mf_image* output;
  /* Multiplies the input on the way in and is divided out again. 0: automatic exposure for HDR and
   * lightmaps, and 1 otherwise. */
  float input_scale;
  int32_t profile; /* non-zero: time each step, for mf_denoiser_get_step; this slows a GPU a little */
  mf_progress_fn progress;
  void* progress_user;
  /* A temporal denoiser needs these three, and no other takes them. Motion that is not finite reads as 0,
   * and NaN depth as the farthest. */
  const mf_image* depth;  /* the first channel */
  const mf_image* motion; /* the first two channels */
  const mf_temporal_frame* frame;
  /* Optional, for a window. Times the motion scale, it is a surface's position in the next frame minus that
   * in this one. Without it, that is derived from the next frame's motion. */
  const mf_image* next_motion;
  mf_scale_use scale_use;
} mf_denoise_job;

typedef struct mf_denoise_result {
  size_t struct_size;
  uint64_t repaired_pixels; /* positions at which any input was repaired; also reported as a warning */
  /* The one that was used; pass it to later jobs to hold the exposure. It is 0 where automatic exposure found
   * no light and used 1, so that the next job measures again. */
  float input_scale;
  double device_seconds; /* computing alone, without copies to and from host memory */
  int32_t has_output;    /* 0 where a window had no frame to give, and left the output as it was */
} mf_denoise_result;

/* Blocks until the output is written. After a failure or a cancel the output is unspecified and the
 * denoiser stays usable, with its earlier frames. A cancel leaves the inputs as they were, even in place.
 * result may be NULL. The first run with host images on a GPU, and the first one in place, allocate room for
 * copies of those images. */
MF_API mf_status mf_denoiser_run(mf_denoiser* denoiser, const mf_denoise_job* job, mf_denoise_result* result);

/* Checks the job, starts it and returns. Host pixels are borrowed until mf_denoiser_wait, which gives
 * the job's outcome and must be called before the next job. */
MF_API mf_status mf_denoiser_start(mf_denoiser* denoiser, const mf_denoise_job* job);
MF_API mf_status mf_denoiser_wait(mf_denoiser* denoiser, mf_denoise_result* result);
/* Non-zero while a job is computing. */
MF_API int32_t mf_denoiser_is_running(const mf_denoiser* denoiser);
/* From any thread: asks the current job to stop. It ends with MF_ERROR_CANCELLED unless it finishes first.
 * A job that has begun to work in place in a GPU's buffer always finishes. */
MF_API void mf_denoiser_cancel(mf_denoiser* denoiser);

/* Strings in these two structs live as long as the denoiser. Under auto, a job may change the plan. */
typedef struct mf_denoiser_info {
  size_t struct_size;
  const char* weights;    /* the main image's file, such as "rt_hdr.tza"; "" for a caller's model */
  mf_precision precision; /* never auto */
  int32_t tile_width;
  int32_t tile_height;
  int32_t tile_count;
  uint64_t memory_bytes; /* working memory, weights and kept frames on the device; no images or copies */
  size_t step_count;
} mf_denoiser_info;

/* Each figure is a total over all tiles. */
typedef struct mf_step_info {
  size_t struct_size;
  const char* name;
  const char* kernel;
  double flops;          /* as the layers are written */
  double executed_flops; /* what the kernel multiplies and adds, with its savings and its padding */
  double bytes;          /* each input read once and the output written once */
  double seconds;        /* in the latest job that had profile set; 0 before */
} mf_step_info;

MF_API mf_status mf_denoiser_get_info(const mf_denoiser* denoiser, mf_denoiser_info* info);
MF_API mf_status mf_denoiser_get_step(const mf_denoiser* denoiser, size_t index, mf_step_info* info);

/* ---- Light passes ---------------------------------------------------------------------------------- */

/* One term of the beauty, such as the direct diffuse light. All passes of an array have one struct_size. */
typedef struct mf_light_pass {
  size_t struct_size;
  const mf_image* noisy;
  const mf_image* denoised; /* adjusted in place; NULL for a pass that stays as it is, such as emission */
  /* For a pass that is multiplied by a colour pass, as in Cycles; otherwise NULL. Such a pass holds no
   * texture, so denoise it with an albedo that is 1 where its colour is above 0, and 0 elsewhere. */
  const mf_image* color;
  const mf_image* denoised_color; /* only if the composite will use this in place of color */
} mf_light_pass;

/* The images are in host memory, have one size, and do not overlap. Only three channels are used. */
typedef struct mf_balance_job {
  size_t struct_size;
  const mf_image* noisy;    /* the beauty */
  const mf_image* denoised; /* the beauty; adjusted in place */
  const mf_light_pass* passes;
  size_t pass_count;
} mf_balance_job;

typedef struct mf_balance_result {
  size_t struct_size;
  size_t balanced_count; /* the denoised passes that were found to be terms of the beauty */
  double beauty_change;  /* how far the beauty gave way: the mean over its pixels, as a share of each */
} mf_balance_result;

/* Scales the denoised passes, by 0 to 4 in each pixel and channel and within their type's range, so that all
 * passes add up to the denoised beauty wherever they added up to the noisy one. Where that is not enough, the
 * beauty becomes their sum. It finds which passes are terms of the sum, so give it all; the others are left
 * alone. result may be NULL. */
MF_API mf_status mf_balance_light_passes(const mf_balance_job* job, mf_balance_result* result);

/* ---- Running any model ----------------------------------------------------------------------------- */

/* A model with its shapes fixed, planned for one device. It runs one job at a time. */
typedef struct mf_runner mf_runner;

/* Dense and row-major. Host memory must be aligned to the type's size, and a buffer's offset to 256.
 * All tensors of an array have the same struct_size. */
typedef struct mf_tensor {
  size_t struct_size;
  const char* name;
  mf_type type;
  int32_t rank;
  int64_t extents[MF_MAX_RANK];
  void* data;        /* host memory, accepted by every device; an input is only read */
  mf_buffer* buffer; /* or a buffer of the same device */
  size_t offset;
  size_t bytes; /* how much there is from data, or from the offset; it must be what the shape needs */
} mf_tensor;

typedef struct mf_dimension {
  const char* name;
  int64_t extent;
} mf_dimension;

/* Feeds an output to an input of the next job, blocking or recorded, with no copy. The input's free extents
 * follow from the output's shape. The state starts as zeros; it does so again after mf_runner_reset, and when
 * a recording's size changes its shape. A job that fails leaves it as it was.
 * Jobs usually leave both tensors out. One that gives the input uses that in place of the state, and a
 * blocking one broadcasts it. One that gives the output gets a copy. */
typedef struct mf_state {
  const char* output;
  const char* input;
} mf_state;

typedef enum mf_runner_flag {
  MF_RUNNER_NO_PASSES = 1 /* run the nodes one by one, unfused, to tell a fault of a pass from a kernel's */
} mf_runner_flag;

typedef struct mf_runner_options {
  size_t struct_size;
  mf_precision precision; /* inputs and outputs keep the types that the model declares */
  uint32_t flags;         /* mf_runner_flag bits */
  /* Free extents are fixed by name, or by an example of the input. An example needs no elements, unless
   * the input is a fixed one; then they are in host memory, and are copied. A dimension that names a value
   * of the model, such as NonZero's output, is an upper bound on that value's data-dependent length. */
  const mf_dimension* dimensions;
  size_t dimension_count;
  const mf_tensor* inputs;
  size_t input_count;
  const mf_state* states;
  size_t state_count;
} mf_runner_options;

/* Plans, compiles and allocates: whatever can fail early fails here. options may be NULL. */
MF_API mf_status mf_runner_create(mf_device* device, const mf_model* model, const mf_runner_options* options,
                                  mf_runner** runner);
MF_API void mf_runner_release(mf_runner* runner);

typedef struct mf_runner_info {
  size_t struct_size;
  size_t input_count;    /* as in the model, and in its order */
  size_t output_count;   /* the model's, and then any counts */
  uint64_t memory_bytes; /* working memory, weights and state on the device; no other inputs or outputs */
  size_t step_count;
} mf_runner_info;

MF_API mf_status mf_runner_get_info(const mf_runner* runner, mf_runner_info* info);
MF_API mf_status mf_runner_get_input(const mf_runner* runner, size_t index, mf_tensor_info* info);
/* Where the length of an axis depends on the data, its extent is the upper bound, and its extent name is that
 * of a further output: an int64 scalar that holds the true length. Jobs give tensors of the bound's shape.
 * A recording pads them with zeros; its counts are negative if the data exceeds a bound or fails a check. */
MF_API mf_status mf_runner_get_output(const mf_runner* runner, size_t index, mf_tensor_info* info);
MF_API mf_status mf_runner_get_step(const mf_runner* runner, size_t index, mf_step_info* info);

/* Tensors go by name, in any order, and have exactly the runner's types and shapes. A fixed input may be
 * left out, and otherwise must hold what the runner was made for. An output that is left out is dropped.
 * No output may overlap another tensor. */
typedef struct mf_run_job {
  size_t struct_size;
  const mf_tensor* inputs;
  size_t input_count;
  const mf_tensor* outputs;
  size_t output_count;
  int32_t profile; /* non-zero: time each step, for mf_runner_get_step; this slows a GPU */
  mf_progress_fn progress;
  void* progress_user;
} mf_run_job;

typedef struct mf_run_result {
  size_t struct_size;
  double device_seconds; /* computing alone, without copies to and from host memory */
} mf_run_result;

/* Blocks until the outputs are written. result may be NULL. The first run with host tensors on a GPU
 * allocates room for copies of them.
 * An output whose length depends on the data is written densely in its true shape, from the start of its
 * memory. Data that exceeds a bound or fails an operator's check gives MF_ERROR_INVALID_ARGUMENT.
 * Where finite inputs give NaN or infinity in fp16, the model is run again in fp32. If fp16 is to blame, the
 * run fails with MF_ERROR_OVERFLOW and names the first step that overflowed. For that, a runner that uses
 * fp16 keeps its model in host memory. */
MF_API mf_status mf_runner_run(mf_runner* runner, const mf_run_job* job, mf_run_result* result);
/* As mf_runner_get_output, with the true extents and bytes of the latest blocking run, which must have
 * succeeded. */
MF_API mf_status mf_runner_get_result(mf_runner* runner, size_t index, mf_tensor_info* info);

/* For a cut: the next job finds zeros in every state. On an adopted device it neither allocates nor waits. */
MF_API mf_status mf_runner_reset(mf_runner* runner);

/* ---- Upscaling ------------------------------------------------------------------------------------- */

/* Arm's Neural Super Sampling. It keeps what it needs of earlier frames, and runs one job at a time. */
typedef struct mf_upscaler mf_upscaler;

/* On each axis the output is one to two times the render size; an odd one may be a pixel more. Exactly two
 * on both is the fastest, and what the model was trained for. */
typedef struct mf_upscaler_options {
  size_t struct_size;
  const mf_model* model; /* NSS 0.1, from its VGF file */
  int32_t output_width;  /* 1 to 16384 */
  int32_t output_height;
  int32_t max_render_width; /* 0: half the output's, rounded up */
  int32_t max_render_height;
  /* Any frame up to the maximum is accepted, and costs the network's time for the maximum. Where these are
   * not 0, up to three smaller networks are kept too, down to this size, and a frame takes the smallest
   * that holds it. */
  int32_t min_render_width;
  int32_t min_render_height;
  mf_precision history_precision; /* auto is fp16, on every device */
} mf_upscaler_options;

/* Plans, compiles and allocates: whatever can fail early fails here. */
MF_API mf_status mf_upscaler_create(mf_device* device, const mf_upscaler_options* options,
                                    mf_upscaler** upscaler);
MF_API void mf_upscaler_release(mf_upscaler* upscaler);

/* The numbers of one frame. x grows right and y grows down, in render pixels. */
typedef struct mf_upscale_frame {
  size_t struct_size;
  /* -0.5 to 0.5. Pixel (x, y) shows the point (x + 0.5 + jitter_x, y + 0.5 + jitter_y) of the picture. */
  float jitter_x;
  float jitter_y;
  /* The motion image times these is a surface's position now minus that in the last frame, without
   * jitter. 0 stands for 1. For previous minus current in uv units, give minus the render size. */
  float motion_scale_x;
  float motion_scale_y;
  /* Multiplies the colour on the way in and is divided out again. 0 or less: measured in each frame, as a
   * denoiser does. */
  float exposure;
  float near_plane;     /* above 0 */
  float far_plane;      /* beyond the near one, unless depth is infinite */
  float vertical_fov;   /* radians */
  uint32_t depth_flags; /* mf_depth_flag bits */
  int32_t reset;        /* non-zero at a cut: forget earlier frames. The first frame needs none. */
  mf_upscale_view view;
} mf_upscale_frame;

/* The three inputs have one size, the render size, which may change from job to job. The output overlaps
 * none of them. Broken colour pixels are repaired as for MF_REPAIR_ON, and negative components are kept.
 * Motion that is not finite reads as 0, and NaN depth as the far plane. Halves saturate as for a denoiser. */
typedef struct mf_upscale_job {
  size_t struct_size;
  const mf_image* color;  /* linear, of any brightness */
  const mf_image* depth;  /* the first channel: device depth, 0 to 1 */
  const mf_image* motion; /* the first two channels */
  const mf_image* output; /* three channels, or four, of which the last is set to 1 */
  const mf_upscale_frame* frame;
  int32_t profile; /* non-zero: time each step, for mf_upscaler_get_step; this slows a GPU */
} mf_upscale_job;

/* Blocks until the output is written. A job that fails leaves the history as it was. result may be NULL.
 * The first run with host images on a GPU allocates room for copies of them, as does a larger one. */
MF_API mf_status mf_upscaler_run(mf_upscaler* upscaler, const mf_upscale_job* job, mf_run_result* result);

typedef struct mf_upscaler_info {
  size_t struct_size;
  int32_t max_render_width;
  int32_t max_render_height;
  mf_precision history_precision; /* never auto */
  uint64_t memory_bytes;          /* history, working memory and weights on the device; no images */
  size_t step_count;
} mf_upscaler_info;

MF_API mf_status mf_upscaler_get_info(const mf_upscaler* upscaler, mf_upscaler_info* info);
/* Of the network that the latest job took. Strings live as long as the upscaler. */
MF_API mf_status mf_upscaler_get_step(const mf_upscaler* upscaler, size_t index, mf_step_info* info);

/* The standard jitter of a frame, counted from 0: Halton's sequence in bases 2 and 3, which starts again
 * after 8 (output_width / render_width)^2 frames. */
MF_API mf_status mf_upscale_jitter(uint64_t frame, int32_t render_width, int32_t output_width, float* x,
                                   float* y);
/* What to add to the level of detail of textures: log2(render_width / output_width) - 1. */
MF_API mf_status mf_upscale_mip_bias(int32_t render_width, int32_t output_width, float* bias);

/* ---- Histories ------------------------------------------------------------------------------------- */

/* A copy, in host memory, of what an upscaler, a temporal denoiser or a runner keeps of earlier frames. It is
 * immutable and independent of any device, so it also serves a forked child. Adopted devices neither give nor
 * take one.
 *
 * An upscaler, a causal denoiser or a runner whose images or tensors are all in buffers keeps its frames on
 * the GPU alone, even under auto. If that GPU is lost, saving and jobs fail with MF_ERROR_DEVICE, until it is
 * reset or a history is restored; the CPU then goes on. Reading an output that only the GPU had, and that was
 * made from earlier frames, fails in the same way until those bytes are written again. */
typedef struct mf_history mf_history;

MF_API mf_status mf_denoiser_save_history(mf_denoiser* denoiser, mf_history** history);
MF_API mf_status mf_upscaler_save_history(mf_upscaler* upscaler, mf_history** history);
MF_API mf_status mf_runner_save_history(mf_runner* runner, mf_history** history);
MF_API void mf_history_release(mf_history* history);
/* The next job goes on from the history. It must come from an object with the same sizes, and with the same
 * content, guides and temporal mode, the same history precision, or the same types and shapes of state. */
MF_API mf_status mf_denoiser_restore_history(mf_denoiser* denoiser, const mf_history* history);
MF_API mf_status mf_upscaler_restore_history(mf_upscaler* upscaler, const mf_history* history);
MF_API mf_status mf_runner_restore_history(mf_runner* runner, const mf_history* history);

#ifdef __cplusplus
}
#endif

#endif
