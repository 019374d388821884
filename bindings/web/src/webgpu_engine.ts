// The denoiser's jobs on WebGPU alone, a slice at a time.
import { Arguments } from "./core.js";
import type { DenoiseEngine, EngineJob } from "./denoise_engine.js";
import {
  type DenoiseImages,
  type DenoiserOptions,
  PRECISIONS,
  writeJob,
  writeOptions,
} from "./denoise_job.js";
import { MidframeError } from "./errors.js";
import { type GpuImage, sidesOf, sizeOf } from "./images.js";
import { type Pack, packOf } from "./kernel_texts.js";
import { type Lifetime, untilAborted } from "./lifetime.js";
import type { Size } from "./network_stages.js";
import { ReadySizes } from "./ready_sizes.js";
import { type EncodeOptions, type Outcome, type Runtime, writeTimestamps } from "./runtime.js";
import { type Slice, SliceRunner } from "./slices.js";
import { DENOISER_INFO, RECT, SLICE_REPORT } from "./structs.js";

const FASTEST_PACKS: (Pack | undefined)[] = ["exposure", "fp16", "fp32", "matrices"];
const servesStarters = (kernel: string) => !FASTEST_PACKS.includes(packOf(kernel));

function planWith<T>({ core, handle }: Runtime, usesStarters: boolean, plan: () => T): T {
  core.call("web_use_starters", handle, usesStarters);
  try {
    return plan();
  } finally {
    core.call("web_use_starters", handle, false);
  }
}

export class WebGpuEngine implements DenoiseEngine {
  readonly executor = "webgpu";
  readonly precision: "fp32" | "fp16";
  readonly #slices: SliceRunner;

  private constructor(
    readonly runtime: Runtime,
    readonly lifetime: Lifetime,
    readonly handle: number,
    readonly isTemporal: boolean,
    readonly usesStarters: boolean,
    readonly sizes: ReadySizes,
  ) {
    const { precision } = runtime.core.query(DENOISER_INFO, "mf_denoiser_get_info", handle);
    this.precision = PRECISIONS[precision] === "fp16" ? "fp16" : "fp32";
    this.#slices = new SliceRunner(runtime.device, this.#submitSlice.bind(this));
  }

  static async create(
    runtime: Runtime,
    lifetime: Lifetime,
    options: DenoiserOptions,
    model: number,
    signal: AbortSignal,
    usesStarters = false,
  ) {
    const hasHalves = options.precision !== "fp32" && runtime.device.features.has("shader-f16");
    const packs: Pack[] = [hasHalves ? "start_fp16" : "start_fp32"];
    if (!usesStarters) packs.push("exposure", hasHalves ? "fp16" : "fp32");
    // Later plans do without a matrix kernel that has failed, so only these are compiled again.
    const portable = new Set<Pack | undefined>(packs);
    if (!usesStarters && hasHalves && runtime.matrices.report.matrices.isAvailable) packs.push("matrices");
    await untilAborted(runtime.kernels.load(...packs), signal);
    let handle = 0;
    const make = (args: Arguments) => {
      runtime.core.binder.recompileFailures((kernel) => portable.has(packOf(kernel)));
      const given = writeOptions(args, options, model);
      handle = planWith(runtime, usesStarters, () =>
        runtime.core.create("mf_denoiser_create", runtime.handle, given),
      );
      runtime.own(lifetime, "denoisers", handle, "mf_denoiser_release");
    };
    await runtime.build(signal, make, undefined, usesStarters ? servesStarters : undefined);
    runtime.hasSettled ||= !usesStarters;
    const sizes = new ReadySizes(options, runtime.maxCachedPlans);
    return new WebGpuEngine(runtime, lifetime, handle, options.temporal === "causal", usesStarters, sizes);
  }

  async prepare({ width, height }: Size, signal: AbortSignal): Promise<void> {
    const sides = sidesOf({ width, height });
    const { core } = this.runtime;
    await this.runtime.build(
      signal,
      () =>
        planWith(this.runtime, this.usesStarters, () =>
          core.check("mf_denoiser_prepare", this.handle, ...sides, 0),
        ),
      () => {
        if (!this.lifetime.isDisposed) core.call("web_denoiser_forget_size", this.handle, ...sides);
      },
      this.usesStarters ? servesStarters : undefined,
    );
    this.sizes.note({ width, height });
  }

  encode(encoder: GPUCommandEncoder, images: DenoiseImages<GpuImage>, options: EncodeOptions): void {
    this.runtime.encode(encoder, (commands, args) => {
      const job = writeJob(args, images, writeTimestamps(args, options.timestampWrites), this.isTemporal);
      this.runtime.core.check("mf_webgpu_record_denoise", this.handle, commands, job);
    });
    this.sizes.note(sizeOf(images.input, "input"));
  }

  async run(job: EngineJob): Promise<Outcome> {
    if (this.isTemporal) return this.#runWhole(job);
    const { core } = this.runtime;
    // The core holds the images' handles until the last slice.
    const args = new Arguments(core);
    try {
      const given = writeJob(args, job.images);
      await this.#withPlan(job, () => core.check("mf_webgpu_start_slices", this.handle, given));
      return await this.#slices.run(job);
    } finally {
      core.check("mf_denoiser_abort_slices", this.handle);
      args.free();
    }
  }

  async #withPlan<T>({ size, signal }: EngineJob, work: () => T | Promise<T>): Promise<T> {
    try {
      const result = await work();
      this.sizes.note(size);
      return result;
    } catch (error) {
      if (!(error instanceof MidframeError && error.code === "not-ready")) throw error;
      await this.prepare(size, signal);
      return work();
    }
  }

  async #runWhole(job: EngineJob): Promise<Outcome> {
    const record = (commands: number, args: Arguments) =>
      args.core.check("mf_webgpu_record_denoise", this.handle, commands, writeJob(args, job.images, 0, true));
    job.signal.throwIfAborted();
    const [, outcome] = await this.#withPlan(job, () =>
      this.runtime.submit(record, "mf_denoiser_get_outcome", this.handle),
    );
    await job.onSlice([{ x: 0, y: 0, ...job.size }], 1);
    return outcome;
  }

  #submitSlice(budgetMs: number, onRecorded: (slice: Slice) => void): Promise<[Slice, Outcome]> {
    const record = (commands: number) => {
      const slice = this.#recordSlice(commands, budgetMs);
      onRecorded(slice);
      return slice;
    };
    return this.runtime.submit(record, "mf_denoiser_get_outcome", this.handle);
  }

  #recordSlice(commands: number, budgetMs: number): Slice {
    const { core } = this.runtime;
    const report = core.query(SLICE_REPORT, "mf_webgpu_record_slice", this.handle, commands, budgetMs);
    const tiles = Array.from({ length: report.recordedTileCount }, (_, i) =>
      RECT.read(core.view, report.recordedTiles + i * RECT.bytes),
    );
    return { tiles, fraction: report.recordedFraction, expectedMs: 1000 * report.expectedSeconds };
  }
}
