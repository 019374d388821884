// The denoiser's jobs with the main network on WebNN, and the core's stages around it.
import type { Core } from "./core.js";
import type { DenoiseEngine, EngineJob } from "./denoise_engine.js";
import { type DenoiseImages, type DenoiserOptions, writeJob, writeOptions } from "./denoise_job.js";
import { MidframeError } from "./errors.js";
import type { GpuImage } from "./images.js";
import { type Lifetime, untilAborted } from "./lifetime.js";
import type { NetworkGraph, NetworkStages, Size } from "./network_stages.js";
import type { Outcome, Runtime } from "./runtime.js";
import { WebnnExecutor } from "./webnn/executor.js";

interface StagedJob {
  images: DenoiseImages<GpuImage>;
  outcome: Outcome;
}

function readGraph(core: Core, stages: number): NetworkGraph {
  return JSON.parse(core.text(core.call("web_stages_describe", stages)), (key, value) => {
    if (key !== "filter" && key !== "bias") return value;
    const [at, count] = value as [number, number];
    return new Uint16Array(core.bytes(at, count * Uint16Array.BYTES_PER_ELEMENT).slice().buffer);
  });
}

async function createStages(
  runtime: Runtime,
  options: DenoiserOptions,
  model: number,
  signal: AbortSignal,
): Promise<NetworkStages<StagedJob>> {
  const { core } = runtime;
  let handle = 0;
  const dispose = () => {
    core.call("web_stages_release", handle);
    handle = 0;
  };
  try {
    await runtime.build(signal, (args) => {
      handle = core.create("web_stages_create", runtime.handle, writeOptions(args, options, model));
    });
  } catch (error) {
    dispose();
    throw error;
  }
  const side = (isAfter: number) => async (job: StagedJob, tensor: GPUBuffer) => {
    const [, outcome] = await runtime.submit(
      (commands, args) => {
        const buffer = args.object(tensor, GPUBuffer, "the network's tensor");
        core.check("web_stages_record", handle, isAfter, commands, writeJob(args, job.images), buffer);
      },
      "web_stages_get_outcome",
      handle,
      isAfter,
    );
    // WebNN tells no time, and the stages' own would mislead.
    if (!isAfter) job.outcome = { ...outcome, deviceMs: 0 };
  };
  return { graph: readGraph(core, handle), before: side(0), after: side(1), dispose };
}

export class WebnnEngine implements DenoiseEngine {
  readonly executor = "webnn";
  readonly precision = "fp16";

  private constructor(readonly webnn: WebnnExecutor<StagedJob>) {}

  static async create(
    runtime: Runtime,
    lifetime: Lifetime,
    options: DenoiserOptions,
    model: number,
    signal: AbortSignal,
  ) {
    const host = {
      device: runtime.device,
      maxCachedPlans: runtime.maxCachedPlans,
      // The stages take the device's own precision, since the tensors between them are fp16 either way.
      createStages: (size: Size) =>
        lifetime.run(undefined, (disposal) =>
          createStages(runtime, { ...options, ...size, precision: "auto" }, model, disposal),
        ),
      count: (kind: string, bytes: number) => runtime.ledger.count(kind, bytes),
    };
    const webnn = await WebnnExecutor.create(host, {
      ...options.webnn,
      precision: options.precision ?? "auto",
    });
    lifetime.onDispose(() => webnn.dispose());
    const engine = new WebnnEngine(webnn);
    await engine.prepare(options, signal);
    return engine;
  }

  get webnnExchange(): "interop" | "copy" {
    return this.webnn.exchange;
  }

  async prepare({ width, height }: Size, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    await untilAborted(this.webnn.prepare({ width, height }), signal);
  }

  async run({ images, size, signal, onSlice }: EngineJob): Promise<Outcome> {
    const job = { images, outcome: { deviceMs: 0, repairedPixels: 0, inputScale: 1 } };
    await this.webnn.run(job, size, signal);
    await onSlice([{ x: 0, y: 0, ...size }], 1);
    return job.outcome;
  }

  encode(): never {
    throw new MidframeError("unsupported", "WebNN cannot encode into a command encoder; use denoise()");
  }
}
