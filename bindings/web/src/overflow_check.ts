// Finds out whether fp16 is to blame for NaN or infinity in a run's outputs. The inputs run again through two probes,
// in fp16 and in fp32, whose results wasm/run_checks_api.cpp compares.
import { sidesOf } from "./images.js";
import { Lifetime, untilAborted } from "./lifetime.js";
import type { AnyTensor, Runner, RunTensors } from "./runner.js";
import type { Runtime } from "./runtime.js";
import { bytesOf } from "./sources.js";
import type { GpuTensor, TensorData, TensorInfo } from "./tensors.js";

/** The sum of the elements that are not finite, and so 0 for a sound tensor. */
function sumOfNonFinite(data: TensorData, { type }: TensorInfo): number {
  const [EXPONENT, MAGNITUDE] = [0x7c00, 0x7fff];
  let sum = 0;
  if (type === "float32") {
    const floats = data as Float32Array;
    for (let i = 0; i < floats.length; ++i) if (!Number.isFinite(floats[i])) sum += floats[i] as number;
  } else if (type === "float16") {
    const halves = new Uint16Array(data.buffer, data.byteOffset, data.length);
    for (let i = 0; i < halves.length; ++i) {
      const bits = halves[i] as number;
      if ((bits & EXPONENT) !== EXPONENT) continue;
      sum += (bits & MAGNITUDE) > EXPONENT ? Number.NaN : (bits === EXPONENT ? 1 : -1) / 0;
    }
  }
  return sum;
}

export class OverflowCheck {
  /** Of the latest run, if its outputs were not finite and fp16 was not to blame. */
  #ownSums?: Float32Array;

  constructor(
    private readonly runtime: Runtime,
    private readonly lifetime: Lifetime,
    private readonly handle: number,
    private readonly inputs: readonly TensorInfo[],
    private readonly wrapProbe: (lifetime: Lifetime, handle: number) => Runner,
  ) {}

  /** Rejects if fp16 is to blame. Only arrays are looked at, since anything else would take another trip to the GPU. */
  async check(
    ports: readonly TensorInfo[],
    outputs: Record<string, AnyTensor>,
    job: RunTensors<GpuTensor>,
    signal: AbortSignal,
  ): Promise<void> {
    const { core } = this.runtime;
    if (!core.call("web_runner_uses_halves", this.handle)) return;
    const sums = Float32Array.from(ports, (port) => {
      const tensor = outputs[port.name];
      return ArrayBuffer.isView(tensor) ? sumOfNonFinite(tensor, port) : 0;
    });
    // A model that masks its results gives the same infinities in every run. No NaN equals another.
    if (this.#ownSums?.every((sum, i) => sum === sums[i])) return;
    const wasFinite = !this.#ownSums && !this.inputs.some(({ name, isState }) => isState && job.inputs[name]);
    this.#ownSums = undefined;
    if (sums.every(Number.isFinite)) return;

    const lifetime = new Lifetime("the runner", this.lifetime);
    try {
      await untilAborted(this.runtime.loadGraphKernels("fp32"), signal);
      const [, wide] = await this.#probe(true, job, lifetime, signal);
      const [probe, narrow] = await this.#probe(false, job, lifetime, signal);
      core.withArguments((args) => {
        const arrays = [sums, narrow, wide].map((array) => args.bytes(bytesOf(array)));
        core.check("web_runner_judge", this.handle, probe, ...arrays, wasFinite);
      });
      this.#ownSums = sums;
    } finally {
      await lifetime.dispose();
    }
  }

  /** Gives the probe's handle, and its sums for the job's inputs. */
  async #probe(
    isWide: boolean,
    { inputs, size }: RunTensors<GpuTensor>,
    lifetime: Lifetime,
    signal: AbortSignal,
  ): Promise<[number, TensorData]> {
    const { runtime } = this;
    const sides = size ? sidesOf(size) : [0, 0];
    let handle = 0;
    await runtime.build(signal, () => {
      handle = runtime.core.create("web_runner_create_probe", this.handle, Number(isWide), ...sides);
      runtime.own(lifetime, "runners", handle, "mf_runner_release");
    });
    const { outputs } = await this.wrapProbe(lifetime, handle).run({ inputs, signal });
    return [handle, outputs.sums as TensorData];
  }
}
