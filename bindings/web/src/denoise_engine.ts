// What a denoiser needs of whatever runs its jobs.
import type { DenoiseImages } from "./denoise_job.js";
import type { GpuImage, Rect } from "./images.js";
import type { Size } from "./network_stages.js";
import type { EncodeOptions, Outcome } from "./runtime.js";

export interface EngineJob {
  images: DenoiseImages<GpuImage>;
  size: Size;
  budgetMs: number;
  signal: AbortSignal;
  /** Told of the tiles that have just reached the output. */
  onSlice(tiles: Rect[], fraction: number): Promise<void>;
}

export interface DenoiseEngine {
  readonly executor: "webgpu" | "webnn";
  readonly precision: "fp32" | "fp16";
  readonly webnnExchange?: "interop" | "copy";
  /** Moves to the fastest kernels. Only an engine that starts on others has this. */
  settle?(): Promise<void>;
  prepare(size: Size, signal: AbortSignal): Promise<void>;
  run(job: EngineJob): Promise<Outcome>;
  encode(encoder: GPUCommandEncoder, images: DenoiseImages<GpuImage>, options: EncodeOptions): void;
}
