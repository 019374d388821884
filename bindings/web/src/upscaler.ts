// Arm's Neural Super Sampling. midframe.h explains each number.

import { Copies } from "./copies.js";
import type { Arguments } from "./core.js";
import { PRECISIONS } from "./denoise_job.js";
import { checkFields } from "./fields.js";
import { frameFields, type VIEWS } from "./frame_numbers.js";
import { type AnyImage, type GpuImage, type HostImage, writeImage } from "./images.js";
import { Lifetime, untilAborted } from "./lifetime.js";
import { Model } from "./model.js";
import type { Size } from "./network_stages.js";
import { type EncodeOptions, type Runtime, writeTimestamps } from "./runtime.js";
import type { Source } from "./sources.js";
import { checkNumber, enumValue, UPSCALE_FRAME, UPSCALE_JOB, UPSCALER_OPTIONS } from "./structs.js";

const OPTION_NAMES =
  "model outputWidth outputHeight maxRenderWidth maxRenderHeight minRenderWidth minRenderHeight historyPrecision signal";
const JOB_NAMES =
  "color depth motion output motionScale jitter exposure nearPlane farPlane verticalFov reversedDepth reset view";

/** On each axis the output is one to two times the render size. Exactly two is the fastest. */
export interface UpscalerOptions {
  /** NSS 0.1, from its VGF file. */
  model: Model | Source;
  outputWidth: number;
  outputHeight: number;
  /** By default half the output's. */
  maxRenderWidth?: number;
  maxRenderHeight?: number;
  /** With these, smaller networks are kept too, and a frame takes the smallest that holds it. */
  minRenderWidth?: number;
  minRenderHeight?: number;
  historyPrecision?: (typeof PRECISIONS)[number];
  signal?: AbortSignal;
}

/** The three inputs have the render size. x grows right and y grows down, in render pixels. */
export interface UpscaleInputs<Image> {
  /** Linear, of any brightness. */
  color: Image;
  /** The first channel: device depth, 0 to 1. */
  depth: Image;
  /** The first two channels, times motionScale: a surface's position now minus that in the last frame. */
  motion: Image;
  motionScale?: [number, number];
  /** -0.5 to 0.5: pixel (x, y) shows the point (x + 0.5, y + 0.5) plus this. */
  jitter: [number, number];
  /** A number, or the first channel of an image's first pixel. By default, measured in each frame. */
  exposure?: number | GpuImage;
  nearPlane: number;
  /** May be Infinity. */
  farPlane: number;
  /** In radians. */
  verticalFov: number;
  /** Whether 1 is the near plane. */
  reversedDepth?: boolean;
  /** At a cut: forget earlier frames. */
  reset?: boolean;
  view?: (typeof VIEWS)[number];
}

type GpuJob = UpscaleInputs<GpuImage> & { output: GpuImage } & EncodeOptions;

export interface UpscaleJob<Output> extends UpscaleInputs<AnyImage> {
  /** By default, three floats a pixel in host memory. */
  output?: Output;
  signal?: AbortSignal;
}

function writeJob(args: Arguments, job: GpuJob): number {
  const { exposure } = job;
  return args.struct(UPSCALE_JOB, {
    color: writeImage(args, job.color, "color"),
    depth: writeImage(args, job.depth, "depth"),
    motion: writeImage(args, job.motion, "motion"),
    output: writeImage(args, job.output, "output"),
    frame: args.struct(UPSCALE_FRAME, {
      ...frameFields(job),
      verticalFov: job.verticalFov,
      exposure: typeof exposure === "number" ? exposure : 0,
    }),
    exposure: typeof exposure === "number" ? 0 : writeImage(args, exposure, "exposure"),
    timestamps: writeTimestamps(args, job.timestampWrites),
  });
}

export class Upscaler {
  readonly #runtime: Runtime;
  readonly #lifetime: Lifetime;
  readonly #handle: number;
  readonly #size: Size;
  readonly #copies: Copies;

  private constructor(runtime: Runtime, lifetime: Lifetime, handle: number, size: Size) {
    this.#runtime = runtime;
    this.#lifetime = lifetime;
    this.#handle = handle;
    this.#size = size;
    this.#copies = new Copies(runtime, lifetime);
  }

  /** @internal */
  static async create(runtime: Runtime, given: UpscalerOptions): Promise<Upscaler> {
    const options = checkFields(given, "the options", OPTION_NAMES);
    const lifetime = new Lifetime("the upscaler", runtime.lifetime);
    return lifetime.create(options.signal, async (signal) => {
      const kernels = runtime.loadGraphKernels("upscaler", "exposure");
      const model = await Model.handleFor(runtime, options.model, lifetime, signal);
      await untilAborted(kernels, signal);
      const historyPrecision = enumValue(PRECISIONS, options.historyPrecision, "historyPrecision");
      let handle = 0;
      await runtime.build(signal, (args) => {
        const chosen = args.struct(UPSCALER_OPTIONS, { ...options, model, historyPrecision });
        handle = runtime.core.create("mf_upscaler_create", runtime.handle, chosen);
        runtime.own(lifetime, "upscalers", handle, "mf_upscaler_release");
      });
      return new Upscaler(runtime, lifetime, handle, {
        width: options.outputWidth,
        height: options.outputHeight,
      });
    });
  }

  /** The standard jitter of a frame, counted from 0. */
  jitter(frame: number, renderWidth: number): [number, number] {
    const { core } = this.#runtime;
    return core.withArguments((args) => {
      const at = args.allocate(8);
      const width = checkNumber(renderWidth, "i32", "renderWidth");
      core.check(
        "mf_upscale_jitter",
        BigInt(checkNumber(frame, "u64", "frame")),
        width,
        this.#size.width,
        at,
        at + 4,
      );
      return [core.number(at, "f32"), core.number(at + 4, "f32")];
    });
  }

  /** What to add to the level of detail of textures. */
  mipBias(renderWidth: number): number {
    const { core } = this.#runtime;
    return core.withArguments((args) => {
      const at = args.allocate(4);
      core.check("mf_upscale_mip_bias", checkNumber(renderWidth, "i32", "renderWidth"), this.#size.width, at);
      return core.number(at, "f32");
    });
  }

  /** Submits the work itself. Frames run in order, and their inputs must stay unchanged until they settle. */
  upscale<Output extends AnyImage = HostImage & { data: Float32Array }>(
    given: UpscaleJob<Output>,
  ): Promise<{ output: Output; deviceMs: number }> {
    return this.#lifetime.queue(given?.signal, async (signal) => {
      const job = checkFields(given, "the job", `${JOB_NAMES} signal`);
      const copies = this.#copies;
      const { width, height } = this.#size;
      const output =
        job.output ?? ({ data: new Float32Array(3 * width * height), width, height, channels: 3 } as Output);
      const onGpu = await copies.checked(() => ({
        ...job,
        color: copies.image("color", job.color),
        depth: copies.image("depth", job.depth),
        motion: copies.image("motion", job.motion),
        output: copies.image("output", output as AnyImage, false),
      }));
      signal.throwIfAborted();
      const [, { deviceMs }] = await this.#runtime.submit(
        this.#recorder(onGpu),
        "mf_upscaler_get_outcome",
        this.#handle,
      );
      await copies.readImage("output", output, [{ x: 0, y: 0, width, height }]);
      return { output, deviceMs };
    });
  }

  /** Adds one compute pass to the encoder. Submit that, then call `submitted()` of Midframe. */
  encode(encoder: GPUCommandEncoder, job: GpuJob): void {
    this.#lifetime.check();
    this.#runtime.encode(
      encoder,
      this.#recorder(checkFields(job, "the job", `${JOB_NAMES} timestampWrites`)),
    );
  }

  /** Aborts its jobs, and resolves once they have ended. May be called more than once. */
  dispose(): Promise<void> {
    return this.#lifetime.dispose();
  }

  #recorder(job: GpuJob) {
    return (commands: number, args: Arguments) =>
      args.core.check("mf_webgpu_record_upscale", this.#handle, commands, writeJob(args, job));
  }
}
