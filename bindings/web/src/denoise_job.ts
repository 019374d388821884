// What a denoiser is made for and is given, and the same as the core takes them. midframe.h explains each.
import type { Arguments } from "./core.js";
import { type FrameNumbers, frameFields } from "./frame_numbers.js";
import { type AnyImage, type GpuImage, type Rect, writeImage } from "./images.js";
import type { Model } from "./model.js";
import type { Size } from "./network_stages.js";
import type { Outcome } from "./runtime.js";
import type { Source } from "./sources.js";
import { DENOISE_JOB, DENOISER_OPTIONS, enumValue, TEMPORAL_FRAME } from "./structs.js";
import type { WebnnOptions } from "./webnn/executor.js";

const CONTENTS = [
  "hdr",
  "ldr",
  "srgb",
  "albedo",
  "albedo-srgb",
  "normal",
  "lightmap",
  "lightmap-directional",
] as const;
const GUIDES = ["none", "albedo", "albedo-normal"] as const;
const GUIDE_NOISES = ["noisy", "clean", "prefilter"] as const;
const QUALITIES = ["high", "balanced", "fast"] as const;
const ALPHAS = ["keep", "denoise"] as const;
const NORMAL_ENCODINGS = ["signed", "unorm", "octahedral", "octahedral-unorm"] as const;
const SCALE_USES = ["auto", "fixed", "held"] as const;
const DEPTH_DISTANCE = 4;
export const TEMPORAL_MODES = ["off", "causal"] as const;
export const PRECISIONS = ["auto", "fp32", "fp16"] as const;
export const EXECUTORS = ["webgpu", "webnn", "auto"] as const;

/** In each list, the first is the default. */
export interface DenoiserOptions extends Size {
  /** What the input holds. ImageData is usually "srgb". */
  content?: (typeof CONTENTS)[number];
  guides?: (typeof GUIDES)[number];
  guideNoise?: (typeof GUIDE_NOISES)[number];
  normalEncoding?: (typeof NORMAL_ENCODINGS)[number];
  /** Causal also uses earlier frames, against flicker. Its jobs then bring depth and motion, and have one tile. */
  temporal?: (typeof TEMPORAL_MODES)[number];
  quality?: (typeof QUALITIES)[number];
  /** Auto is fp16 where the device has shader-f16. */
  precision?: (typeof PRECISIONS)[number];
  alpha?: (typeof ALPHAS)[number];
  /** Whether NaN, infinite and absurd pixels are mended and negative components kept. On by default. */
  repair?: boolean;
  /** A bound on working memory and weights, met by tiling. */
  maxMemoryBytes?: number;
  /** Replaces the standard weights for the main image. */
  model?: Model | Source;
  /** What runs the main network. Auto takes WebNN where that works, and otherwise WebGPU. Only WebGPU has encode(). */
  executor?: (typeof EXECUTORS)[number];
  webnn?: WebnnOptions;
  /**
   * Whether the first jobs may run on a slower kernel that compiles sooner, and that rounds differently. On by
   * default. See `Denoiser.settle`.
   */
  quickStart?: boolean;
  /** Aborts the creation. */
  signal?: AbortSignal;
}

/**
 * The images share one size, which may be another than the denoiser's. A temporal denoiser takes
 * depth, motion and the frame's numbers as the upscaler does. Without the planes, its depth is a distance.
 */
export interface DenoiseImages<Image> extends FrameNumbers {
  input: Image;
  albedo?: Image;
  normal?: Image;
  depth?: Image;
  motion?: Image;
  output: Image;
  /** Multiplies the input on the way in and is divided out again. By default, automatic exposure for HDR. */
  inputScale?: number;
  /**
   * A held inputScale gives way to automatic exposure in a frame that is far too bright for it, and a
   * fixed one does not. By default it is held if this denoiser measured it and reported it last.
   */
  scaleUse?: (typeof SCALE_USES)[number];
  /** Instead of inputScale, a value on the GPU: the first channel of this image's first pixel. */
  exposure?: GpuImage;
}

export interface DenoiseJob<Input extends AnyImage, Output extends AnyImage>
  extends Omit<DenoiseImages<AnyImage>, "output"> {
  input: Input;
  /** For an input in host memory, one like it is made by default. */
  output?: Output;
  /** Ends the job after the slices that have been submitted. Tiles that were reported stay in the output. */
  signal?: AbortSignal;
  /** Called once the tile is in the output. The tiles cover it exactly once; the last has the fraction 1. */
  onTile?: (tile: Rect, fraction: number, output: Output) => void;
  /** How long the GPU should take for each slice: by default 16 with onTile, and otherwise 200. */
  budgetMs?: number;
}

export interface DenoiseResult<Output> extends Outcome {
  output: Output;
}

export function writeOptions(args: Arguments, options: DenoiserOptions, model: number): number {
  return args.struct(DENOISER_OPTIONS, {
    width: options.width,
    height: options.height,
    content: enumValue(CONTENTS, options.content, "content"),
    guides: enumValue(GUIDES, options.guides, "guides"),
    guideNoise: enumValue(GUIDE_NOISES, options.guideNoise, "guideNoise"),
    quality: enumValue(QUALITIES, options.quality, "quality"),
    precision: enumValue(PRECISIONS, options.precision, "precision"),
    alpha: enumValue(ALPHAS, options.alpha, "alpha"),
    repair: options.repair === false ? 1 : 0,
    maxMemoryBytes: Math.ceil(Math.min(options.maxMemoryBytes ?? 0, Number.MAX_SAFE_INTEGER)),
    model,
    temporal: enumValue(TEMPORAL_MODES, options.temporal, "temporal"),
    normalEncoding: enumValue(NORMAL_ENCODINGS, options.normalEncoding, "normalEncoding"),
  });
}

function writeFrame(args: Arguments, job: FrameNumbers): number {
  const fields = frameFields(job);
  const isDistance = job.nearPlane === undefined && job.farPlane === undefined && !job.reversedDepth;
  return args.struct(TEMPORAL_FRAME, isDistance ? { ...fields, depthFlags: DEPTH_DISTANCE } : fields);
}

export function writeJob(
  args: Arguments,
  job: DenoiseImages<GpuImage>,
  timestamps = 0,
  isTemporal = false,
): number {
  return args.struct(DENOISE_JOB, {
    input: writeImage(args, job.input, "input"),
    albedo: writeImage(args, job.albedo, "albedo"),
    normal: writeImage(args, job.normal, "normal"),
    output: writeImage(args, job.output, "output"),
    inputScale: job.inputScale,
    scaleUse: enumValue(SCALE_USES, job.scaleUse, "scaleUse"),
    exposure: writeImage(args, job.exposure, "exposure"),
    timestamps,
    depth: writeImage(args, job.depth, "depth"),
    motion: writeImage(args, job.motion, "motion"),
    frame: isTemporal ? writeFrame(args, job) : 0,
  });
}
