// Times the passes of a job that the package encodes itself.
import type { Runtime } from "./runtime.js";

/** Parts double in length, so no model has more. */
const MOST_PASSES = 16;
const PASS_BYTES = 2 * BigUint64Array.BYTES_PER_ELEMENT;
export const CLOCK_BYTES = MOST_PASSES * PASS_BYTES;

const clocks = new WeakMap<Runtime, PassClock>();

/** One serves a whole device, because Metal has room for only a few query sets. */
export class PassClock {
  readonly #querySet: GPUQuerySet;
  readonly #resolved: GPUBuffer;

  private constructor({ device, ledger, lifetime }: Runtime) {
    this.#querySet = device.createQuerySet({ type: "timestamp", count: 2 * MOST_PASSES });
    const usage = GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC;
    this.#resolved = device.createBuffer({ size: CLOCK_BYTES, usage });
    const counted = ledger.count("clocks", CLOCK_BYTES, true);
    lifetime.onDispose(() => {
      this.#querySet.destroy();
      this.#resolved.destroy();
      counted.noteDestroyed();
    });
  }

  /** None where the device lacks timestamps. */
  static of(runtime: Runtime): PassClock | undefined {
    if (!clocks.has(runtime) && runtime.device.features.has("timestamp-query"))
      clocks.set(runtime, new PassClock(runtime));
    return clocks.get(runtime);
  }

  writesOf(pass: number): GPUComputePassTimestampWrites {
    return {
      querySet: this.#querySet,
      beginningOfPassWriteIndex: 2 * pass,
      endOfPassWriteIndex: 2 * pass + 1,
    };
  }

  copyTo(encoder: GPUCommandEncoder, target: GPUBuffer, passes: number): void {
    encoder.resolveQuerySet(this.#querySet, 0, 2 * passes, this.#resolved, 0);
    encoder.copyBufferToBuffer(this.#resolved, 0, target, 0, passes * PASS_BYTES);
  }
}

export function millisecondsOf(copied: ArrayBuffer, passes: number): number {
  const ticks = new BigUint64Array(copied);
  let nanoseconds = 0;
  // WebGPU lets a timestamp counter start again at any moment.
  for (let i = 0; i < 2 * passes; i += 2)
    nanoseconds += Math.max(Number((ticks[i + 1] as bigint) - (ticks[i] as bigint)), 0);
  return nanoseconds / 1e6;
}
