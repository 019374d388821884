// The entry "midframe": the denoiser, the upscaler and any graph.
import { MidframeBase, type MidframeOptions, openRuntime } from "./midframe.js";
import { Runner } from "./runner.js";
import type { RunnerOptions } from "./runner_options.js";
import { Upscaler, type UpscalerOptions } from "./upscaler.js";

export * from "./common_exports.js";
export type { AnyTensor, Runner, RunResult, RunTensors } from "./runner.js";
export type { RunnerOptions } from "./runner_options.js";
export type { BufferTensor, GpuTensor, ImageTensor, TensorData, TensorInfo, TensorType } from "./tensors.js";
export type { UpscaleInputs, UpscaleJob, Upscaler, UpscalerOptions } from "./upscaler.js";

export class Midframe extends MidframeBase {
  static async create(options: MidframeOptions = {}): Promise<Midframe> {
    const wasm = new URL("./midframe.wasm", import.meta.url);
    return new Midframe(await openRuntime(options, wasm, true));
  }

  createUpscaler(options: UpscalerOptions): Promise<Upscaler> {
    return Upscaler.create(this.runtime, options);
  }

  /** For an ONNX, VGF or TZA model. Whatever Midframe lacks for it is refused here, by name. */
  createRunner(options: RunnerOptions): Promise<Runner> {
    return Runner.create(this.runtime, options);
  }
}
