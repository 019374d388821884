import { blankLike, Copies, formatOf } from "./copies.js";
import type { DenoiseEngine } from "./denoise_engine.js";
import {
  type DenoiseImages,
  type DenoiseJob,
  type DenoiseResult,
  type DenoiserOptions,
  EXECUTORS,
  PRECISIONS,
  TEMPORAL_MODES,
} from "./denoise_job.js";
import { type ErrorCode, MidframeError } from "./errors.js";
import { checkFields } from "./fields.js";
import { type AnyImage, type GpuImage, isHostImage, type Rect, sizeOf } from "./images.js";
import { Lifetime, untilAborted } from "./lifetime.js";
import { Model } from "./model.js";
import type { Size } from "./network_stages.js";
import { Prewarming } from "./prewarming.js";
import { QuickStartEngine } from "./quick_start.js";
import type { EncodeOptions, Runtime } from "./runtime.js";
import { enumValue } from "./structs.js";
import { WebGpuEngine } from "./webgpu_engine.js";

/** One frame of a display, so that the page stays smooth while tiles appear. */
const WATCHED_BUDGET_MS = 16;
/** Few waits between slices, and still far from any GPU's watchdog. */
const UNWATCHED_BUDGET_MS = 200;
const OPTION_NAMES =
  "width height content guides guideNoise normalEncoding temporal quality precision alpha repair maxMemoryBytes model executor webnn quickStart signal";
const IMAGE_NAMES =
  "input albedo normal output inputScale scaleUse exposure depth motion motionScale jitter nearPlane farPlane reversedDepth reset view";
const FAULTS_OF_WEBNN: ErrorCode[] = ["unsupported", "out-of-memory", "device"];

/** Tiles reach the output one by one. If it shares memory with an input, this gives a way to undo them. */
function keepOverwritten(output: AnyImage, inputs: (AnyImage | undefined)[]): (() => void) | undefined {
  if (!isHostImage(output)) return undefined;
  const { data } = output;
  if (!inputs.some((input) => input && isHostImage(input) && input.data.buffer === data.buffer))
    return undefined;
  const before = data.slice();
  return () => data.set(before);
}

async function createEngine(
  runtime: Runtime,
  lifetime: Lifetime,
  options: DenoiserOptions,
  signal: AbortSignal,
) {
  const executor = EXECUTORS[enumValue(EXECUTORS, options.executor, "executor")];
  const model =
    options.model === undefined ? 0 : await Model.handleFor(runtime, options.model, lifetime, signal);
  enumValue(PRECISIONS, options.precision, "precision");
  // WebNN holds the whole image, so it cannot keep to a bound.
  if (executor === "webnn" && options.maxMemoryBytes)
    throw new MidframeError("unsupported", "WebNN does not tile, and so takes no maxMemoryBytes");
  const isTemporal = enumValue(TEMPORAL_MODES, options.temporal, "temporal") !== 0;
  if (executor === "webnn" && isTemporal)
    throw new MidframeError("unsupported", "WebNN has no temporal denoising");
  if (executor !== "webgpu" && !options.maxMemoryBytes && !isTemporal) {
    const trial = new Lifetime("the denoiser", lifetime);
    try {
      return await trial.run(signal, async (both) => {
        const { WebnnEngine } = await import("./webnn_engine.js");
        return WebnnEngine.create(runtime, trial, options, model, both);
      });
    } catch (error) {
      const mayWorkOnWebGpu = error instanceof MidframeError && FAULTS_OF_WEBNN.includes(error.code);
      if (executor === "webnn" || !mayWorkOnWebGpu) throw error;
      await trial.dispose();
    }
  }
  // A change of kernels would lose a history, and for a moment it holds two plans.
  if (options.quickStart === false || runtime.hasSettled || isTemporal || options.maxMemoryBytes)
    return WebGpuEngine.create(runtime, lifetime, options, model, signal);
  const create = (given: AbortSignal, usesStarters: boolean) => {
    const own = new Lifetime("the denoiser", lifetime);
    return own.create(given, (both) => WebGpuEngine.create(runtime, own, options, model, both, usesStarters));
  };
  // Where the fastest kernels cannot be had, the starter may still work. If not, it tells why.
  const fastest = runtime.hasGivenImage ? await create(signal, false).catch(() => undefined) : undefined;
  const first = fastest ?? (await create(signal, true));
  return new QuickStartEngine(lifetime, first, (given) => create(given, false));
}

export class Denoiser {
  readonly #lifetime: Lifetime;
  readonly #engine: DenoiseEngine;
  readonly #copies: Copies;
  readonly #prewarming = new Prewarming();

  private constructor(runtime: Runtime, lifetime: Lifetime, engine: DenoiseEngine) {
    this.#lifetime = lifetime;
    this.#engine = engine;
    this.#copies = new Copies(runtime, lifetime);
  }

  /** @internal */
  static async create(runtime: Runtime, given: DenoiserOptions): Promise<Denoiser> {
    const options = checkFields(given, "the options", OPTION_NAMES);
    const lifetime = new Lifetime("the denoiser", runtime.lifetime);
    return lifetime.create(
      options.signal,
      async (signal) =>
        new Denoiser(runtime, lifetime, await createEngine(runtime, lifetime, options, signal)),
    );
  }

  get executor(): "webgpu" | "webnn" {
    return this.#engine.executor;
  }

  get precision(): "fp32" | "fp16" {
    return this.#engine.precision;
  }

  /** How tensors cross between WebGPU and WebNN, where that is the executor. */
  get webnnExchange(): "interop" | "copy" | undefined {
    return this.#engine.webnnExchange;
  }

  /** Makes the plan for another size ahead of time. On WebGPU a plan also serves every smaller size. */
  prepare(size: Size, signal?: AbortSignal): Promise<void> {
    return this.#lifetime.run(signal, (both) =>
      this.#engine.prepare({ width: size?.width, height: size?.height }, both),
    );
  }

  /**
   * Resolves once the denoiser is on its fastest kernels, from when equal jobs give equal bits. It gets there by itself
   * soon after its first job; this starts at once, and tells of a failure.
   */
  settle(signal?: AbortSignal): Promise<void> {
    return this.#lifetime.run(signal, (both) =>
      untilAborted(this.#engine.settle?.() ?? Promise.resolve(), both),
    );
  }

  /** Submits the work itself. Jobs run in order, and their inputs must stay unchanged until they settle. */
  denoise<Input extends AnyImage, Output extends AnyImage = Input>(
    given: DenoiseJob<Input, Output>,
  ): Promise<DenoiseResult<Output>> {
    return this.#lifetime.queue(given?.signal, async (signal) => {
      const job = checkFields(given, "the job", `${IMAGE_NAMES} signal onTile budgetMs`);
      const size = sizeOf(job.input, "input");
      const { input, onTile, budgetMs = onTile ? WATCHED_BUDGET_MS : UNWATCHED_BUDGET_MS } = job;
      const output = job.output ?? (isHostImage(input) ? (blankLike(input) as Output) : undefined);
      if (!output) throw new MidframeError("invalid-argument", "an input on the GPU needs an output");
      const images = await this.#copies.checked(() => this.#upload(job, output));
      let reported = 0;
      const onSlice = async (tiles: Rect[], fraction: number) => {
        if (!onTile) {
          if (fraction === 1) await this.#copies.readImage("output", output, [{ x: 0, y: 0, ...size }]);
          return;
        }
        await this.#copies.readImage("output", output, tiles);
        const before = reported;
        for (const [i, tile] of tiles.entries()) {
          signal.throwIfAborted();
          reported =
            i + 1 === tiles.length ? fraction : before + ((fraction - before) * (i + 1)) / tiles.length;
          onTile(tile, reported, output);
        }
      };
      const putBack = onTile && keepOverwritten(output, [input, job.albedo, job.normal]);
      try {
        return { ...(await this.#engine.run({ images, size, budgetMs, signal, onSlice })), output };
      } catch (error) {
        putBack?.();
        throw error;
      }
    });
  }

  /**
   * Adds one compute pass to the encoder. Submit that, then call `submitted()` of Midframe. A size without a
   * plan throws "not-ready", and starts `prepare`.
   */
  encode(encoder: GPUCommandEncoder, given: DenoiseImages<GpuImage> & EncodeOptions): void {
    const job = checkFields({ ...given }, "the job", `${IMAGE_NAMES} timestampWrites`);
    this.#lifetime.check();
    this.#prewarming.encode(
      () => this.#engine.encode(encoder, job, job),
      () => this.prepare(sizeOf(job.input, "input")),
    );
  }

  /** Aborts its jobs, and resolves once they have ended. May be called more than once. */
  dispose(): Promise<void> {
    return this.#lifetime.dispose();
  }

  #upload(job: Omit<DenoiseImages<AnyImage>, "output">, output: AnyImage): DenoiseImages<GpuImage> {
    const copies = this.#copies;
    const hasAlpha = (image: AnyImage, name: string) =>
      isHostImage(image) && formatOf(image, name).channels === 4;
    // An alpha that has no source must come back as it was.
    const keepsAlpha = hasAlpha(output, "output") && !hasAlpha(job.input, "input");
    return {
      ...job,
      input: copies.image("input", job.input),
      albedo: copies.image("albedo", job.albedo),
      normal: copies.image("normal", job.normal),
      depth: copies.image("depth", job.depth),
      motion: copies.image("motion", job.motion),
      output: copies.image("output", output, keepsAlpha),
    };
  }
}
