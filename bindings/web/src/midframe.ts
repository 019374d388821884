// What both entries of the package have: a device, models and the denoiser.

import { Core } from "./core.js";
import type { DenoiserOptions } from "./denoise_job.js";
import { Denoiser } from "./denoiser.js";
import { MidframeError } from "./errors.js";
import { checkFields, checkSignal } from "./fields.js";
import { checked, openDevice } from "./gpu.js";
import { Model } from "./model.js";
import type { Resources } from "./resources.js";
import { Runtime, type WeightsSource } from "./runtime.js";
import { loadBytes, type Source } from "./sources.js";

export interface MidframeOptions {
  /** The page's own, which needs no feature and only the default limits. By default Midframe opens one. */
  device?: GPUDevice;
  /** The folder that holds the denoiser's .tza files, or a function that gives one by its name. */
  weights?: WeightsSource;
  /** The package's .wasm file, where a bundler has not left it beside the script. */
  wasm?: Source;
  /** For each denoiser or runner, beside the one that it was made with. By default 4. */
  maxCachedPlans?: number;
  /** Aborts the creation. */
  signal?: AbortSignal;
}

/** @internal */
export async function openRuntime(given: MidframeOptions, wasm: URL): Promise<Runtime> {
  const options = checkFields(given, "the options", "device weights wasm maxCachedPlans signal");
  checkSignal(options.signal);
  const source = options.wasm ?? wasm;
  const module = await WebAssembly.compile(await loadBytes(source, options.signal)).catch((cause) => {
    throw new MidframeError("io", `Midframe's WebAssembly did not compile: ${cause.message}`, { cause });
  });
  const core = await Core.instantiate(module);
  options.signal?.throwIfAborted();
  const device = options.device ?? (await openDevice());
  const close = () => options.device || device.destroy();
  let runtime: Runtime | undefined;
  try {
    core.withArguments((args) => args.object(device, GPUDevice, "the device"));
    const opened = await checked(device, () => {
      runtime = new Runtime(core, device, options, close);
      core.binder.check();
      return runtime;
    });
    options.signal?.throwIfAborted();
    return opened;
  } catch (error) {
    await (runtime ? runtime.lifetime.dispose() : close());
    throw error;
  }
}

export abstract class MidframeBase {
  readonly device: GPUDevice;
  /** @internal */
  protected readonly runtime: Runtime;

  protected constructor(runtime: Runtime) {
    this.runtime = runtime;
    this.device = runtime.device;
  }

  /** Reads a model once for several objects. The format is told from the content. */
  loadModel(source: Source, signal?: AbortSignal): Promise<Model> {
    return Model.load(this.runtime, source, signal);
  }

  /** Loads the weights, plans, allocates, and compiles in the background. */
  createDenoiser(options: DenoiserOptions): Promise<Denoiser> {
    return Denoiser.create(this.runtime, options);
  }

  /** Says that every encoder that was given to an `encode` has been submitted or dropped. */
  submitted(): void {
    this.runtime.submitted();
  }

  /** What is held at this moment, by kind. */
  resources(): Resources {
    return this.runtime.resources();
  }

  /**
   * Disposes of all that was made from it, rejects what is still being created, and destroys the device if it
   * opened that. Submit open encoders first. May be called more than once.
   */
  dispose(): Promise<void> {
    return this.runtime.lifetime.dispose();
  }
}
